/* Files of the set-up and of the loop, and memory whose type the source hides. */
#include <fcntl.h>
#include <string.h>

#include "legs.h"

struct link { struct link *next; };
struct item { char *name; };
struct vector { char *bytes; size_t count; };

static char arena[1024];

int main(void) {
    FILE *numbers = fopen("numbers", "r");
    int letters = open("numbers", O_RDONLY), copy = open("copy", O_RDWR | O_CREAT | O_TRUNC, 0644);
    int made = creat("made", 0644);
    FILE *turned = freopen("turned", "w+", fopen("numbers", "r"));
    struct vector items = {0};
    struct link *list = NULL;
    char *line = NULL, text[64] = "";
    size_t room = 0;
    OPEN_TRACE();

    for (int part = 0; part < 2; part++) {
        FILE *out = fopen(part ? "second" : "first", "w+");
        for (int i = 0; i < 3; i++) {
#pragma clferry checkpoint
            if (getline(&line, &room, numbers) < 0) return 1;
            if (read(letters, text, 1) != 1 || write(copy, text, 1) != 1) return 1;
            fputs(line, out), fputs(line, turned), dprintf(made, "%s", line);
            struct item item = {strdup(line)}, first;
            struct link *link = (struct link *)arena + items.count;
            link->next = list, list = link;
            items.bytes = realloc(items.bytes, ++items.count * sizeof item);
            memcpy(items.bytes + (items.count - 1) * sizeof item, &item, sizeof item);
            memcpy(&first, items.bytes, sizeof first);
            while (link->next) link = link->next;
            STEP("%s %s %d", first.name, line, link == (struct link *)arena);
        }
        rewind(out);
        while (fgets(text, sizeof text, out)) fputs(text, trace);
        fclose(out);
    }
    FILE *both[] = {freopen("turned", "r", turned), fopen("made", "r")};
    for (int i = 0; i < 2; i++)
        while (fgets(text, sizeof text, both[i])) fputs(text, trace);
    return fwrite(text, 1, pread(copy, text, sizeof text, 0), trace) != 6;
}
