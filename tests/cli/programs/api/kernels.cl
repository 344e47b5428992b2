// All that the subjects launch, in one program, since builds are most of their time.
typedef struct { char tag; long wide; short3 lanes; } Mixed;

kernel void affine(global uint *words, uint factor, uint addend) {
    words[get_global_id(0)] = words[get_global_id(0)] * factor + addend;
}

kernel void place(global uint *out) {
    size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    size_t z = get_global_id(2) - get_global_offset(2);
    out[(z * get_global_size(1) + y) * get_global_size(0) + x] =
        get_global_id(0) + (get_global_id(1) << 12) + (get_global_id(2) << 20) + (get_work_dim() << 28);
}

kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void mirror(global uint *restrict out, constant uint *in, local volatile uint *tile, global const float4 *absent, Mixed mixed) {
    tile[get_local_id(0)] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[63 - get_local_id(0)] + mixed.tag + (mixed.wide >> 32) + mixed.lanes.z + (absent ? 1000 : 0);
}

kernel void say(int number) { printf("kernel says %d %s %.1f\n", number, "and", 2.5f); }
