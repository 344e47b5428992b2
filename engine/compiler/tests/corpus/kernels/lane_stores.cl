// Neighbours write different lanes of one vector, so a store must touch no other.
// not ir: x4 = build
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    global uint4 *vectors = (global uint4 *)out;
    if (i % 4 == 0) vectors[i / 4].x = in[i];
    if (i % 4 == 1) vectors[i / 4].wy = (uint2)(in[i], 7);
    vectors[16 + i / 4][i % 4] = in[i];
}
