// IS of the NAS Parallel Benchmarks 3.4: ranks integer keys by counting them.

#define SEED 314159265ul
#define MULTIPLIER 1220703125ul
#define LOW_46_BITS ((1ul << 46) - 1)

#define ITERATIONS 10
#define TESTS 5
// The work-items of a group. In a prefix sum, each takes 8 counts.
#define GROUP 256

// In iteration t, the key at `index` has `rank + slope * (t - lag)` keys below it.
typedef struct { int index, rank, slope, lag; } Test;

// For the classes S, W, A, B and C.
constant Test OFFICIAL[][TESTS] = {
    {{48427, 0, 1, 0}, {17148, 18, 1, 0}, {23627, 346, 1, 0}, {62548, 64917, -1, 0}, {4431, 65463, -1, 0}},
    {{357773, 1249, 1, 2}, {934767, 11698, 1, 2}, {875723, 1039987, -1, 0}, {898999, 1043896, -1, 0},
     {404505, 1048018, -1, 0}},
    {{2112377, 104, 1, 1}, {662041, 17523, 1, 1}, {5336171, 123928, 1, 1}, {3642833, 8288932, -1, 1},
     {4250760, 8388264, -1, 1}},
    {{41869, 33422937, -1, 0}, {812306, 10244, 1, 0}, {5102857, 59149, 1, 0}, {18232239, 33135281, -1, 0},
     {26860214, 99, 1, 0}},
    {{44172927, 61147, 1, 0}, {72999161, 882988, 1, 0}, {74326391, 266290, 1, 0}, {129606274, 133997595, -1, 0},
     {21736814, 133525895, -1, 0}},
};

// Multiplying by this skips so many random numbers.
ulong leap(uint numbers) {
    ulong product = 1, square = MULTIPLIER;
    for (int bit = 0; bit < 30; bit++, square *= square) product *= numbers >> bit & 1 ? square : 1;
    return product;
}

// A key is the mean of four random numbers, scaled to the bound. A group makes 16 rows of keys.
kernel void generate(global int *keys, uint bound) {
    uint first = get_group_id(0) * 16 * GROUP + get_local_id(0), shift = 48 - (31 - clz(bound));
    ulong random = SEED * leap(4 * first), next_row = leap(4 * GROUP);
    for (uint row = 0; row < 16; row++, random *= next_row) {
        ulong sum = 0, next = random;
#pragma unroll
        for (int k = 0; k < 4; k++) sum += (next *= MULTIPLIER) & LOW_46_BITS;
        keys[first + row * GROUP] = sum >> shift;
    }
}

kernel void alter(global int *keys, int t, int bound) {
    keys[t] = t;
    keys[t + ITERATIONS] = bound - t;
}

kernel void count(global const int *keys, global int *counts) {
    int4 four = ((global const int4 *)keys)[get_global_id(0)];
    atomic_inc(counts + four.x);
    atomic_inc(counts + four.y);
    atomic_inc(counts + four.z);
    atomic_inc(counts + four.w);
}

// The sum of `mine` over this work-item and those before it in the group.
int sum_so_far(local int *sums, int mine) {
    uint item = get_local_id(0);
    for (uint reach = 1; reach < GROUP; reach *= 2) {
        sums[item] = mine;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item >= reach) mine += sums[item - reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return mine;
}

// Turns each run of 8 * GROUP counts into its own prefix sums.
kernel void sum_runs(global int *counts, global int *totals) {
    local int sums[GROUP];
    global int *mine = counts + 8 * get_global_id(0);
    int total = 0;
#pragma unroll
    for (int k = 0; k < 8; k++) total += mine[k];
    int sum = sum_so_far(sums, total) - total;
#pragma unroll
    for (int k = 0; k < 8; k++) mine[k] = sum += mine[k];
    if (get_local_id(0) == GROUP - 1) totals[get_group_id(0)] = sum;
}

// Adds the totals of all earlier runs, of which there are under 16 * GROUP.
kernel void join_runs(global int *counts, global const int *totals) {
    local int earlier;
    uint item = get_local_id(0), run = get_group_id(0);
    int share = 0;
    for (uint row = 0; row < 16; row++) share += row * GROUP + item < run ? totals[row * GROUP + item] : 0;
    if (item == 0) earlier = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&earlier, share);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint row = 0; row < 8; row++) counts[(run * 8 + row) * GROUP + item] += earlier;
}

// The partial verification. `counts[v]` is now the number of keys up to v.
bool has_its_rank(global const int *keys, global const int *counts, Test test, int t, int n) {
    int key = keys[test.index];
    return 0 < key && key < n && counts[key - 1] == test.rank + test.slope * (t - test.lag);
}

kernel void test_ranks(global const int *keys, global const int *counts, global int *passes, int t, int table, int n) {
    passes[(t - 1) * TESTS + get_global_id(0)] = has_its_rank(keys, counts, OFFICIAL[table][get_global_id(0)], t, n);
}

// The full verification is the last pass. It stands until `test_order` finds a descent.
kernel void place(global const int *keys, global int *counts, global int *sorted, global int *passes) {
    int key = keys[get_global_id(0)];
    uint slot = atomic_dec(counts + key) - 1;
    if (slot < get_global_size(0)) sorted[slot] = key;
    if (get_global_id(0) == 0) passes[ITERATIONS * TESTS] = 1;
}

kernel void test_order(global const int *sorted, global int *passes) {
    size_t i = get_global_id(0);
    if (i > 0 && sorted[i - 1] > sorted[i]) atomic_and(passes + ITERATIONS * TESTS, 0);
}

// The rest is for several ranks. Each has a block of the keys, and work-item i of the next two kernels has run i of them.
#define RUN 4096

kernel void alter_block(global int *keys, int t, int bound) {
    if (get_global_id(0) == 0) alter(keys, t, bound);
}

kernel void test_block(global const int *keys, global const int *counts, global int *passes, int t, int table, int n) {
    for (int k = 0; k < TESTS; k++)
        if (OFFICIAL[table][k].index / RUN == get_global_id(0))
            passes[(t - 1) * TESTS + k] = has_its_rank(keys, counts, OFFICIAL[table][k], t, n);
}

// The full verification, without sending keys. Each key claims a slot as in `place`, and then each slot finds its key.
kernel void claim(global const int *keys, global int *starts) { atomic_dec(starts + keys[get_global_id(0)]); }

kernel void collect(global const int *starts, global const int *ends, global int *sorted, int bound) {
    int slot = get_global_id(0), key = 0;
    for (int step = bound / 2; step > 0; step /= 2) key += ends[key + step - 1] <= slot ? step : 0;
    sorted[slot] = starts[key] <= slot && slot < ends[key] ? key : -1;
}

kernel void count_descents(global const int *sorted, global int *descents) {
    size_t i = get_global_id(0);
    if (sorted[i] < (i > 0 ? sorted[i - 1] : 0)) atomic_inc(descents);
}

kernel void conclude(global const int *descents, global int *passes) { passes[ITERATIONS * TESTS] = *descents == 0; }
