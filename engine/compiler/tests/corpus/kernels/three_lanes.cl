// ir: i32x3 = build
// opencl: .z;
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    uint3 v = vload3(i, in) + ((global const uint3 *)in)[i].zxy;
    local uint3 shared[16];
    shared[get_local_id(0)] = v;
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore3(shared[15 - get_local_id(0)] * (uint3)(1, 2, 3), i, out);
}
