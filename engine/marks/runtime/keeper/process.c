/* What the C library holds for the program: random numbers, and its place in each file. */

/* On a restart, the loop entry at which the set-up ends; 0 once it has, and on a first run. */
static uint64_t awaited_entry(void) {
    static bool has_asked;
    static uint64_t head[2];
    if (!has_asked && has_library()) {
        int answer = library.peek(head, sizeof head);
        if (answer < 0) give_up("the run has gone");
        expect(answer == 0 || (head[0] == MAGIC && head[1]));
    }
    has_asked = true;
    return is_set_up ? 0 : head[1];
}

/* Calls `use` with the table behind rand() and random(). Switching away from it makes it complete. */
static void with_random_table(void (*use)(char *table, size_t size)) {
    static const size_t SIZES[] = {8, 32, 64, 128, 256};
    static int32_t spare[2];
    char *table = initstate(1, (char *)spare, sizeof spare);
    int32_t head;
    memcpy(&head, table, sizeof head);
    use(table, SIZES[(uint32_t)head % 5]);
    setstate(table);
}

static void put_table(char *table, size_t size) {
    put(size);
    put_bytes(table, size);
}

static void take_table(char *table, size_t size) {
    if (take() != size) fail("initstate() was called after the set-up");
    memcpy(table, take_bytes(size), size);
}

static void put_random_state(void) {
    unsigned short seed[3] = {0};
    with_random_table(put_table);
    memcpy(seed, seed48(seed), sizeof seed);
    seed48(seed);
    put_bytes(seed, sizeof seed);
}

static void take_random_state(void) {
    with_random_table(take_table);
    seed48(take_bytes(3 * sizeof(unsigned short)));
}

static bool copy_bytes(FILE *from, FILE *to, uint64_t count) {
    char piece[1 << 14];
    while (count) {
        size_t size = fread(piece, 1, count < sizeof piece ? count : sizeof piece, from);
        if (!size || fwrite(piece, 1, size, to) != size) return false;
        count -= size;
    }
    return fflush(to) == 0;
}

static FILE *copy_of(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size) return NULL;
    FILE *file = fopen(path, "re"), *copy = file ? tmpfile() : NULL;
    if (copy) copy_bytes(file, copy, status.st_size);
    if (file) fclose(file);
    return copy;
}

/* A repeated set-up empties the files that it opens to write. What the loop wrote there is put aside. */
CLFERRY_EXPORT void *clferry_open_stream(const char *path, const char *mode) {
    hold_blocks();
    FILE *earlier = path && *mode == 'w' && awaited_entry() ? copy_of(path) : NULL;
    release_blocks();
    FILE *stream = fopen(path, mode);
    int error = errno;
    if (stream) {
        hold_blocks();
        struct region *region = add_block(CLFERRY_STREAM, stream, 1, 0);
        region->path = granted(strdup(path));
        region->earlier = earlier;
        PUSH(open_streams, region);
        release_blocks();
    } else if (earlier) {
        fclose(earlier);
    }
    errno = error;
    return stream;
}

struct bookmark {
    int64_t offset, length;
};

static struct bookmark bookmark_of(FILE *stream) {
    struct stat status;
    if (__fwriting(stream)) fflush(stream);
    int file = fileno(stream);
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || fcntl(file, F_GETFL) & O_APPEND)
        return (struct bookmark){-1, -1};
    return (struct bookmark){ftello(stream), status.st_size};
}

static void turn_to(struct bookmark bookmark, FILE *stream, const char *path, FILE *earlier) {
    if (bookmark.offset < 0) return;
    if (earlier) {
        rewind(earlier);
        rewind(stream);
        copy_bytes(earlier, stream, bookmark.length);
    }
    struct bookmark now = bookmark_of(stream);
    if (now.length < bookmark.offset && __fwritable(stream))
        warn("%s has lost what was written to it before the mark", path);
    else if (now.length < bookmark.offset || fseeko(stream, bookmark.offset, SEEK_SET) != 0)
        fail("cannot go on reading %s at byte %lld", path, (long long)bookmark.offset);
}

/* Standard input counts only if the program has read it, and only if it is a file. */
static void put_standard_streams(void) {
    fflush(stdout);
    fflush(stderr);
    struct bookmark input = __fbufsize(stdin) ? bookmark_of(stdin) : (struct bookmark){-1, -1};
    put_bytes(&input, sizeof input);
}

static void take_standard_streams(void) {
    turn_to(*(struct bookmark *)take_bytes(sizeof(struct bookmark)), stdin, "standard input", NULL);
}
