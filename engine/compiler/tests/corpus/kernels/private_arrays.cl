// ir: alloca
// opencl: private int
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    int table[3][5] = {{1, 2, 3}, {4}, {5, 6, 7, 8, 9}};
    int counts[40] = {0};
    bool seen[8] = {false};
    for (uint k = 0; k < in[i] % 30; k++) {
        counts[in[k] % 40] += table[k % 3][in[k] % 5];
        seen[in[k] % 8] = !seen[k % 8];
    }
    out[i] = counts[in[i] % 40] * 2 + seen[i % 8];
}
