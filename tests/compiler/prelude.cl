#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

typedef struct { uchar tag; short pair[2]; ulong wide; float real; } Inner;
typedef struct { uint word; Inner inner; ushort2 both; } State;
typedef union { ulong wide; uint words[2]; uchar bytes[8]; } Pun;

constant uint TABLE[7] = {3, 0x80000000u, 0, 255, 0xffffffffu, 77777, 1};

// What every function knows. `items` and `size` count the work-items of the launch and of a group.
#define PARAMS global const uint *in, global uint *out, uint gid, uint items
#define ARGS in, out, gid, items
#define GROUP_PARAMS local uint *tile, local ulong *lent, local uint *bins, uint lid, uint group, uint size
#define GROUP_ARGS tile, lent, bins, lid, group, size

// `out` holds 64 words for atomics, and then 16 for each work-item.
#define ROW(row) out[64 + (row) * items + gid]
#define OWN(word) out[64 + 10 * items + gid * 4 + (word)]
#define BYTE(row) ((global uchar *)(out + 64 + 14 * items))[(row) * items + gid]
#define BOARD(item) out[64 + 15 * items + group * size + (item)]
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// Which NaN an operation gives is not specified.
uint float_bits(float x) { return x != x ? 1 : as_uint(x); }
ulong double_bits(double x) { return x != x ? 1 : as_ulong(x); }
int whole(double x) { return x > -2e9 && x < 2e9 ? (int)x : 7; }
uint fold(uint sum, ulong x) { return (sum ^ (uint)x) * 0x9e3779b1u + (uint)(x >> 32) + (sum >> 15); }

kernel void noise(global uint *in) {
    uint i = get_global_id(0), x = fold(fold(i, 1), i);
    in[i] = x >> (x % 5 == 0 ? x >> 27 : 0);
}
