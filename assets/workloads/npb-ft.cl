// FT of the NAS Parallel Benchmarks 3.4: a diffusion equation, solved by three-dimensional FFTs.
//
// The point (x, y, z) is at x + y * row + z * plane. Both steps are padded, since a cache holds few lines that are
// a power of two apart.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define SEED 314159265ul
#define MULTIPLIER 1220703125ul
#define LOW_46_BITS ((1ul << 46) - 1)
#define ALPHA 1e-6
// Of a checksum.
#define POINTS 1024

// The most points along an axis.
#define LONGEST 512
// The lines that a work-group transforms side by side.
#define LINES 4

#define INLINE static inline __attribute__((always_inline))
#define EACH(m, count) _Pragma("unroll") for (uint m = 0; m < count; m++)

typedef double2 Complex;

// Multiplying by this skips so many random numbers.
ulong leap(uint numbers) {
    ulong product = 1, square = MULTIPLIER;
    for (int bit = 0; bit < 28; bit++, square *= square) product *= numbers >> bit & 1 ? square : 1;
    return product;
}

double fraction(ulong random) { return (long)(random & LOW_46_BITS) * 0x1p-46; }

// A work-item fills its place in 32 rows.
kernel void initial_field(global Complex *field, uint row, uint plane) {
    uint x = get_global_id(0), y = 32 * get_global_id(1), z = get_global_id(2);
    uint nx = get_global_size(0), ny = 32 * get_global_size(1);
    ulong random = SEED * leap(2 * (x + nx * (y + ny * z)) + 1), next_row = leap(2 * nx);
    for (uint down = 0; down < 32; down++, random *= next_row)
        field[x + (y + down) * row + z * plane] = (Complex)(fraction(random), fraction(random * MULTIPLIER));
}

// The lowest `bits` of k, backwards. They are 8 at most.
INLINE uint reversed(uint k, uint bits) {
    k = (k & 0x0f) << 4 | k >> 4;
    k = (k & 0x33) << 2 | (k >> 2 & 0x33);
    k = (k & 0x55) << 1 | (k >> 1 & 0x55);
    return k >> (8 - bits);
}

// Row m of `roots` holds the twiddle factors for output m of `radix_8`. Row t of `decay` holds, by frequency, what
// one axis adds to the evolve factor of t iterations.
kernel void tabulate(global Complex *roots, global double *decay) {
    uint k = get_global_id(0), t = get_global_id(1);
    decay[t * LONGEST + k] = exp(-4 * ALPHA * M_PI * M_PI * (k * k * t));
    double angle = 2.0 / LONGEST * (k % (LONGEST / 8) * reversed(k / (LONGEST / 8), 3));
    if (t == 0) roots[k] = (Complex)(cospi(angle), sinpi(angle));
}

INLINE Complex times(Complex a, Complex b) { return (Complex)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE Complex times_i(Complex a) { return (Complex)(-a.y, a.x); }
INLINE Complex times_root_of_i(Complex a) { return M_SQRT1_2 * (a + times_i(a)); }

INLINE void butterfly(Complex *a, Complex *b) {
    Complex difference = *a - *b;
    *a += *b;
    *b = difference;
}

// The last 1 to 3 levels of a transform of 8 points, which leaves them in bit-reversed order.
INLINE void radix_8(Complex *v, uint levels) {
    if (levels >= 3) {
        EACH(m, 4) butterfly(v + m, v + m + 4);
        v[5] = times_root_of_i(v[5]);
        v[6] = times_i(v[6]);
        v[7] = times_i(times_root_of_i(v[7]));
    }
    if (levels >= 2) {
        EACH(m, 4) butterfly(v + m + (m & 2), v + m + (m & 2) + 2);
        v[3] = times_i(v[3]);
        v[7] = times_i(v[7]);
    }
    EACH(m, 4) butterfly(v + 2 * m, v + 2 * m + 1);
}

// Three levels of a longer transform, by decimation in frequency.
INLINE void decimate(Complex *v, global const Complex *roots) {
    radix_8(v, 3);
    EACH(m, 7) v[m + 1] = times(v[m + 1], roots[(m + 1) * (LONGEST / 8)]);
}

// A group's lines between two stages.
typedef struct { double re[LONGEST][LINES], im[LONGEST][LINES]; } Tile;

INLINE void put(const Complex *v, local Tile *tile, size_t first, size_t step) {
    EACH(m, 8) tile->re[first + m * step][get_local_id(0)] = v[m].x;
    EACH(m, 8) tile->im[first + m * step][get_local_id(0)] = v[m].y;
}

INLINE void take(Complex *v, local const Tile *tile, size_t first, size_t step) {
    size_t line = get_local_id(0);
    EACH(m, 8) v[m] = (Complex)(tile->re[first + m * step][line], tile->im[first + m * step][line]);
}

// Transforms lines of 16 to 512 points, with a plus sign. Dimension 0 counts the lines. Dimension 1 has an eighth as
// many work-items as a line has points, and each brings the points `item + m * eighth` in `v`.
INLINE void transform(Complex *v, global Complex *line, size_t stride, global const Complex *roots, local Tile *tile) {
    size_t item = get_local_id(1), eighth = get_local_size(1);
    uint bits = 31 - clz((uint)eighth), root_step = LONGEST / 8 >> bits;
    decimate(v, roots + item * root_step);
    put(v, tile, item, eighth);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (bits > 3) {
        size_t step = eighth / 8, within = item & (step - 1), first = (item - within) * 8 + within;
        take(v, tile, first, step);
        decimate(v, roots + within * 8 * root_step);
        put(v, tile, first, step);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Taking the points in bit-reversed order puts the results in their natural one.
    take(v, tile, 8 * reversed(item, bits), 1);
    radix_8(v, bits > 3 ? bits - 3 : bits);
    EACH(m, 8) line[(item + reversed(m, 3) * eighth) * stride] = v[m];
}

INLINE size_t frequency(size_t index, size_t points) { return min(index, points - index); }

// Evolves `from` by t iterations, and transforms it along x. The other dimensions are y and z.
kernel void transform_x(global const Complex *from, global Complex *to, global const Complex *roots,
                        global const double *decay, uint t, uint row, uint plane) {
    local Tile tile;
    size_t y = get_global_id(0), z = get_global_id(2), eighth = get_local_size(1), start = y * row + z * plane;
    decay += t * LONGEST;
    double across = decay[frequency(y, get_global_size(0))] * decay[frequency(z, get_global_size(2))];
    Complex v[8];
    EACH(m, 8) {
        size_t x = get_local_id(1) + m * eighth;
        v[m] = from[start + x] * (across * decay[m < 4 ? x : 8 * eighth - x]);
    }
    transform(v, to + start, 1, roots, &tile);
}

// Transforms along y or z, in place. Dimension 0 is x, and dimension 2 the axis that is left.
kernel void transform_yz(global Complex *field, global const Complex *roots, uint stride, uint other_stride) {
    local Tile tile;
    global Complex *line = field + get_global_id(0) + get_global_id(2) * other_stride;
    Complex v[8];
    EACH(m, 8) v[m] = line[(get_local_id(1) + m * get_local_size(1)) * stride];
    transform(v, line, stride, roots, &tile);
}

// A transform with a minus sign is one with a plus sign, read backwards. So the points are mirrored.
INLINE uint3 sampled(uint point, uint3 size) { return -(uint3)(1, 3, 5) * (point + 1) % size; }

// One group of 64 work-items sums them.
kernel void checksum(global const Complex *field, global Complex *sums, uint t, uint3 size, uint row, uint plane) {
    local Complex shares[64];
    uint item = get_local_id(0);
    Complex sum = 0;
    for (uint turn = 0; turn < POINTS / 64; turn++) {
        uint3 at = sampled(turn * 64 + item, size);
        sum += field[at.x + at.y * row + at.z * plane];
    }
    shares[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item > 0) return;
    for (uint other = 1; other < 64; other++) sum += shares[other];
    sums[t - 1] = sum / (double)(size.x * size.y * size.z);
}

// For several ranks, of which each has some planes: the sum of each plane's points, and then the sum of those.
kernel void sum_planes(global const Complex *field, global Complex *shares, uint3 size, uint row, uint plane) {
    Complex sum = 0;
    for (uint point = 0; point < POINTS; point++) {
        uint3 at = sampled(point, size);
        if (at.z == get_global_id(0)) sum += field[at.x + at.y * row + at.z * plane];
    }
    shares[get_global_id(0)] = sum;
}

kernel void sum_shares(global const Complex *shares, global Complex *sums, uint t, uint3 size) {
    Complex sum = 0;
    for (uint z = 0; z < size.z; z++) sum += shares[z];
    sums[t - 1] = sum / (double)(size.x * size.y * size.z);
}
