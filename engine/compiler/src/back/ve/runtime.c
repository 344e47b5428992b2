#include <stdint.h>
#include <string.h>

/* A multiple of every pattern's length. */
enum { PIECE = 1 << 18 };

struct fill { char *to; uint64_t bytes, length; char pattern[]; };
struct copy { char *to; uint64_t bytes; const char *from; };

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

uint64_t clferry_fill(const struct fill *fill) {
#pragma omp parallel for if (fill->bytes > PIECE)
    for (uint64_t start = 0; start < fill->bytes; start += PIECE) {
        char *to = fill->to + start;
        const uint64_t bytes = least(PIECE, fill->bytes - start);
        memcpy(to, fill->pattern, fill->length);
        for (uint64_t done = fill->length; done < bytes; done *= 2) memcpy(to + done, to, least(done, bytes - done));
    }
    return 0;
}

uint64_t clferry_copy(const struct copy *copy) {
#pragma omp parallel for if (copy->bytes > PIECE)
    for (uint64_t start = 0; start < copy->bytes; start += PIECE)
        memcpy(copy->to + start, copy->from + start, least(PIECE, copy->bytes - start));
    return 0;
}
