// A ring is `lines` lines of `words` words, whose first words link them into one cycle that no prefetcher follows.
// `chase.rs` has the same for the host.
uint next_line(uint line, uint lines) {
    uint mask = 0xffffffffu >> clz(lines - 1);
    do line = (line * 1664525u + 1013904223u) & mask;
    while (line >= lines);
    return line;
}

kernel void link(global uint *ring, uint lines, uint words) {
    uint line = get_global_id(0);
    if (line < lines) ring[line * words] = next_line(line, lines) * words;
}

// Goes on from where the last chase ended.
kernel void chase(global const uint *ring, global uint *cursor, uint hops) {
    uint at = *cursor;
    while (hops--) at = ring[at];
    *cursor = at;
}

kernel void chase_local(local uint *ring, global uint *cursor, uint lines, uint words, uint hops) {
    for (uint line = 0; line < lines; line++) ring[line * words] = next_line(line, lines) * words;
    uint at = 0;
    while (hops--) at = ring[at];
    *cursor = at;
}

kernel void empty(global uint *cursor) {}

// A GPU reads fastest with narrow neighbours side by side, and a CPU with a wide vector each.
#define STREAM(T, total) \
    kernel void stream_##T(global const T *in, global uint *cursor) { \
        in += get_group_id(0) * get_local_size(0) * LOADS + get_local_id(0); \
        T sum = 0; \
        for (int i = 0; i < LOADS; i++) sum += in[i * get_local_size(0)]; \
        if (total == -1) *cursor = 0; \
    }

STREAM(float4, sum.x + sum.y + sum.z + sum.w)
STREAM(float16, dot(sum.lo.lo + sum.lo.hi + sum.hi.lo + sum.hi.hi, 1.0f))

kernel void arithmetic(global uint *cursor, float factor, uint rounds) {
    float8 x = (float8)(1, 2, 3, 4, 5, 6, 7, 8) * (float)get_global_id(0);
    while (rounds--)
        for (int i = 0; i < 8; i++) x = mad(x, factor, factor);
    if (dot(x.lo + x.hi, 1.0f) == -1) *cursor = 0;
}
