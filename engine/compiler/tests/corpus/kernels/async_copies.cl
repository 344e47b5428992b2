// ir: async_work_group_strided_copy(
// opencl: wait_group_events(1, &copy)
kernel void test(global uint *out, global const uint *in) {
    local uint2 tile[32];
    event_t events[2];
    prefetch(in, 16);
    events[0] = async_work_group_copy(tile, (global const uint2 *)in + get_group_id(0), 16, 0);
    events[1] = async_work_group_strided_copy(tile + 16, (global const uint2 *)in, 16, 3, 0);
    wait_group_events(2, events);
    event_t back = async_work_group_copy((global uint2 *)out + 32 * get_group_id(0), tile, 32, 0);
    wait_group_events(1, &back);
}
