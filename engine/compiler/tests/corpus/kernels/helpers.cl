// not ir: call f
// ir: barrier.local
inline uint twice(uint x) { return 2 * x; }
static inline uint thrice(uint x) { return 3 * x; }
static void swap(uint *a, uint *b) { uint old = *a; *a = *b; *b = old; }
uint __attribute__((overloadable)) pick(uint x) { return 1; }
uint __attribute__((overloadable)) pick(float x) { return 2; }
size_t extent(uint dimension) { return get_local_size(dimension) + get_global_offset(dimension); }

uint neighbour(local uint *shared, uint mine) {
    shared[get_local_id(0)] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    return shared[get_local_id(0) ^ 1];
}

kernel void called(global uint *out, uint min) { out[get_global_id(0)] = min; }

kernel void test(global uint *out, global const uint *in) {
    local uint shared[16];
    uint a = in[get_global_id(0)], b = twice(thrice(a));
    if (a & 1) swap(&a, &b);
    called(out, min(a, b) + neighbour(shared, b) + pick(1.0f) + extent(a % 3) + get_work_dim());
}
