#define WORDS_PER_LINE 32

// Links every cache line into one cycle that no prefetcher follows: a full-period congruential
// generator over a power of two.
kernel void link(global uint *ring) {
    uint line = get_global_id(0);
    ring[line * WORDS_PER_LINE] = (line * 1664525u + 1013904223u) & (get_global_size(0) - 1);
}

// Goes on from where the last chase ended, so it never meets a line that it has just cached.
kernel void chase(global const uint *ring, global uint *cursor, uint hops) {
    uint line = *cursor;
    while (hops--) line = ring[line * WORDS_PER_LINE];
    *cursor = line;
}
