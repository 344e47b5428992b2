// The integer functions. Whatever may wrap is computed without a sign.

BUILTIN T max(T x, T y) { return pick(x < y, y, x); }

BUILTIN T min(T x, T y) { return pick(y < x, y, x); }

BUILTIN T clamp(T x, T low, T high) { return min(max(x, low), high); }

BUILTIN U abs(T x) { return pick(x < 0, (U)-(U)x, (U)x); }

BUILTIN U abs_diff(T x, T y) { return (U)max(x, y) - (U)min(x, y); }

BUILTIN T add_sat(T x, T y) {
    T sum = (U)x + (U)y;
    return pick((sum < x) == (y < 0), sum, pick(y < 0, LEAST(T), GREATEST(T)));
}

BUILTIN T sub_sat(T x, T y) {
    T difference = (U)x - (U)y;
    return pick((difference > x) == (y < 0), difference, pick(y < 0, GREATEST(T), LEAST(T)));
}

BUILTIN T hadd(T x, T y) { return (x & y) + ((x ^ y) >> 1); }

BUILTIN T rhadd(T x, T y) { return (x | y) - ((x ^ y) >> 1); }

BUILTIN T rotate(T x, T count) {
    return (U)x << ((U)count & (WIDTH - 1)) | (U)x >> (-(U)count & (WIDTH - 1));
}

BUILTIN T mul24(T x, T y) { return (uint)x * (uint)y; }

BUILTIN T mad24(T x, T y, T z) { return (uint)x * (uint)y + (uint)z; }

BUILTIN T mul_hi(T x, T y) {
    if (WIDTH < 32) return (uint)x * (uint)y >> WIDTH;
    if (WIDTH < 64) return (ulong)x * (ulong)y >> WIDTH;
    ulong x_low = (uint)x, x_high = (ulong)x >> 32, y_low = (uint)y, y_high = (ulong)y >> 32;
    ulong first = x_high * y_low + (x_low * y_low >> 32), second = x_low * y_high + (uint)first;
    ulong high = x_high * y_high + (first >> 32) + (second >> 32);
    // Without its sign, a negative factor is 2^64 too large.
    return high - pick(x < 0, y, (T)0) - pick(y < 0, x, (T)0);
}

BUILTIN T mad_hi(T x, T y, T z) { return (U)mul_hi(x, y) + (U)z; }

// The sum has twice the width, and fits if its high half only repeats the sign of the low one.
BUILTIN T mad_sat(T x, T y, T z) {
    U product = (ulong)x * (ulong)y, low = product + (U)z;
    T high = (U)mul_hi(x, y) + (low < product) - (z < 0);
    return pick(high == (T)-((T)low < 0), (T)low, pick(high < 0, LEAST(T), GREATEST(T)));
}
