// opencl: for (;;)
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    uint x = in[i], n = x % 7 + 1;
    // A loop with several ways in.
    switch (x % 3) {
        do {
            case 0: x = x * 3 + 1;
            case 1: x ^= x >> 3;
            default: x += n;
        } while (--n);
    }
    for (uint a = 0; a < in[0] % 4 + 3; a++) {
        for (uint b = 0; b < in[i] % 9; b++) {
            switch ((long)(x + a * b) % 11) {
                case 2: continue;
                case 3: goto next;
                case 4: x++; goto done;
                case 5: if (b > 5) return; break;
            }
            x += in[b];
        }
        x *= 5;
    next:;
    }
    x = ~x;
done:
    out[i] = x;
}
