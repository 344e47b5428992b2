// ir: vload_half4(ulong, global const half *)
// opencl: vstore_half_rtz(
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    ushort own[4];
    vstore_half4(vload_half4(i, (global const half *)in), 0, (half *)own);
    vstore_half_rtz((float)(in[i] % 9999), 1, (global half *)out + 2 * i);
    out[64 + i] = own[i % 4] & 0x8000;
}
