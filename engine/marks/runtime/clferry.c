/* Passes marks on to clferry's OpenCL library, if the program runs under clferry. See clferry.h. */
#include "clferry.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef CLFERRY_EXPORT
#define CLFERRY_EXPORT
#endif

static struct {
    int (*peek)(void *into, uint64_t bytes);
    int (*restore)(uint64_t *bytes);
    int (*recall)(void *into);
    int (*due)(void);
    int (*mark)(const void *state, uint64_t bytes);
    uint64_t (*number)(const void *handle);
    void *(*handle)(uint64_t number);
    void (*notice)(const char *text);
    void (*fail)(const char *text);
} library;

static int is_set_up, was_due;

static void give_up(const char *reason) {
    if (library.fail) library.fail(reason);
    fprintf(stderr, "clferry: %s\n", reason);
    exit(1);
}

static void bind_entry(void *module, const char *name, void *entry) {
    void *found = dlsym(module, name);
    if (!found) give_up(dlerror());
    memcpy(entry, &found, sizeof found);
}

static int has_library(void) {
    static int has_looked;
    if (!has_looked) {
        const char *path = getenv("CLFERRY_LIBRARY");
        has_looked = 1;
        if (path && *path) {
            void *module = dlopen(path, RTLD_NOW);
            if (!module) give_up(dlerror());
            bind_entry(module, "clferry_library_fail", &library.fail);
            bind_entry(module, "clferry_library_notice", &library.notice);
            bind_entry(module, "clferry_library_peek", &library.peek);
            bind_entry(module, "clferry_library_restore", &library.restore);
            bind_entry(module, "clferry_library_recall", &library.recall);
            bind_entry(module, "clferry_library_mark", &library.mark);
            bind_entry(module, "clferry_library_number", &library.number);
            bind_entry(module, "clferry_library_handle", &library.handle);
            bind_entry(module, "clferry_library_due", &library.due);
        }
    }
    return library.due != NULL;
}

CLFERRY_EXPORT int clferry_restore(void **state, size_t *bytes) {
    uint64_t size = 0;
    int answer;
    *state = NULL;
    *bytes = 0;
    if (!has_library()) return 0;
    if (is_set_up) give_up("clferry_restore was called twice; call it once, where the set-up ends");
    is_set_up = 1;
    answer = library.restore(&size);
    if (answer == 0) return 0;
    if (answer > 0 && !(*state = malloc((size_t)size + 1))) give_up("there is no memory for the saved state");
    if (answer < 0 || library.recall(*state) != 0) give_up("the run has gone");
    *bytes = (size_t)size;
    return 1;
}

CLFERRY_EXPORT int clferry_due(void) {
    if (!has_library()) return 0;
    if (!is_set_up) give_up("a mark came before clferry_restore, so a restart would not use it");
    return was_due = library.due() == 1;
}

CLFERRY_EXPORT void clferry_mark(const void *state, size_t bytes) {
    if (!was_due && !clferry_due()) return;
    was_due = 0;
    if (library.mark(state, bytes) != 0) give_up("the run has gone");
}

CLFERRY_EXPORT uint64_t clferry_number(const void *handle) {
    return has_library() ? library.number(handle) : 0;
}

CLFERRY_EXPORT void *clferry_handle(uint64_t number) {
    return has_library() ? library.handle(number) : NULL;
}
