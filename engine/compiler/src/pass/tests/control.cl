KERNEL(into_a_loop) {
    uint x = in[GID], i = 0;
    if (x & 1) goto middle;
    if (x & 2) goto last;
    for (; i < 6; i++) {
        x = x * 3 + 1;
    middle:
        x ^= i;
        if (x & 8) continue;
    last:
        x += 5;
    }
    OUT(0) = x;
}

KERNEL(duffs_device) {
    uint x = 1, left = GID / 4 + 1;
    switch (GID % 4) {
    case 0: do { x += in[left];
    case 1: x *= 3;
    case 2: for (int i = 0; i < n; i++) { x ^= 77;
    case 3: x++; if (x & 1) break; i = n; }
            } while (--left);
    }
    OUT(0) = x;
}

KERNEL(leaving_loops_apart) {
    int i, j = 0;
    for (i = 0; i < n; i++) {
        for (j = 0; j < 4; j++) {
            if (in[GID + i] % 7 == j) goto done;
            if (in[GID + j] % 5 == 0) break;
        }
        if (j == 1) continue;
        OUT(i) = j;
    }
done:
    OUT(8) = i * 10 + j;
}

KERNEL(conditions) {
    uint a = in[GID], b = in[GID + 1];
    OUT(0) = a & 1 && b & 2 || !(a & 4) && n > 3;
    OUT(1) = a > b ? a - b : a & 1 ? 3 : b / (a | 1);
    if (a % 3 == 0 || (b % 3 == 0 && a > 9)) OUT(2) = 1;
}

typedef struct { uint words[40]; } Large;

KERNEL(memory_that_stays) {
    Large large = ((global const Large *)in)[n], zeros = {0};
    uint a = 1, b = 2, *chosen = GID & 1 ? &a : &b;
    volatile uint watched = 3;
    large.words[GID] = watched;
    zeros.words[in[GID] % 40] = 1;
    *chosen += large.words[in[GID] % 40] + zeros.words[GID];
    OUT(0) = a - 2 * b;
}

KERNEL(narrow_indices) {
    uchar wraps = get_local_id(0) + 252;
    char turns = get_local_id(0) + 124;
    uint below = (uint)get_local_id(0) - 3;
    OUT(0) = in[wraps] + in[turns + 128];
    OUT(1) = (ulong)below >> 8;
}
