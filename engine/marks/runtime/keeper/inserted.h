/* What the code that `clferry cc` inserts may use. This goes before preprocessed source of any standard, so
 * it has no directives. */

typedef __typeof__(sizeof 0) clferry_size;
typedef unsigned long long clferry_id;

/* What is left of a type when its arrays and pointers are taken away. */
enum clferry_base {
    CLFERRY_PLAIN,    /* holds no address */
    CLFERRY_CONSTANT, /* the same, and the program does not write it */
    CLFERRY_BYTES,    /* characters behind a pointer, which may stand for anything */
    CLFERRY_UNTYPED,  /* void, or a type that is not understood */
    CLFERRY_OPAQUE,   /* a function, or an object whose inside is a library's business */
    CLFERRY_OPENCL,
    CLFERRY_LEFT, /* belongs to one process, and stays as the set-up made it */
    CLFERRY_RECORD
};

struct clferry_shape {
    enum clferry_base base;
    int stars;
    const struct clferry_record *record;
};

struct clferry_member {
    const char *name;
    clferry_size offset, size; /* a flexible array has no size */
    struct clferry_shape shape;
};

/* Lists the members that are more than plain bytes, and ends with one that has no name. */
struct clferry_record {
    clferry_size size;
    struct clferry_member members[];
};

/* A variable with static storage. That of a thread has `locate` in place of an address. */
struct clferry_global {
    const char *name;
    clferry_id id;
    const volatile void *address;
    const volatile void *(*locate)(void);
    clferry_size size; /* none if it is defined elsewhere and its type is incomplete */
    struct clferry_shape shape;
};

/* One compiled source file. */
struct clferry_unit {
    clferry_id fingerprint;
    const struct clferry_global *const *globals, *const *end; /* of all units that are linked with it */
    struct clferry_unit *next;
};

/* Whether the value that a variable has at a mark is read afterwards. */
enum clferry_use { CLFERRY_UNREAD, CLFERRY_MAYBE_READ, CLFERRY_READ };

struct clferry_local {
    const char *name;
    int place;
    enum clferry_use use;
    struct clferry_shape shape;
};

/* A mark, a call that leads to one, or the entry of a loop around either. */
struct clferry_point {
    const char *position;
    int number, is_in_loop;
    const struct clferry_local *locals; /* ends with one that has no name */
};

struct clferry_place {
    const volatile void *address;
    clferry_size size;
};

/* One call of a function that leads to a mark. */
struct clferry_frame {
    clferry_id function;
    struct clferry_place *places;
    long *extents; /* the lengths of variable arrays, which a restart needs before any variable is back */
    int extent_count;
    int way;          /* while a restart heads for the mark, the number of the point to go to */
    int is_outermost; /* no caller is in a loop, so the set-up lasts until a loop of this frame */
    int has_entered, depth;
    struct clferry_frame *caller;
    const struct clferry_point *point;
};

/* An item of keep(...) or leave(...): `size` bytes, `offset` bytes after `base`. */
struct clferry_clause {
    const char *text;
    int is_kept;
    const volatile void *base;
    long offset, size;
    struct clferry_shape shape;
};

void clferry_begin(struct clferry_frame *, clferry_id function, struct clferry_place *, long *extents, int count);
void clferry_enter(struct clferry_frame *, const struct clferry_point *);
void clferry_call(struct clferry_frame *, const struct clferry_point *, clferry_id callee);
int clferry_wanted(void);
void clferry_arrive(struct clferry_frame *, const struct clferry_point *);
void clferry_keep(struct clferry_frame *, const struct clferry_clause *, int count);

static __inline__ __attribute__((__always_inline__)) void
clferry_note(struct clferry_place *place, const volatile void *address, clferry_size size) {
    place->address = address;
    place->size = size;
}

/* Memory that the program gets and gives back. */
enum clferry_kind {
    CLFERRY_HEAP,
    CLFERRY_MAPPED_BUFFER,
    CLFERRY_PAGES,
    CLFERRY_FILE_PAGES,
    CLFERRY_STREAM,
    CLFERRY_ARGUMENT,
    CLFERRY_VARIABLE,
    CLFERRY_CLAUSE,
    CLFERRY_GONE
};

/* These are null in a program without marks, which has no runtime. */
__attribute__((__weak__)) void clferry_add_unit(struct clferry_unit *, int argc, char **argv);
__attribute__((__weak__)) void clferry_remove_unit(struct clferry_unit *);
__attribute__((__weak__)) int clferry_is_watching(void);
__attribute__((__weak__)) void clferry_gain(enum clferry_kind, void *, clferry_size, clferry_size alignment);
__attribute__((__weak__)) clferry_size clferry_lose(enum clferry_kind, void *);
__attribute__((__weak__)) void clferry_retire(void *block);
__attribute__((__weak__)) void clferry_learn(void *, enum clferry_base, int, const struct clferry_record *);
__attribute__((__weak__)) char *clferry_next_token(char *text, const char *separators);
__attribute__((__weak__)) void clferry_will_empty(const char *path);
__attribute__((__weak__)) void clferry_opened(const char *path, int descriptor, void *stream, int has_emptied);
