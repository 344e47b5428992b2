/* The files that the program opens, and its place in each.
 *
 * A repeated set-up would empty those that it opens to write. So they wait under another name until the
 * program is back at its mark, and outlast a restart that never gets there. */

struct file {
    char *path;
    int descriptor;
    FILE *stream; /* if fopen() has opened it */
    ino_t inode;
    bool was_emptied, is_of_set_up;
};

/* The plain files that are open, oldest first, and some that have been closed. */
static LIST(struct file) files;
static LIST(char *) put_aside;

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

static bool is_put_aside(const char *name) {
    EACH(other, put_aside)
        if (!strcmp(*other, name)) return true;
    return false;
}

CLFERRY_EXPORT void clferry_will_empty(const char *path) {
    hold_blocks();
    char *name = path && awaited_entry() ? real_name(path) : NULL;
    if (name && !is_put_aside(name) && access(aside(name), F_OK) != 0 && rename(name, aside(name)) != 0)
        warn("%s cannot be renamed, so the set-up empties it", name);
    free(name);
    release_blocks();
}

static ino_t inode_of(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

/* `reused` is a descriptor that has just been given out again. */
static void forget_closed_files(int reused) {
    size_t count = 0;
    EACH(file, files) {
        bool is_open = file->descriptor != reused && inode_of(file->descriptor) == file->inode &&
                       (!file->stream || live_region_at((char *)file->stream));
        if (is_open) files.at[count++] = *file;
        else free(file->path);
    }
    files.count = count;
}

static void add_file(char *name, int descriptor, FILE *stream, bool was_emptied) {
    forget_closed_files(descriptor);
    if (stream) add_block(CLFERRY_STREAM, stream, 1, 0);
    if (name) PUSH(files, (struct file){name, descriptor, stream, inode_of(descriptor), was_emptied});
}

CLFERRY_EXPORT void clferry_opened(const char *path, int descriptor, void *stream, int has_emptied) {
    int error = errno;
    char *name = real_name(path);
    hold_blocks();
    if (name && has_emptied && !awaited_entry()) unlink(aside(name));
    if (name && has_emptied && awaited_entry() && !is_put_aside(name)) PUSH(put_aside, granted(strdup(name)));
    add_file(name, stream ? fileno(stream) : descriptor, stream, has_emptied);
    release_blocks();
    errno = error;
}

static void name_set_up_files(void) {
    forget_closed_files(-1);
    EACH(file, files) file->is_of_set_up = true;
}

static struct file *file_of(const void *stream) {
    EACH(file, files)
        if (file->stream == stream) return file;
    return NULL;
}

/* What a state has of a file. Its path follows. */
struct bookmark {
    int64_t offset, length; /* -1 for a file that is appended to, which others may do too */
    uint64_t sample;        /* of the bytes before the offset */
    uint64_t descriptor, access, was_emptied, is_of_set_up, path_size;
};

static uint64_t sample_of(const char *path, int64_t end) {
    char bytes[512];
    int64_t size = end < (int64_t)sizeof bytes ? end : (int64_t)sizeof bytes;
    int descriptor = size > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0) return 0;
    size = pread(descriptor, bytes, size, end - size);
    close(descriptor);
    return mix_bytes(0, bytes, size > 0 ? size : 0);
}

static struct bookmark bookmark_of(const struct file *file) {
    struct bookmark it = {.offset = -1, .length = -1, .descriptor = file->descriptor, .was_emptied = file->was_emptied,
                          .is_of_set_up = file->is_of_set_up, .path_size = strlen(file->path) + 1};
    struct stat status;
    it.access = fcntl(file->descriptor, F_GETFL) & (O_ACCMODE | O_APPEND);
    if (fstat(file->descriptor, &status) != 0 || !S_ISREG(status.st_mode) || it.access & O_APPEND) return it;
    it.offset = file->stream ? ftello(file->stream) : lseek(file->descriptor, 0, SEEK_CUR);
    it.length = status.st_size;
    it.sample = sample_of(file->path, it.offset);
    return it;
}

static void turn_to(const struct bookmark *then, const struct file *file) {
    if (then->offset < 0) return;
    int64_t length = bookmark_of(file).length;
    bool is_intact = length >= then->offset && sample_of(file->path, then->offset) == then->sample;
    if (!is_intact && then->access == O_RDONLY) fail("%s is not what the program was reading", file->path);
    if (!is_intact) warn("%s no longer holds what was written to it before the mark", file->path);
    /* What was written after the mark will be written again. */
    bool is_cut = !then->was_emptied || length <= then->length || ftruncate(file->descriptor, then->length) == 0;
    int64_t offset = length < then->offset ? length : then->offset;
    int64_t result = file->stream ? fseeko(file->stream, offset, SEEK_SET) : lseek(file->descriptor, offset, SEEK_SET);
    if (!is_cut || result < 0) fail("cannot go on with %s: %s", file->path, strerror(errno));
}

static struct file standard_input(void) { return (struct file){"/dev/stdin", STDIN_FILENO, stdin}; }

static void put_file(const struct file *file) {
    struct bookmark bookmark = bookmark_of(file);
    put_bytes(&bookmark, sizeof bookmark);
    put_bytes(file->path, bookmark.path_size);
}

static void put_files(void) {
    fflush(NULL);
    forget_closed_files(-1);
    put(files.count);
    EACH(file, files) {
        if (!file->stream && !file->is_of_set_up)
            refuse("%s was opened with open() after the set-up, and a restart cannot bring back a descriptor. "
                   "Use fopen(), or close it before the mark",
                   file->path);
        put_file(file);
    }
    /* Standard input counts only if the program has read it. */
    struct file input = standard_input();
    put(__fbufsize(stdin) != 0);
    if (__fbufsize(stdin)) put_file(&input);
}

static int open_again(const char *path, int access) {
    int descriptor = open(path, access | (access == O_RDONLY ? 0 : O_CREAT), 0666);
    if (descriptor < 0) fail("cannot open %s again: %s", path, strerror(errno));
    return descriptor;
}

static void put_files_back(void) {
    fflush(NULL);
    forget_closed_files(-1);
    EACH(name, put_aside) {
        if (rename(aside(*name), *name) != 0) continue;
        EACH(file, files) {
            if (strcmp(file->path, *name)) continue;
            int descriptor = open_again(*name, bookmark_of(file).access);
            dup2(descriptor, file->descriptor);
            close(descriptor);
            file->inode = inode_of(file->descriptor);
        }
    }
}

/* Finds it among the set-up's from `next` on, or opens it. */
static struct file claim_file(const char *path, const struct bookmark *then, size_t *next) {
    if (then->is_of_set_up) {
        while (*next < files.count && strcmp(files.at[*next].path, path)) ++*next;
        if (*next == files.count) fail("this set-up has not opened %s, which was open at the mark", path);
        return files.at[(*next)++];
    }
    int descriptor = open_again(path, then->access), mode = then->access & O_ACCMODE;
    FILE *stream = granted(fdopen(descriptor, mode == O_RDONLY ? "r" : mode == O_WRONLY ? "w" : "r+"));
    add_file(granted(strdup(path)), descriptor, stream, then->was_emptied);
    return *file_of(stream);
}

/* The program may hold copies of the number in variables that are not known to be descriptors. */
static void give_old_number(const struct file *file, int number) {
    if (file->stream || file->descriptor == number) return;
    if (fcntl(number, F_GETFD) >= 0 || dup2(file->descriptor, number) < 0)
        warn("%s is descriptor %d, and was %d; a copy of that number is now wrong", file->path, file->descriptor,
             number);
}

/* The streams of the files that were open at the mark, in their order of then. */
static LIST(FILE *) taken_streams;

static void take_files(void) {
    size_t next = 0;
    put_files_back();
    for (uint64_t count = take(); count; count--) {
        const struct bookmark *then = take_bytes(sizeof *then);
        struct file file = claim_file(take_bytes(then->path_size), then, &next);
        turn_to(then, &file);
        give_old_number(&file, then->descriptor);
        PUSH(taken_streams, file.stream);
    }
    if (!take()) return;
    const struct bookmark *then = take_bytes(sizeof *then);
    struct file input = standard_input();
    take_bytes(then->path_size);
    turn_to(then, &input);
}
