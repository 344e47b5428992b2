// Functions of floating-point numbers that compare, take apart or round. None has any error.

BUILTIN int isequal(T x, T y) { return x == y; }

BUILTIN int isnotequal(T x, T y) { return x != y; }

BUILTIN int isgreater(T x, T y) { return x > y; }

BUILTIN int isgreaterequal(T x, T y) { return x >= y; }

BUILTIN int isless(T x, T y) { return x < y; }

BUILTIN int islessequal(T x, T y) { return x <= y; }

BUILTIN int islessgreater(T x, T y) { return (x < y) | (x > y); }

BUILTIN int isordered(T x, T y) { return (x == x) & (y == y); }

BUILTIN int isunordered(T x, T y) { return (x != x) | (y != y); }

BUILTIN int isnan(T x) { return x != x; }

BUILTIN int isinf(T x) { return fabs(x) == INF; }

BUILTIN int isfinite(T x) { return fabs(x) < INF; }

BUILTIN int isnormal(T x) { return (fabs(x) >= LEAST_NORMAL) & (fabs(x) < INF); }

BUILTIN int signbit(T x) { return (S)BITS(x) < 0; }

BUILTIN T nan(U code) { return FROM_BITS(BITS(INF) | (U)1 << (FRACTION_BITS - 1) | (code & ~SIGN_BIT)); }

BUILTIN T copysign(T x, T y) { return FROM_BITS((BITS(x) & ~SIGN_BIT) | (BITS(y) & SIGN_BIT)); }

HELPER T times_sign(T x, T y) { return FROM_BITS(BITS(x) ^ (BITS(y) & SIGN_BIT)); }

// These two pass on a NaN in x, and are one instruction each.
HELPER T at_least(T x, T bound) { return pick(x < bound, bound, x); }
HELPER T at_most(T x, T bound) { return pick(bound < x, bound, x); }

BUILTIN T fmax(T x, T y) { return pick(x != x, y, at_least(x, y)); }

BUILTIN T fmin(T x, T y) { return pick(x != x, y, at_most(x, y)); }

BUILTIN T maxmag(T x, T y) { return pick(fabs(x) > fabs(y), x, pick(fabs(y) > fabs(x), y, fmax(x, y))); }

BUILTIN T minmag(T x, T y) { return pick(fabs(x) < fabs(y), x, pick(fabs(y) < fabs(x), y, fmin(x, y))); }

BUILTIN T fdim(T x, T y) { return pick(x <= y, ZERO, x - y); }

BUILTIN T nextafter(T x, T y) {
    T neighbour = FROM_BITS(BITS(x) + pick((x < y) == (x > 0), (U)1, (U)-1));
    neighbour = pick(x == 0, copysign(FROM_BITS(1), y), neighbour);
    return pick(isunordered(x, y), x + y, pick(x == y, y, neighbour));
}

// Adding a whole half would carry the number just below a half up to 1.
BUILTIN T round(T x) { return trunc(x + copysign(HALF - EPSILON / 4, x)); }

BUILTIN T fract(T x, T *whole) {
    *whole = floor(x);
    return pick((x == 0) | isinf(x), copysign(ZERO, x), at_most(x - *whole, 1 - EPSILON / 2));
}

BUILTIN T modf(T x, T *whole) {
    *whole = trunc(x);
    return copysign(pick(isinf(x), ZERO, x - *whole), x);
}

// For a positive, finite x: the m in [low, 2 low) for which x = m 2^exponent.
HELPER T significand(T x, T low, int *exponent) {
    bool subnormal = x < LEAST_NORMAL;
    U bits = BITS(pick(subnormal, x * (1 / EPSILON), x));
    S shift = (S)(bits - BITS(low)) >> FRACTION_BITS;
    *exponent = (int)shift - pick(subnormal, FRACTION_BITS, 0);
    return FROM_BITS(bits - ((U)shift << FRACTION_BITS));
}

// x 2^n, rounded once, for an x near 1 and an n within twice the bias. The least such n gives zero
// without the slow path that processors have for underflow.
HELPER T scale(T x, int n) {
    U both = (uint)n + 2 * BIAS, first = both >> 1 << FRACTION_BITS;
    return x * FROM_BITS(first) * FROM_BITS((both << FRACTION_BITS) - first);
}

BUILTIN T frexp(T x, int *exponent) {
    bool ordinary = (x != 0) & isfinite(x);
    T m = significand(fabs(x), HALF, exponent);
    *exponent = pick(ordinary, *exponent, 0);
    return pick(ordinary, copysign(m, x), x);
}

BUILTIN T ldexp(T x, int n) {
    int exponent, limit = 2 * (BIAS - 1);
    T m = frexp(x, &exponent);
    return scale(m, clamp(exponent + clamp(n, -4 * BIAS, 4 * BIAS), -limit, limit));
}

BUILTIN int ilogb(T x) {
    int exponent;
    significand(fabs(x), ONE, &exponent);
    return pick(x != x, FP_ILOGBNAN, pick(x == 0, FP_ILOGB0, pick(isinf(x), INT_MAX, exponent)));
}

BUILTIN T logb(T x) { return pick(x == 0, -INF, pick(isfinite(x), (T)ilogb(x), fabs(x))); }

// While the quotient is small, rounding can only make it one too large, and the rest is exact.
BUILTIN T fmod(T x, T y) {
    T a = fabs(x), b = fabs(y), quotient = trunc(a / b);
    T rest = fma(-quotient, b, a);
    rest = copysign(pick(rest < 0, rest + b, rest), x);
    if (!((quotient < 1 / EPSILON) & (b < INF))) rest = __clferry_fmod(x, y);
    return rest;
}

BUILTIN T remainder(T x, T y) { return __clferry_remainder(x, y); }

BUILTIN T remquo(T x, T y, int *quotient) {
    *quotient = __clferry_quotient(x, y);
    return remainder(x, y);
}
