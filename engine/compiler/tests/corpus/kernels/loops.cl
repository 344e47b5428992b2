// ir: unroll 4
// opencl: #pragma unroll 4
// opencl: #pragma unroll 1
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    uint a = in[i], b = 1, c = 2, before = 0;
    // The values go round, and one is read as it was a turn earlier.
    #pragma unroll 4
    for (uint k = 0; k < in[i] % 10; k++) {
        uint old = a;
        before = b;
        a = b, b = c, c = old;
    }
    #pragma nounroll
    do {
        if (a % 3 == 0 || (b > 5 && in[a % 64] & 1)) continue;
        c += a;
    } while ((a /= 2) > 0);
    out[i] = a + 3 * b + 5 * c + 7 * before;
}
