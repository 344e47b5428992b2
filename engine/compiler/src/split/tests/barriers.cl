uint rotate(local uint *row, uint mine) {
    SYNC;
    row[LID] = mine;
    SYNC;
    return row[(LID + 1) % 16];
}

KERNEL(in_helpers) {
    local uint row[16];
    uint x = in[GID];
    for (int i = 0; i < n; i++) x += rotate(row, x) ^ rotate(row, i + LID);
    OUT(0) = x;
}

KERNEL(under_conditions) {
    local uint row[16];
    uint x = in[GID], y = 0;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < 3; j++) {
            if ((i + j) % 3 == get_group_id(0)) {
                y += rotate(row, x);
                if (j == 1) continue;
                if (i == 3) break;
            }
            x = x * 5 + j;
        }
    }
    OUT(0) = x;
    OUT(1) = y;
}

KERNEL(into_a_loop) {
    local uint row[16];
    uint x = in[GID], i = 0;
    if (get_group_id(0)) goto middle;
    for (; i < n; i++) {
        x += rotate(row, i);
    middle:
        x = rotate(row, x) + 1;
    }
    OUT(0) = x;
}

KERNEL(until_all_agree) {
    local uint busy;
    uint x = in[GID] % 50, rounds = 0;
    for (bool again = true; again; rounds++) {
        SYNC;
        if (LID == 0) busy = 0;
        SYNC;
        if (x /= 2) atomic_inc(&busy);
        SYNC;
        again = busy;
    }
    OUT(0) = rounds;
}

KERNEL(after_a_divergent_loop) {
    uint i = 0, found;
    do found = ++i * 3 + LID;
    while (in[GID + i] % 3);
    SYNC;
    OUT(0) = found;
}

KERNEL(at_different_counts) {
    for (uint i = 0;; i++) {
        if (i < LID % 3) continue;
        SYNC;
        OUT(i) = 1 + i;
        if (i > LID % 3) break;
    }
}

KERNEL(swapping) {
    local uint first[16], second[16];
    local uint *from = first, *to = second, *was;
    uint a = in[GID], b = LID, kept[4] = {0}, *mine = kept + a % 4;
    from[LID] = a;
    for (int i = 0; i < n; i++) {
        SYNC;
        to[LID] = from[15 - LID] + a;
        was = from, from = to, to = was;
        *mine = a, a = b, b = *mine;
    }
    OUT(0) = from[LID] + kept[1] + a;
}

KERNEL(counters) {
    global const uint *next = in + LID;
    uint down = 100 - LID, sum = 0;
    for (int i = get_local_id(0), round = 0; round < n; i += get_local_size(0), round++) {
        SYNC;
        sum += in[i] + *next + down;
        next += n, down -= 3;
    }
    OUT(0) = sum;
}
