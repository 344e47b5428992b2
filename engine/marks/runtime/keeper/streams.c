/* The files that the set-up opens, and the program's place in each.
 *
 * A repeated set-up would empty those that it opens to write. So they wait under another name until the
 * program is back at its mark, and outlast a restart that never gets there. */

static LIST(char *) rewritten;

static const char *aside(const char *path) {
    static char name[PATH_MAX + 32];
    snprintf(name, sizeof name, "%s.clferry-kept", path);
    return name;
}

/* NULL for all but the names of plain files. /dev/stdout may lead to one, but is not its name. */
static char *real_name(const char *path) {
    struct stat status;
    if (!strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8) || !strncmp(path, "/proc/", 6)) return NULL;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

static bool is_rewritten(const char *name) {
    EACH(other, rewritten)
        if (!strcmp(*other, name)) return true;
    return false;
}

static void put_aside(const char *path) {
    char *name = real_name(path);
    if (name && !is_rewritten(name) && access(aside(name), F_OK) != 0 && rename(name, aside(name)) != 0)
        warn("%s cannot be renamed, so the set-up empties it", name);
    free(name);
}

CLFERRY_EXPORT void *clferry_open_stream(const char *path, const char *mode) {
    hold_blocks();
    bool empties = path && *mode == 'w', is_repeating = empties && awaited_entry();
    if (is_repeating) put_aside(path);
    release_blocks();
    FILE *stream = fopen(path, mode);
    if (!stream) return NULL;

    int error = errno;
    char *name = real_name(path);
    hold_blocks();
    if (name && is_repeating && !is_rewritten(name)) PUSH(rewritten, granted(strdup(name)));
    if (name && empties && !is_repeating) unlink(aside(name));
    struct region *region = add_block(CLFERRY_STREAM, stream, 1, 0);
    region->path = name ? name : granted(strdup(path));
    PUSH(open_streams, region);
    release_blocks();
    errno = error;
    return stream;
}

static void reopen(FILE *stream, const char *path) {
    fflush(stream);
    int file = open(path, fcntl(fileno(stream), F_GETFL) & (O_ACCMODE | O_APPEND));
    if (file < 0 || dup2(file, fileno(stream)) < 0) fail("cannot open %s again: %s", path, strerror(errno));
    close(file);
}

static void put_files_back(void) {
    EACH(name, rewritten) {
        if (rename(aside(*name), *name) != 0) continue;
        EACH(stream, open_streams)
            if (!strcmp((*stream)->path, *name)) reopen((FILE *)(*stream)->start, *name);
    }
}

struct bookmark {
    int64_t offset, length;
};

static const struct bookmark NOWHERE = {-1, -1};

static struct bookmark bookmark_of(FILE *stream) {
    struct stat status;
    if (__fwriting(stream)) fflush(stream);
    int file = fileno(stream);
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || fcntl(file, F_GETFL) & O_APPEND) return NOWHERE;
    return (struct bookmark){ftello(stream), status.st_size};
}

static void turn_to(struct bookmark bookmark, FILE *stream, const char *path) {
    int64_t length = bookmark_of(stream).length;
    if (bookmark.offset < 0) return;
    if (length < bookmark.offset && __fwritable(stream))
        return warn("%s has lost what was written to it before the mark", path);
    /* What was written after the mark will be written again. */
    bool is_cut = length <= bookmark.length || !is_rewritten(path) || ftruncate(fileno(stream), bookmark.length) == 0;
    if (length < bookmark.offset || !is_cut || fseeko(stream, bookmark.offset, SEEK_SET) != 0)
        fail("cannot go on with %s at byte %lld", path, (long long)bookmark.offset);
}

/* Standard input counts only if the program has read it, and only if it is a file. */
static void put_standard_streams(void) {
    fflush(stdout);
    fflush(stderr);
    struct bookmark input = __fbufsize(stdin) ? bookmark_of(stdin) : NOWHERE;
    put_bytes(&input, sizeof input);
}

static void take_standard_streams(void) {
    turn_to(*(struct bookmark *)take_bytes(sizeof(struct bookmark)), stdin, "standard input");
}
