// opencl: volatile
// opencl: *restrict
// opencl: reqd_work_group_size(16, 1, 1)
__attribute__((reqd_work_group_size(16, 1, 1)))
kernel void test(global uint *restrict out, global const uint *restrict in) {
    size_t i = get_global_id(0);
    local uint rows[2][16];
    local uint *from = rows[0], *to = rows[1];
    from[i % 16] = in[i];
    for (uint turn = 0; turn < in[0] % 3 + 2; turn++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        to[i % 16] = from[i % 16] + from[(i + 1) % 16];
        local uint *old = from;
        from = to, to = old;
    }
    global const uchar *walk = (global const uchar *)(in + i), *end = walk + 9;
    while (walk < end && *walk % 4) walk++;
    global const uint *choices[] = {in, (global const uint *)((size_t)in + 8), 0};
    volatile uint kept = end - walk;
    out[i] = from[i % 16] + kept + (choices[i % 3] ? choices[i % 3][1] : 0);
}
