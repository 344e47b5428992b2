// Powers and roots.

// log(x) as the sum of the result and `*low`. A power magnifies its error up to 745 times.
HELPER T long_log(T x, T *low) {
    T exponent, f = log_reduce(x, &exponent);
    // log(1 + f) = 2 atanh(s).
    T inverse = 1 / (2 + f), s = f * inverse, s_low = fma(-s, f, fma(s, (T)-2, f)) * inverse;
    T square = s * s, cube = square * s, cube_low = fma(fma(s, s, -square), s, fma(square, s, -cube));
    T third = cube * TWO_THIRDS;
    T rest = fma(cube, TWO_THIRDS, -third) + fma(cube_low, TWO_THIRDS, cube * TWO_THIRDS_LOW);
    rest = fma(2 * s_low, 1 + square, fma(cube * square, atanh_polynomial(square), rest));
    // Each sum starts from its larger term, so what it rounds off is exactly known.
    T whole = exponent * LN2, first = whole + 2 * s, second = first + third;
    rest += fma(exponent, LN2_LOW, fma(exponent, LN2, -whole));
    rest += (whole - first + 2 * s) + (first - second + third);
    T sum = second + rest;
    *low = second - sum + rest;
    return log_or_special(x, sum);
}

// x^(y + y_low) for an x that is not negative, and NaN where that is 0^0, inf^0 or 1^inf.
HELPER T positive_power(T x, T y, T y_low) {
    T log_low, log_high = long_log(x, &log_low), product = y * log_high;
    T product_low = fma(y, log_low, fma(y_low, log_high, fma(y, log_high, -product)));
    int n;
    T r = reduce_exponent(product, LN2, LN2_LOW, &n);
    return scaled_exp(r + pick(fabs(product) < BIAS, product_low, ZERO), n);
}

BUILTIN T pow(T x, T y) {
    bool whole = trunc(y) == y, odd = whole & (trunc(y * HALF) != y * HALF);
    T size = pick((fabs(x) == 1) & (y == y), ONE, positive_power(fabs(x), y, ZERO));
    T result = pick((x < 0) & (x > -INF) & !whole, NOT_A_NUMBER, pick(odd, copysign(size, x), size));
    return pick((x == 1) | (y == 0), ONE, result);
}

BUILTIN T powr(T x, T y) { return positive_power(x, y, ZERO); }

// A float cannot hold every int.
BUILTIN T pown(T x, int n) {
    int low = n % 256;
    T y = n, size = positive_power(fabs(x), y, (T)(n - low) - y + (T)low);
    return pick(n == 0, ONE, pick(n & 1, copysign(size, x), size));
}

BUILTIN T rootn(T x, int n) {
    T y = 1 / (T)n, size = positive_power(fabs(x), y, fma(-y, (T)n, ONE) * y);
    return pick(n & 1, copysign(size, x), pick((n == 0) | (x < 0), NOT_A_NUMBER, size));
}

// One step of Newton's method, which doubles the correct digits of `root`.
HELPER T refine_cbrt(T root, T x) {
    T square = root * root;
    return root - fma(square, root, -x) / (3 * square);
}

BUILTIN T cbrt(T x) {
    int exponent;
    T m = significand(fabs(x), HALF, &exponent);
    int third = ROUNDED(fma((T)exponent, ONE / 3, ROUNDER));
    m *= TWO_TO(exponent - 3 * third);
    T root = refine_cbrt(refine_cbrt(cbrt_polynomial(m), m), m);
    if (sizeof(T) == 8) root = refine_cbrt(root, m);
    return pick((x != 0) & isfinite(x), copysign(root * TWO_TO(third), x), x);
}
