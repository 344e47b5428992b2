// opencl: aligned(1)
typedef struct { char tag; float3 at; short counts[3]; } Body;
typedef struct __attribute__((packed)) { uchar kind; uint value; ushort rest[3]; } Packed;
typedef struct { Body bodies[2]; long total; } Pair;

Body moved(Body body, int by) {
    body.at += (float)by;
    body.counts[by % 3] = by;
    return body;
}

// The copy is made before the original changes.
int after_write(Body copy, Body *original) {
    original->tag = 9;
    return copy.tag;
}

kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    Pair pair = {{{1, (float3)(1, 2, 3), {4, 5, 6}}}, 7};
    pair.bodies[1] = moved(pair.bodies[0], in[i] % 100);
    Body chosen = pair.bodies[i % 2];
    Packed packed = ((global const Packed *)in)[i];
    packed.value += chosen.at.y + chosen.counts[1] + after_write(chosen, &chosen) + sizeof(Pair);
    ((global Packed *)out)[i] = packed;
}
