/* Stand-ins for the functions that give and take memory. `clferry cc` puts clferry_NAME for NAME, and the
 * runtime so learns of the program's own blocks and of no library's. */

struct _IO_FILE;
struct _cl_command_queue;
struct _cl_event;
struct _cl_mem;

void *clferry_real_malloc(clferry_size) __asm__("malloc");
void *clferry_real_calloc(clferry_size, clferry_size) __asm__("calloc");
void *clferry_real_realloc(void *, clferry_size) __asm__("realloc");
void *clferry_real_reallocarray(void *, clferry_size, clferry_size) __asm__("reallocarray");
void *clferry_real_aligned_alloc(clferry_size, clferry_size) __asm__("aligned_alloc");
void *clferry_real_memalign(clferry_size, clferry_size) __asm__("memalign");
void *clferry_real_valloc(clferry_size) __asm__("valloc");
int clferry_real_posix_memalign(void **, clferry_size, clferry_size) __asm__("posix_memalign");
void clferry_real_free(void *) __asm__("free");
char *clferry_real_strtok(char *, const char *) __asm__("strtok");
char *clferry_real_strdup(const char *) __asm__("strdup");
char *clferry_real_strndup(const char *, clferry_size) __asm__("strndup");
int clferry_real_vasprintf(char **, const char *, __builtin_va_list) __asm__("vasprintf");
int clferry_real_checked_vasprintf(char **, int, const char *, __builtin_va_list) __asm__("__vasprintf_chk");
long clferry_real_getdelim(char **, clferry_size *, int, struct _IO_FILE *) __asm__("getdelim");
void *clferry_real_mmap(void *, clferry_size, int, int, int, long) __asm__("mmap");
int clferry_real_munmap(void *, clferry_size) __asm__("munmap");
struct _IO_FILE *clferry_real_fopen(const char *, const char *) __asm__("fopen");
struct _IO_FILE *clferry_real_freopen(const char *, const char *, struct _IO_FILE *) __asm__("freopen");
int clferry_real_open(const char *, int, ...) __asm__("open");
char *clferry_real_realpath(const char *, char *) __asm__("realpath");
int clferry_real_fclose(struct _IO_FILE *) __asm__("fclose");
void *clferry_real_map(struct _cl_command_queue *, struct _cl_mem *, unsigned, unsigned long, clferry_size,
                       clferry_size, unsigned, struct _cl_event *const *, struct _cl_event **, int *)
    __asm__("clEnqueueMapBuffer");
int clferry_real_unmap(struct _cl_command_queue *, struct _cl_mem *, void *, unsigned,
                       struct _cl_event *const *, struct _cl_event **) __asm__("clEnqueueUnmapMemObject");

static __inline__ int clferry_watched(void) { return clferry_is_watching && clferry_is_watching(); }

static __inline__ void *clferry_gained(enum clferry_kind kind, void *at, clferry_size size, clferry_size align) {
    if (at && clferry_watched()) clferry_gain(kind, at, size, align);
    return at;
}

static __inline__ clferry_size clferry_lost(enum clferry_kind kind, void *at) {
    return at && clferry_watched() ? clferry_lose(kind, at) : 0;
}

/* A new block is cleared, or what it held before would be taken for pointers. */
static __inline__ void *clferry_cleared(void *block, clferry_size from, clferry_size size, clferry_size align) {
    if (block && from < size && clferry_watched()) __builtin_memset((char *)block + from, 0, size - from);
    return clferry_gained(CLFERRY_HEAP, block, size, align);
}

/* Tells the type of a new block, which may later be reached only through `void *` or an incomplete type. */
static __inline__ void *clferry_typed(void *block, enum clferry_base base, int stars,
                                      const struct clferry_record *record) {
    if (clferry_learn) clferry_learn(block, base, stars, record);
    return block;
}

static __inline__ void *clferry_calloc(clferry_size count, clferry_size size) {
    return clferry_gained(CLFERRY_HEAP, clferry_real_calloc(count, size), count * size, 0);
}

static __inline__ void *clferry_malloc(clferry_size size) {
    return clferry_watched() ? clferry_calloc(1, size) : clferry_real_malloc(size);
}

static __inline__ void *clferry_realloc(void *old, clferry_size size) {
    clferry_size had = clferry_lost(CLFERRY_HEAP, old);
    void *block = clferry_real_realloc(old, size);
    if (!block && size && had) clferry_gained(CLFERRY_HEAP, old, had, 0);
    return clferry_cleared(block, old && !had ? size : had, size, 0);
}

static __inline__ void *clferry_reallocarray(void *old, clferry_size count, clferry_size size) {
    if (size && count > (clferry_size)-1 / size) return clferry_real_reallocarray(old, count, size);
    return clferry_realloc(old, count * size);
}

static __inline__ void *clferry_aligned_alloc(clferry_size alignment, clferry_size size) {
    return clferry_cleared(clferry_real_aligned_alloc(alignment, size), 0, size, alignment);
}

static __inline__ void *clferry_memalign(clferry_size alignment, clferry_size size) {
    return clferry_cleared(clferry_real_memalign(alignment, size), 0, size, alignment);
}

static __inline__ void *clferry_valloc(clferry_size size) {
    return clferry_cleared(clferry_real_valloc(size), 0, size, 4096);
}

static __inline__ int clferry_posix_memalign(void **block, clferry_size alignment, clferry_size size) {
    int error = clferry_real_posix_memalign(block, alignment, size);
    if (!error) clferry_cleared(*block, 0, size, alignment);
    return error;
}

static __inline__ void clferry_free(void *block) {
    if (block && clferry_watched()) clferry_retire(block);
    else clferry_real_free(block);
}

static __inline__ void *clferry__mm_malloc(clferry_size size, clferry_size alignment) {
    void *block;
    return clferry_posix_memalign(&block, alignment < sizeof block ? sizeof block : alignment, size) ? 0 : block;
}

static __inline__ void clferry__mm_free(void *block) { clferry_free(block); }

static __inline__ char *clferry_strtok(char *text, const char *separators) {
    return clferry_watched() ? clferry_next_token(text, separators) : clferry_real_strtok(text, separators);
}

static __inline__ char *clferry_text(char *text) {
    return text ? (char *)clferry_gained(CLFERRY_HEAP, text, __builtin_strlen(text) + 1, 0) : text;
}

static __inline__ char *clferry_strdup(const char *text) { return clferry_text(clferry_real_strdup(text)); }

static __inline__ char *clferry_strndup(const char *text, clferry_size most) {
    return clferry_text(clferry_real_strndup(text, most));
}

static __inline__ char *clferry_realpath(const char *path, char *into) {
    return into ? clferry_real_realpath(path, into) : clferry_text(clferry_real_realpath(path, into));
}

static __inline__ int clferry_vasprintf(char **text, const char *format, __builtin_va_list values) {
    int length = clferry_real_vasprintf(text, format, values);
    if (length >= 0) clferry_gained(CLFERRY_HEAP, *text, (clferry_size)length + 1, 0);
    return length;
}

static __inline__ int clferry_asprintf(char **text, const char *format, ...) {
    __builtin_va_list values;
    int length;
    __builtin_va_start(values, format);
    length = clferry_vasprintf(text, format, values);
    __builtin_va_end(values);
    return length;
}

/* What _FORTIFY_SOURCE makes of asprintf. */
static __inline__ int clferry___asprintf_chk(char **text, int level, const char *format, ...) {
    __builtin_va_list values;
    int length;
    __builtin_va_start(values, format);
    length = clferry_real_checked_vasprintf(text, level, format, values);
    __builtin_va_end(values);
    if (length >= 0) clferry_text(*text);
    return length;
}

static __inline__ long clferry_getdelim(char **line, clferry_size *room, int end, struct _IO_FILE *stream) {
    char *old = *line;
    clferry_size had = *room;
    long length = clferry_real_getdelim(line, room, end, stream);
    if (*line != old || *room != had) {
        clferry_lost(CLFERRY_HEAP, old);
        clferry_gained(CLFERRY_HEAP, *line, *room, 0);
    }
    return length;
}

static __inline__ long clferry_getline(char **line, clferry_size *room, struct _IO_FILE *stream) {
    return clferry_getdelim(line, room, '\n', stream);
}

static __inline__ void *clferry_mmap(void *near, clferry_size size, int access, int flags, int file, long from) {
    enum { prot_write = 2 };
    void *pages = clferry_real_mmap(near, size, access, flags, file, from);
    if (pages == (void *)-1) return pages;
    return clferry_gained(access & prot_write ? CLFERRY_PAGES : CLFERRY_FILE_PAGES, pages, size, 0);
}

static __inline__ int clferry_munmap(void *pages, clferry_size size) {
    clferry_lost(CLFERRY_PAGES, pages);
    clferry_lost(CLFERRY_FILE_PAGES, pages);
    return clferry_real_munmap(pages, size);
}

static __inline__ struct _IO_FILE *clferry_fopen(const char *path, const char *mode) {
    struct _IO_FILE *stream;
    if (*mode == 'w' && clferry_watched()) clferry_will_empty(path);
    stream = clferry_real_fopen(path, mode);
    if (stream && clferry_watched()) clferry_opened(path, -1, stream, *mode == 'w');
    return stream;
}

static __inline__ struct _IO_FILE *clferry_freopen(const char *path, const char *mode, struct _IO_FILE *stream) {
    if (!path || !clferry_watched()) return clferry_real_freopen(path, mode, stream);
    if (*mode == 'w') clferry_will_empty(path);
    clferry_lost(CLFERRY_STREAM, stream);
    stream = clferry_real_freopen(path, mode, stream);
    if (stream) clferry_opened(path, -1, stream, *mode == 'w');
    return stream;
}

static __inline__ int clferry_open(const char *path, int flags, ...) {
    enum { o_creat = 0100, o_trunc = 01000, o_tmpfile = 020000000 };
    __builtin_va_list rest;
    int mode, descriptor;
    __builtin_va_start(rest, flags);
    mode = flags & (o_creat | o_tmpfile) ? __builtin_va_arg(rest, int) : 0;
    __builtin_va_end(rest);
    if (flags & o_trunc && flags & o_creat && clferry_watched()) clferry_will_empty(path);
    descriptor = clferry_real_open(path, flags, mode);
    if (descriptor >= 0 && clferry_watched()) clferry_opened(path, descriptor, 0, !!(flags & o_trunc));
    return descriptor;
}

static __inline__ int clferry_creat(const char *path, unsigned mode) {
    enum { o_wronly_creat_trunc = 01101 };
    return clferry_open(path, o_wronly_creat_trunc, mode);
}

static __inline__ int clferry_fclose(struct _IO_FILE *stream) {
    clferry_lost(CLFERRY_STREAM, stream);
    return clferry_real_fclose(stream);
}

static __inline__ void *clferry_clEnqueueMapBuffer(struct _cl_command_queue *queue, struct _cl_mem *buffer,
                                                   unsigned blocks, unsigned long flags, clferry_size from,
                                                   clferry_size size, unsigned count,
                                                   struct _cl_event *const *after, struct _cl_event **event,
                                                   int *error) {
    void *mapped = clferry_real_map(queue, buffer, blocks, flags, from, size, count, after, event, error);
    return clferry_gained(CLFERRY_MAPPED_BUFFER, mapped, size, 0);
}

static __inline__ int clferry_clEnqueueUnmapMemObject(struct _cl_command_queue *queue, struct _cl_mem *buffer,
                                                      void *mapped, unsigned count,
                                                      struct _cl_event *const *after, struct _cl_event **event) {
    clferry_lost(CLFERRY_MAPPED_BUFFER, mapped);
    return clferry_real_unmap(queue, buffer, mapped, count, after, event);
}
