// The common functions, and the maths that is a line of arithmetic.

BUILTIN T max(T x, T y) { return at_least(x, y); }

BUILTIN T min(T x, T y) { return at_most(x, y); }

BUILTIN T clamp(T x, T low, T high) { return fmin(fmax(x, low), high); }

BUILTIN T degrees(T x) { return x * (T)(180 / M_PI); }

BUILTIN T radians(T x) { return x * (T)(M_PI / 180); }

BUILTIN T mix(T x, T y, T part) { return fma(y - x, part, x); }

BUILTIN T step(T edge, T x) { return pick(x < edge, ZERO, ONE); }

BUILTIN T smoothstep(T low, T high, T x) {
    T t = clamp((x - low) / (high - low), ZERO, ONE);
    return t * t * fma(t, (T)-2, (T)3);
}

BUILTIN T sign(T x) { return pick(x != x, ZERO, pick(x == 0, x, copysign(ONE, x))); }

BUILTIN T native_divide(T x, T y) { return x / y; }

BUILTIN T native_recip(T x) { return 1 / x; }

BUILTIN T rsqrt(T x) { return 1 / sqrt(x); }

// A power of two that brings `largest` to where its square neither overflows nor underflows.
HELPER T squarable(T largest) {
    int far = BIAS * 2 / 5, back = BIAS * 3 / 4;
    return pick(largest > TWO_TO(far), TWO_TO(-back), pick(largest < TWO_TO(-far), TWO_TO(back), ONE));
}

HELPER T invert_power_of_two(T x) { return FROM_BITS(2 * BITS(ONE) - BITS(x)); }

BUILTIN T hypot(T x, T y) {
    T factor = squarable(at_least(fabs(x), fabs(y))), a = x * factor, b = y * factor;
    return pick(isinf(x) | isinf(y), INF, sqrt(fma(a, a, b * b)) * invert_power_of_two(factor));
}
