#define KERNEL(name) kernel void name(global uint *out, global const uint *in, local uint *spare, int n)
#define INPUT 16384
#define SIZE ((uint)(get_local_size(0) * get_local_size(1) * get_local_size(2)))
#define LID ((uint)((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0)))
#define GROUP ((uint)(get_group_id(1) * 3 + get_group_id(0)))
#define GID (GROUP * SIZE + LID)
#define ROW(k) (out + (k) * 6 * SIZE)
#define OUT(k) ROW(k)[GID]
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

KERNEL(flow) {
    uint r = in[GID], x = get_local_id(0), y = get_local_id(1), sum = 0, k, last = 0;
    for (k = 0; k < r % 9; k++) {
        last = in[k * 64 + x] + k;
        if (last % 3 == 0) continue;
        if (k == n - 1) break;
        for (uint j = 0; j < n; j++) {
            if ((last >> j) % 8 == 0) goto next;
            if ((r >> j) % 32 == k) goto done;
            sum += j * k;
        }
        sum ^= last;
    next:;
    }
    OUT(0) = k;
done:
    OUT(1) = sum + last;
    switch (r % 5) {
    case 0: sum++;
    case 1: sum *= 3; break;
    case 3: if (n > 3) sum = 8; else return;
    }
    bool flag = r & 1;
    for (uint j = 0; j < y + 1; j++) flag = flag != (in[j + x] & 4 && n > 2 || x > j);
    OUT(2) = sum + flag;
    if (r % 4 == 0) return;
    OUT(3) = (int)r / (int)(x - 3) + r % (y * 5) + (int)(r | 0x80000000) % -(int)x + (uchar)r / (uchar)(x + 1);
    OUT(31) = as_uint((float)r / (x + 1));
}

KERNEL(addresses) {
    uint r = in[GID], x = get_local_id(0), y = get_local_id(1);
    // Lanes that are not active would read beyond the ends.
    if (x >= 3) OUT(0) = in[x - 3];
    if (x < 3) OUT(1) = in[INPUT - 3 + x];
    if (y % 2) OUT(2) = in[(y % 2 - 1) * 100000 + y];
    if (x >= 5) OUT(3) = (long)((int)x - 5 + INT_MIN) >> 20;
    OUT(4) = in[(uchar)(x + 250)] + in[(x + 5) % 11] + in[x ? x - 1 : 9] + in[r % INPUT] + in[900 - x] + in[x * 33];
    global const uint4 *fours = (global const uint4 *)(in + INPUT) - 6 * SIZE;
    ((global uint4 *)ROW(8))[GID] = fours[GID].wzyx;
    OUT(5) = in[INPUT - 1 - 3 * (get_local_size(0) - 1) + 3 * x] + ((global const uchar4 *)in)[GID].z;
    if (r % 64) vstore3(fours[GID].xyw, GID, ROW(12));
    if (r % 64 > 1) ((global uchar *)ROW(6))[GID] = ((global const ushort *)in)[GID];
    if (r & 8) ((global double *)ROW(16))[GID] = (double)((global const long *)in)[GID];
    if (r & 16) ROW(7)[6 * SIZE - 1 - GID] = r;
    if (LID == SIZE / 2) ROW(18)[GROUP] = r;
    if (x < get_local_size(0) - 1) OUT(31) = ((volatile global const uint *)in)[x];
}

constant uint PRIMES[] = {2, 3, 5, 7, 11};
constant uint *constant TAILS[] = {PRIMES + 1, PRIMES + 3};

KERNEL(arrays) {
    uint r = in[GID], same[12];
    union { uint words[6]; uchar bytes[24]; } mixed;
    for (int i = 0; i < n + 5; i++) same[i] = r * i;
    for (int i = 0; i < n - 1; i++) mixed.words[i] = r + i;
    if (r & 1) same[r % 12] += mixed.bytes[r % 24];
    OUT(0) = same[n] + same[(r >> 8) % 12] + TAILS[r & 1][r >> 31];
}

KERNEL(barriers) {
    local uint bins[8], ring[256];
    uint r = in[GID], kept[5], rounds = 0;
    bool is_odd = r & 1;
    local uint *from = ring, *to = spare, *mine = ring + LID;
    for (uint i = LID; i < 8; i += SIZE) bins[i] = 0;
    for (int i = 0; i < n - 2; i++) kept[i] = r >> i;
    from[LID] = r;
    SYNC;
    for (uint reach = 1; reach < SIZE + 2; reach *= 2, rounds++) {
        to[LID] = *mine + (LID >= reach ? from[LID - reach] : kept[rounds % 5]);
        mine = to + LID;
        local uint *swap = from; from = to; to = swap;
        if (is_odd) atomic_add(&bins[r % 8], reach); else atomic_max(&bins[0], 0);
        SYNC;
        if (from[0] % 8 == 0) break;
        is_odd ^= from[SIZE - 1 - LID] & 1;
    }
    OUT(0) = *mine + bins[LID % 8] + kept[r % 5] + is_odd + rounds;
    if (r & 2) OUT(1) = atomic_sub(&ROW(2)[GROUP], r);
    OUT(3) = atomic_max((global int *)&ROW(4)[GROUP], (int)r);
    OUT(5) = atomic_cmpxchg(&ROW(6)[r % 4], 0, r);
}

KERNEL(parted) {
    SYNC;
    if (LID < 9) SYNC;
    OUT(0) = 1;
}

KERNEL(control_words) {
    local uint word;
    uint r = in[GID], y = get_local_id(1);
    if (LID == 0) word = 0;
    SYNC;
    if (r % 4 == 0) OUT(0) = __clferry_claim(&ROW(1)[GROUP], 7) + __clferry_claim_local(&word, GROUP + 1);
    if (y % 2) OUT(2) = __clferry_claim(&ROW(3)[GROUP * SIZE + y], y + 1);
    if (r & 8) OUT(4) = __clferry_claim(&OUT(5), r) + __clferry_peek(&OUT(5));
    #pragma clferry checkpoint
    SYNC;
    OUT(6) = __clferry_peek(&ROW(1)[GROUP]) + __clferry_peek(&ROW(3)[GROUP * SIZE + y]) + word;
}

KERNEL(records) {
    global const uint *end = in + INPUT;
    uint2 two = ((global const uint2 *)end - 6 * SIZE)[GID];
    uint8 eight = ((global const uint8 *)end - 6 * SIZE)[GID];
    ulong4 longs = ((global const ulong4 *)in)[GID];
    uint16 many = ((global const uint16 *)in)[GID];
    ((global uint2 *)ROW(0))[GID] = two.yx + (uint2)(many.s0 + many.s6, many.s9 ^ many.sf);
    ((global ulong2 *)ROW(4))[GID] = longs.wx - longs.yz;
    ((global uint8 *)ROW(8))[GID] = eight.s70615243 + two.x;
    if (two.x % 64) ((global uint16 *)ROW(16))[GID] = (uint16)(eight, as_uint8(longs));
    ((volatile global uint *)ROW(2))[GID] = in[LID ^ n] + in[LID ^ (n + 25)] + in[n | LID];
}

KERNEL(columns) {
    uint x = get_local_id(0), y = get_local_id(1), z = get_local_id(2), sum = 0, kept[7];
    for (int k = 0; k < n; k++) kept[k] = sum += in[(x * n + k) * 33] * in[k * 200 + z * 50 + y];
    ROW(0)[GROUP * SIZE + (x * get_local_size(2) + z) * get_local_size(1) + y] = sum + kept[sum % 7];
}

KERNEL(wide) {
    ((global uchar16 *)out)[GID] = add_sat(((global const uchar16 *)in)[GID], (uchar16)(n * 9));
}

KERNEL(chunks) {
    float sum = 0;
    uint bits = 0;
    int length = 11 * n, first = get_global_id(0) * length;
    for (int k = 0; k < length; k++) bits += in[first + k];
    SYNC;
    for (int k = 0; k < length; k++) sum += in[first + k];
    OUT(0) = bits + as_uint(sum);
}
