static float clferry_flush(float x) { return fabs(x) < FLT_MIN ? copysign(0.0f, x) : x; }

static ushort clferry_half_rte(float x) { ushort bits; vstore_half_rte(x, 0, (half *)&bits); return bits; }

static ushort clferry_half_rtz(float x) { ushort bits; vstore_half_rtz(x, 0, (half *)&bits); return bits; }

static ushort clferry_half_rtn(float x) { ushort bits; vstore_half_rtn(x, 0, (half *)&bits); return bits; }

static ushort clferry_half_rtp(float x) { ushort bits; vstore_half_rtp(x, 0, (half *)&bits); return bits; }

static float clferry_from_half(ushort bits) { return vload_half(0, (const half *)&bits); }

// A result rounded towards the sign of `to`, or to zero if that is 0. `near` is one of its two neighbours, and
// `lack` has the sign of what the exact result is above that.
static float clferry_steer(float near, double lack, int to) {
    int inwards = signbit(near) ? 1 : -1, missed = (lack > 0) - (lack < 0);
    return missed == (to ? to : inwards) ? as_float(as_int(near) - missed * inwards) : near;
}

// What rounding took from the sum of a and b.
static double clferry_lost(double a, double b) {
    double large = fabs(a) < fabs(b) ? b : a, small = fabs(a) < fabs(b) ? a : b;
    return small - ((a + b) - large);
}

// A sum that cancels is -0 when rounded down.
static double clferry_sum(double a, double b, int to) { return to < 0 ? -(-a - b) : a + b; }

// The product of two floats is exact as a double.
static float clferry_directed_fma(float a, float b, float c, int to) {
    double product = (double)a * b, sum = clferry_sum(product, c, to);
    return clferry_steer(sum, (sum - (float)sum) + clferry_lost(product, c), to);
}

static float clferry_directed_mul(float a, float b, int to) {
    double product = (double)a * b;
    return clferry_steer(product, product - (float)product, to);
}

static float clferry_directed_div(float a, float b, int to) {
    double quotient = (double)a / b;
    return clferry_steer(quotient, quotient - (float)quotient, to);
}

static float clferry_directed_sqrt(float x, int to) {
    double root = sqrt((double)x);
    return clferry_steer(root, root - (float)root, to);
}

static double clferry_directed_add(double a, double b, int to) {
    double sum = clferry_sum(a, b, to), lack = clferry_lost(a, b);
    int inwards = signbit(sum) ? 1 : -1, missed = (lack > 0) - (lack < 0);
    return missed == (to ? to : inwards) ? as_double(as_long(sum) - missed * inwards) : sum;
}

static uint clferry_reverse(uint x) {
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
    return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
}

static ulong clferry_reverse_long(ulong x) { return (ulong)clferry_reverse(x) << 32 | clferry_reverse(x >> 32); }

// One of the eight bytes, or with bit 3 of `which` its sign in every bit.
static uint clferry_byte(uint low, uint high, uint which) {
    uint byte = (which & 4 ? high : low) >> (which & 3) * 8 & 0xff;
    return which & 8 ? (byte >> 7) * 0xff : byte;
}

static uint clferry_permute(uint low, uint high, uint which) {
    return clferry_byte(low, high, which) | clferry_byte(low, high, which >> 4) << 8
        | clferry_byte(low, high, which >> 8) << 16 | clferry_byte(low, high, which >> 12) << 24;
}
