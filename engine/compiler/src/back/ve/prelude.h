/* Build with -fopenmp, -fno-strict-aliasing, and no contraction or reordering of floating-point arithmetic. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef float f32;
typedef double f64;
typedef char *ptr;

#ifdef __clang__
/* clang has no C library for the vector engine. */
#define MATH(name) f32 name##f(f32); f64 name(f64);
MATH(fabs) MATH(sqrt) MATH(floor) MATH(ceil) MATH(trunc) MATH(rint)
f32 fmaf(f32, f32, f32);
f64 fma(f64, f64, f64), fmod(f64, f64), remainder(f64, f64);
f64 sin(f64), cos(f64), tan(f64), erf(f64), erfc(f64), lgamma(f64), tgamma(f64);
void *malloc(u64), *memcpy(void *, const void *, u64), free(void *);
#else
#include <math.h>
#include <stdlib.h>
#include <string.h>
#endif

/* No lane of the loop that follows depends on another, and it has 256 at most. */
#if defined __clang__ && defined __ve__
#define INDEPENDENT /* clang does not vectorize for it. */
#elif defined __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#elif defined __NEC__
#define INDEPENDENT _Pragma("_NEC ivdep") _Pragma("_NEC shortloop")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define BITS(to, from) \
    static inline to to##_of_##from(from x) { union { from a; to b; } u; u.a = x; return u.b; }
BITS(f32, u32) BITS(u32, f32) BITS(f64, u64) BITS(u64, f64)

/* The vector engine traps on an access that is not aligned. */
#define UNALIGNED(type) \
    static inline type load_##type(const char *from) { type x; memcpy(&x, from, sizeof x); return x; } \
    static inline void store_##type(char *to, type x) { memcpy(to, &x, sizeof x); }
UNALIGNED(u8) UNALIGNED(u16) UNALIGNED(u32) UNALIGNED(u64) UNALIGNED(f32) UNALIGNED(f64) UNALIGNED(ptr)

/* The low seven bits that remquo owes. The C library's may give only three. */
static inline f64 quotient(f64 x, f64 y) {
    f64 b = fabs(y), a = fmod(fabs(x), 128 * b), whole = rint(a / b - remainder(a, b) / b);
    int low = whole < 128 ? (int)whole : 0;
    return (x < 0) != (y < 0) ? -low : low;
}

struct launch {
    u64 groups[3], offset[3], dimensions, passed_bytes, mailbox, unused[7];
    char args[];
};

/* Room for the arguments of one printf, or null. */
static inline ptr post(const struct launch *l, u64 format, u64 bytes) {
    u64 at = 8 + __sync_fetch_and_add((u64 *)l->mailbox, 8 + bytes);
    if (at + 8 > 4 << 20) return 0;
    *(u64 *)(l->mailbox + at) = format;
    return at + 8 + bytes > 4 << 20 ? 0 : (ptr)l->mailbox + at + 8;
}

/* Beside the numbers of regions and blocks. */
enum { UNKNOWN = 0x7ffffffe, RETURNED = 0x7fffffff };

/* Notes where lanes leave a region for, and gives a fault if others have left for somewhere else. */
static inline u32 leave(u32 *next, u32 to) {
    u32 before = *next;
    *next = to;
    return before == UNKNOWN || before == to ? 0 : 2 + (before < to ? before : to);
}
