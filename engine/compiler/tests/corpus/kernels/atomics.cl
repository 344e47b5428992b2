// ir: atomic.smin
// ir: i64 = atomic.umax
// opencl: atom_add(
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
kernel void test(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    local int count;
    if (get_local_id(0) == 0) count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_dec(&count);
    atomic_inc(out);
    atomic_min((global int *)out + 1, in[i]);
    atomic_max(out + 2, in[i]);
    atom_xor(out + 3, in[i]);
    atom_add((global long *)out + 2, in[i]);
    atom_max((global ulong *)out + 3, (ulong)in[i] << 20);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    out[64 + i] = atomic_cmpxchg(out + 128 + i, 0, count) + atomic_xchg((global float *)out + 192 + i, 1.5f);
}
