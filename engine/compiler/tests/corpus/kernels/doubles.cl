// ir: f64
// opencl: cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    double2 v = (double2)(in[i], (int)in[i]) / 0.3;
    ((global double *)out)[2 * i] = sqrt(v.x) + (float)v.y + DBL_MIN;
    ((global long *)out)[2 * i + 1] = (long)v.y + (ulong)v.x;
}
