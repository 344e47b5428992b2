// opencl: may_alias
typedef union { float number; uint bits; uchar bytes[4]; } Word;
typedef union { ulong whole; uint2 halves; global const uint *pointer; } Wide;

kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    Word words[4];
    for (int k = 0; k < 4; k++) words[k].number = in[i + k] % 1000;
    words[in[i] % 4].bytes[i % 4] ^= 0x11;
    Wide wide = {.pointer = in + i};
    wide.whole += 4;
    out[i] = words[in[i + 1] % 4].bits + *wide.pointer;
}
