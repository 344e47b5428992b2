// Exponentials, and the hyperbolic functions that are made of them.

// Beyond these the result is zero or infinite, and within them `scale` has room.
#define LEAST_EXPONENT ((T)(-2 * BIAS))
#define GREATEST_EXPONENT ((T)(BIAS + 3))

// e^r 2^n for |r| up to ln(2) / 2.
HELPER T scaled_exp(T r, int n) { return scale(fma(fma(expm1_polynomial(r), r, ONE), r, ONE), n); }

// The r for which x = r + n (step + step_low), with |r| up to half a step.
HELPER T reduce_by(T x, T step, T step_low, int *n) {
    T sum = fma(x, 1 / step, ROUNDER), steps = sum - ROUNDER;
    *n = ROUNDED(sum);
    return fma(steps, -step_low, fma(steps, -step, x));
}

HELPER T reduce_exponent(T x, T step, T step_low, int *n) {
    x = at_most(at_least(x, LEAST_EXPONENT * step), GREATEST_EXPONENT * step);
    return reduce_by(x, step, step_low, n);
}

BUILTIN T exp(T x) {
    int n;
    T r = reduce_exponent(x, LN2, LN2_LOW, &n);
    return scaled_exp(r, n);
}

BUILTIN T exp2(T x) {
    x = at_most(at_least(x, LEAST_EXPONENT), GREATEST_EXPONENT);
    T sum = x + ROUNDER;
    return scaled_exp((x - (sum - ROUNDER)) * LN2, ROUNDED(sum));
}

BUILTIN T exp10(T x) {
    int n;
    T r = reduce_exponent(x, LOG10_2, LOG10_2_LOW, &n);
    return scaled_exp(r * (T)M_LN10, n);
}

// Works at half the size, since 2^n overflows before the result does.
BUILTIN T expm1(T x) {
    int n;
    T r = reduce_by(at_most(at_least(x, (T)-40), (BIAS + (T)1.25) * LN2), LN2, LN2_LOW, &n);
    T half_power = TWO_TO((U)n - 1);
    T result = 2 * fma(half_power, fma(r * r, expm1_polynomial(r), r), half_power - HALF);
    return pick(fabs(x) < EPSILON / 4, x, result);
}

// e^x / 2, which is finite for a little longer than e^x.
HELPER T halved_exp(T x) {
    int n;
    T r = reduce_exponent(x, LN2, LN2_LOW, &n);
    return scaled_exp(r, (uint)n - 1);
}

BUILTIN T cosh(T x) {
    T h = halved_exp(fabs(x));
    return h + (T)0.25 / h;
}

BUILTIN T sinh(T x) {
    T a = fabs(x), h = halved_exp(a), square = a * a;
    return copysign(pick(a < 1, fma(a * square, sinh_polynomial(square), a), h - (T)0.25 / h), x);
}

BUILTIN T tanh(T x) {
    T e = expm1(2 * at_most(fabs(x), (T)20));
    return copysign(e / (e + 2), x);
}
