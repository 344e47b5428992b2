// ir: i32x4 = load.align16
// opencl: int4)(
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    float4 v = convert_float4(((global const uint4 *)in)[i] & 255);
    v.zw = v.xy + v.wz;
    v[in[i] & 3] = v[i & 3] * 2;
    int4 mask = v > 100.0f && v != v.yzwx;
    v = mask ? -v : v.wzyx;
    float8 wide = (float8)(v, v.odd, v.lo);
    uchar16 bytes = as_uchar16(wide.even + wide.hi);
    bytes.s0a = bytes.sf1 >> (uchar2)(1, 9);
    short2 halves = as_short2(in[i]) / (short2)(3, -7);
    ((global uint4 *)out)[i] = as_uint4(bytes) + (uint4)(as_uint(halves), any(mask), vec_step(v), !mask.x);
}
