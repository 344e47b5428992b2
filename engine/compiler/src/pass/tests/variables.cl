// In each kernel, every private variable can become SSA values.

typedef struct { float x; char tag; double wide; global const uint *from; short pair[2]; } Record;
typedef union { float f; uint u; uchar bytes[4]; ushort halves[2]; } Word;

Record make(global const uint *from) {
    Record r = {0};
    r.x = *from % 100;
    r.tag = *from;
    r.from = from + 1;
    r.pair[1] = 7;
    return r;
}

Record doubled(Record r) {
    r.x *= 2;
    r.wide = r.x + 0.5;
    return r;
}

KERNEL(structs) {
    Record a = make(in + GID), b = a, c;
    for (int i = 0; i < n; i++) b = doubled(b);
    c = GID & 1 ? a : b;
    OUT(0) = c.x;
    OUT(1) = c.tag + *c.from + c.pair[0] + c.pair[1];
    OUT(2) = c.wide;
}

typedef struct { uchar a; ushort b; uint c[3]; } Plain;

KERNEL(structs_in_buffers) {
    Plain p = ((global const Plain *)in)[GID], q = p;
    q.c[1] += p.a;
    *(global Plain *)&OUT(0) = q;
    *(global Plain *)&OUT(4) = ((global const Plain *)in)[n];
}

KERNEL(punning) {
    Word w = {.u = in[GID] >> 3};
    w.bytes[1] ^= 0x55;
    if (GID % 3) w.halves[1] += 9;
    OUT(0) = w.u;
    OUT(1) = w.f > 1e-10f;
    ulong both = in[GID + 1];
    ((uint *)&both)[1] = w.u;
    OUT(2) = both >> 20;
    OUT(3) = ((ushort *)&both)[1] + ((char *)&both)[7];
    uchar16 wide = as_uchar16((uint4)(w.u, 1, 2, both));
    OUT(4) = as_uint(wide.s1c2d) + as_ulong2(wide).y;
}

KERNEL(vectors) {
    int3 three = ((global const int3 *)in)[GID] >> 8;
    float4 four = (float4)(three.x, three.y, three.z, n);
    for (int i = 0; i < n; i++) four = GID & 2 ? four.wxyz * 0.5f : four + 1;
    three.zx += (four.xy < four.zw);
    *(global int3 *)&OUT(0) = three > 0 ? three : -three;
    *(global float4 *)&OUT(4) = four;
}

void add(uint **to, uint amount) { **to += amount; }

KERNEL(pointers_in_variables) {
    uint sum = 1, *p = &sum, **pp = &p;
    struct { uint *inner; } box = {p}, copy = box;
    add(pp, in[GID]);
    add(&copy.inner, 3);
    OUT(0) = sum;
}

KERNEL(arrays_in_counted_loops) {
    uint tile[3][4], flat[6] = {1, 2, 3};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++) tile[i][j] = in[GID + i] + j;
    for (int k = 0; k < n; k++)
        for (int i = 0; i < 3; i++)
            for (int j = 0; j <= i; j++) flat[i * (i + 1) / 2 + j] += tile[i][j] * k;
    int i = 5;
    do OUT(i) = flat[i];
    while (i--);
    for (i = 0; i < 6 && flat[0] % 3 != i; i++)
        if (flat[i] & 1) break;
    OUT(6) = i;
}
