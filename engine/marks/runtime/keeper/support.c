/* Messages, lists, and the words that a saved state is made of. */

/* The mark or loop that messages are about. */
static const char *position = "a mark";

static const char *compose(const char *format, va_list values) {
    static char text[1024];
    int used = snprintf(text, sizeof text / 2, "%.400s: ", position);
    vsnprintf(text + used, sizeof text - used, format, values);
    return text;
}

__attribute__((format(printf, 1, 2), noreturn)) static void fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    give_up(compose(format, values));
    abort();
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 29) + 1;
}

static uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) hash = mix(hash, ((const unsigned char *)bytes)[i]);
    return hash;
}

/* Says each thing once, and only so many things. */
static void say(const char *text) {
    static uint64_t said[16];
    static size_t count;
    const char *matter = text + strnlen(position, 400);
    uint64_t hash = mix_bytes(0, matter, strlen(matter));
    for (size_t i = 0; i < count; i++)
        if (said[i] == hash) return;
    if (count == sizeof said / sizeof *said) return;
    said[count++] = hash;
    library.notice(text);
}

__attribute__((format(printf, 1, 2))) static void warn(const char *format, ...) {
    va_list values;
    va_start(values, format);
    say(compose(format, values));
    va_end(values);
}

static bool has_a_mark, is_refused;

/* The state cannot be saved. At the first mark that ends the run, which has nothing to lose yet. A later mark
 * is left out, so that the one before it stays. */
__attribute__((format(printf, 1, 2))) static void refuse(const char *format, ...) {
    char reason[768];
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    if (!has_a_mark) fail("%s", reason);
    if (!is_refused) warn("this mark is left out, because %s", reason);
    is_refused = true;
}

static void *granted(void *memory) {
    if (!memory) fail("there is not enough memory to keep the program's variables");
    return memory;
}

#define LIST(type) struct { type *at; size_t count, room; }

#define RESERVE(list, more)                                                  \
    do {                                                                     \
        if ((list).room - (list).count >= (more)) break;                     \
        (list).room = (list).count + (more) + (list).room / 2 + 16;          \
        (list).at = granted(realloc((list).at, (list).room * sizeof *(list).at)); \
    } while (0)

#define PUSH(list, ...)                          \
    do {                                         \
        RESERVE(list, 1);                        \
        (list).at[(list).count++] = __VA_ARGS__; \
    } while (0)

#define EACH(item, list) \
    for (__typeof__((list).at) item = (list).at; item && item < (list).at + (list).count; item++)

#define CLEAR(list) (free((list).at), memset(&(list), 0, sizeof(list)))

#define SORT(list, order) ((list).count ? qsort((list).at, (list).count, sizeof *(list).at, order) : (void)0)

#define SEARCH(list, key, order) \
    ((__typeof__((list).at))((list).count ? bsearch(key, (list).at, (list).count, sizeof *(list).at, order) : NULL))

static int compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

/* A state is read by the program that wrote it, whose copy of this code never changes. */
static const uint64_t MAGIC = 0x316b72616d666c63;

static LIST(uint64_t) written;
static struct { uint64_t *start, *next, *end; } unread;

static size_t words_for(size_t bytes) { return bytes / 8 + (bytes % 8 != 0); }

static void put(uint64_t word) { PUSH(written, word); }

static void put_bytes(const void *bytes, size_t size) {
    if (!size) return;
    RESERVE(written, words_for(size));
    written.at[written.count + words_for(size) - 1] = 0;
    memcpy(written.at + written.count, bytes, size);
    written.count += words_for(size);
}

static void expect(bool is_sound) {
    if (!is_sound) fail("the checkpoint's mark was not made by this program");
}

static void *take_bytes(size_t size) {
    expect(words_for(size) <= (size_t)(unread.end - unread.next));
    unread.next += words_for(size);
    return unread.next - words_for(size);
}

static uint64_t take(void) { return *(uint64_t *)take_bytes(8); }
