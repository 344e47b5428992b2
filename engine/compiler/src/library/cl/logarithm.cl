// Logarithms, and the inverse hyperbolic functions that are made of them.

// log(1 + f) - f, for 1 + f between the square roots of 1/2 and 2. For a double, a polynomial in f would be
// slower than a division.
HELPER T log1p_tail(T f) {
    if (sizeof(T) == 4) return f * f * log1p_polynomial(f);
    T s = f / (2 + f), square = s * s;
    return s * fma(square, fma(square, atanh_polynomial(square), TWO_THIRDS), -f);
}

// The f for which x = (1 + f) 2^exponent, in the range of `log1p_tail`.
HELPER T log_reduce(T x, T *exponent) {
    int n;
    T f = significand(x, (T)M_SQRT1_2, &n) - 1;
    *exponent = n;
    return f;
}

// `result`, unless x is zero, negative, infinite or NaN.
HELPER T log_or_special(T x, T result) {
    return pick(x > 0, pick(x < INF, result, x), pick(x == 0, -INF, NOT_A_NUMBER));
}

BUILTIN T log(T x) {
    T exponent, f = log_reduce(x, &exponent);
    return log_or_special(x, fma(exponent, LN2, f + log1p_tail(f)));
}

BUILTIN T log2(T x) {
    T exponent, f = log_reduce(x, &exponent);
    return log_or_special(x, exponent + fma(f, (T)M_LOG2E, log1p_tail(f) * (T)M_LOG2E));
}

BUILTIN T log10(T x) {
    T exponent, f = log_reduce(x, &exponent);
    T low = fma(log1p_tail(f), LOG10E, fma(f, LOG10E_LOW, exponent * LOG10_2_LOW));
    return log_or_special(x, fma(exponent, LOG10_2, fma(f, LOG10E, low)));
}

// What rounding takes from 1 + x comes back through the logarithm's slope.
BUILTIN T log1p(T x) {
    T sum = 1 + x, exponent, f = log_reduce(sum, &exponent);
    T low = fma(exponent, LN2_LOW, (x - (sum - 1)) / sum) + log1p_tail(f);
    return copysign(log_or_special(sum, fma(exponent, LN2, f + low)), x);
}

// For a huge argument this and `acosh` are log(2 x).
BUILTIN T asinh(T x) {
    T a = fabs(x), growth = a + a * a / (1 + sqrt(fma(a, a, ONE)));
    bool huge = a > 1 / EPSILON;
    return copysign(log1p(pick(huge, a, growth)) + pick(huge, LN2, ZERO), x);
}

BUILTIN T acosh(T x) {
    T t = x - 1, growth = t + sqrt(fma(t, t, 2 * t));
    bool huge = x > 1 / EPSILON;
    return pick(x < 1, NOT_A_NUMBER, log1p(pick(huge, t, growth)) + pick(huge, LN2, ZERO));
}

BUILTIN T atanh(T x) {
    T a = fabs(x);
    return copysign(HALF * log1p(2 * a / (1 - a)), x);
}
