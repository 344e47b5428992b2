/* The memory that the keeper knows of. */

struct region {
    char *start;
    size_t size, alignment;
    enum clferry_kind kind;
    uint64_t serial;
    /* Finds the region again after a restart. Variables have one, and what the set-up has left. */
    uint64_t key;
    struct clferry_shape shape;

    /* The rest is good for one survey. */
    uint64_t survey;
    size_t index;
    const char *name;
    struct view *views;
    const struct clferry_clause *clause;
};

/* Two trees of regions that do not overlap. `blocks` also remembers what has gone, until its addresses are
 * used again, which tells a dangling pointer from one to unknown memory. */
static void *blocks, *variables;
static pthread_mutex_t blocks_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local void *newest_block;
static struct clferry_unit *units;

static const struct clferry_shape UNTYPED = {CLFERRY_UNTYPED, 0, NULL};

static int by_address(const void *left, const void *right) {
    const struct region *a = left, *b = right;
    if ((uintptr_t)a->start + (a->size ? a->size : 1) <= (uintptr_t)b->start) return -1;
    return (uintptr_t)b->start + (b->size ? b->size : 1) <= (uintptr_t)a->start;
}

static struct region *overlapping(void **tree, const volatile void *start, size_t size) {
    struct region probe;
    probe.start = (char *)start;
    probe.size = size;
    struct region **found = tfind(&probe, tree, by_address);
    return found ? *found : NULL;
}

/* Whether the 4 GiB around an address have ever had a region. It spares most data a search. */
static bool *inhabited(const void *address) {
    static bool windows[1 << 16];
    return &windows[(uint16_t)((uint64_t)(uintptr_t)address >> 32)];
}

static struct region *plant(void **tree, struct region region) {
    for (uint64_t offset = 0; offset < region.size; offset += 1ull << 32) *inhabited(region.start + offset) = true;
    *inhabited(region.start + region.size) = true;
    struct region *planted = granted(malloc(sizeof region));
    *planted = region;
    *inhabited(planted) = true; /* and so of OpenCL objects */
    granted(tsearch(planted, tree, by_address));
    return planted;
}

static struct region *live_region_at(const volatile char *address) {
    struct region *region = overlapping(&variables, address, 1);
    if (!region) region = overlapping(&blocks, address, 1);
    return region && region->kind != CLFERRY_GONE ? region : NULL;
}

/* A pointer may also stand just past the end. */
static struct region *region_of(const char *pointer) {
    struct region *region = live_region_at(pointer);
    return region ? region : live_region_at(pointer - 1);
}

static void bury(struct region *region) {
    *region = (struct region){.start = region->start, .size = region->size, .kind = CLFERRY_GONE};
}

static void add_grave(char *start, char *end) {
    if (start < end) plant(&blocks, (struct region){start, end - start, .kind = CLFERRY_GONE});
}

static struct region *add_block(enum clferry_kind kind, void *start, size_t size, size_t alignment) {
    static uint64_t serial;
    for (struct region *old; (old = overlapping(&blocks, start, size));) {
        /* A buffer that uses the program's memory is mapped right there. */
        if (kind == CLFERRY_MAPPED_BUFFER && old->kind != CLFERRY_GONE) return old;
        tdelete(old, &blocks, by_address);
        add_grave(old->start, start);
        add_grave((char *)start + (size ? size : 1), old->start + old->size);
        free(old);
    }
    return plant(&blocks, (struct region){start, size, alignment, kind, ++serial, .shape = UNTYPED});
}

CLFERRY_EXPORT int clferry_is_watching(void) {
    static _Atomic int answer = -1;
    if (answer < 0) {
        const char *path = getenv("CLFERRY_LIBRARY");
        answer = path && *path;
    }
    return answer;
}

CLFERRY_EXPORT void clferry_gain(enum clferry_kind kind, void *start, size_t size, size_t alignment) {
    pthread_mutex_lock(&blocks_lock);
    add_block(kind, start, size, alignment);
    pthread_mutex_unlock(&blocks_lock);
    newest_block = start;
}

CLFERRY_EXPORT size_t clferry_lose(enum clferry_kind kind, void *start) {
    pthread_mutex_lock(&blocks_lock);
    struct region *region = overlapping(&blocks, start, 1);
    bool is_known = region && region->kind == kind && region->start == start;
    size_t size = is_known ? region->size : 0;
    if (is_known) bury(region);
    pthread_mutex_unlock(&blocks_lock);
    return size;
}

/* The set-up's last blocks to be freed keep one byte, so that no library can be given their address. A
 * pointer to one is then known to dangle. */
static void *stubs[4096];
static bool has_entered_a_loop;

CLFERRY_EXPORT void clferry_retire(void *block) {
    static size_t count;
    pthread_mutex_lock(&blocks_lock);
    if (clferry_lose(CLFERRY_HEAP, block) && !has_entered_a_loop) {
        void **oldest = &stubs[count++ % (sizeof stubs / sizeof *stubs)], *stub = realloc(block, 1);
        block = *oldest;
        *oldest = stub;
    }
    pthread_mutex_unlock(&blocks_lock);
    free(block);
}

static bool is_stub(const void *pointer) {
    for (size_t i = 0; i < sizeof stubs / sizeof *stubs; i++)
        if (stubs[i] == pointer) return true;
    return false;
}

CLFERRY_EXPORT void clferry_learn(void *start, enum clferry_base base, int stars,
                                  const struct clferry_record *record) {
    if (!start || start != newest_block) return;
    newest_block = NULL;
    pthread_mutex_lock(&blocks_lock);
    struct region *region = overlapping(&blocks, start, 1);
    if (region) region->shape = (struct clferry_shape){base, stars, record};
    pthread_mutex_unlock(&blocks_lock);
}

/* The child of a fork must not find the lock taken by a thread that it does not have. */
static void hold_blocks(void) { pthread_mutex_lock(&blocks_lock); }
static void release_blocks(void) { pthread_mutex_unlock(&blocks_lock); }
static void renew_lock(void) { blocks_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

CLFERRY_EXPORT void clferry_add_unit(struct clferry_unit *unit, int argc, char **argv) {
    static bool has_begun;
    if (!clferry_is_watching()) return;
    hold_blocks();
    unit->next = units;
    units = unit;
    if (!has_begun) {
        has_begun = true;
        pthread_atfork(hold_blocks, release_blocks, renew_lock);
#ifdef __GLIBC__ /* No other C library gives constructors the arguments. */
        add_block(CLFERRY_ARGUMENT, argv, (argc + 1) * sizeof *argv, 0);
        for (int i = 0; i < argc; i++) add_block(CLFERRY_ARGUMENT, argv[i], strlen(argv[i]) + 1, 0);
#endif
    }
    release_blocks();
}

CLFERRY_EXPORT void clferry_remove_unit(struct clferry_unit *unit) {
    hold_blocks();
    struct clferry_unit **link = &units;
    while (*link && *link != unit) link = &(*link)->next;
    if (*link) *link = unit->next;
    release_blocks();
}

static uint64_t program_fingerprint(void) {
    uint64_t sum = 0;
    for (struct clferry_unit *unit = units; unit; unit = unit->next) sum += unit->fingerprint;
    return sum;
}

static LIST(struct region *) listed;

static void list_if_live(const void *node, VISIT visit, int depth) {
    struct region *region = *(struct region *const *)node;
    (void)depth;
    if ((visit == postorder || visit == leaf) && region->kind != CLFERRY_GONE) PUSH(listed, region);
}

/* Arguments and streams go by their order alone. */
static uint64_t class_of(const struct region *region) {
    return mix(region->kind, region->kind == CLFERRY_ARGUMENT ? 0 : region->size);
}

static int by_class_and_age(const void *left, const void *right) {
    const struct region *a = *(struct region *const *)left, *b = *(struct region *const *)right;
    return class_of(a) != class_of(b) ? compare(class_of(a), class_of(b)) : compare(a->serial, b->serial);
}

/* Names each block as "the third of 4096 bytes". That holds also if another set-up allocates more or less
 * on its way, as it does with a warm cache or another device. */
static void name_set_up_blocks(void) {
    uint64_t rank = 0;
    twalk(blocks, list_if_live);
    SORT(listed, by_class_and_age);
    EACH(block, listed) {
        rank = block > listed.at && class_of(block[-1]) == class_of(*block) ? rank + 1 : 0;
        (*block)->key = mix(class_of(*block), rank);
    }
    CLEAR(listed);
}
