// The error function and its complement.

// erfc(a) for an a that is not negative.
HELPER float positive_erfc(float a) {
    // The power of two is kept this much too large until the last product, so that only that one underflows.
    // At the largest a it is then exactly zero.
    int lift = 32;
    a = at_most(a, 10.5f);
    // The square of a is never rounded, and the first part of ln(2) is short enough for an exact product.
    float sum = fma(a * a, -M_LOG2E_F, 0x1.8p23f + 127 + lift), n = sum - (0x1.8p23f + 127 + lift);
    float r = fma(n, (float)(0x1.62e4p-1 - M_LN2), fma(-a, a, n * -0x1.62e4p-1f));
    float gauss = fma(fma(expm1_polynomial(r), r, 1.0f), r, 1.0f) * as_float(as_uint(sum) << 23);
    return gauss * (erfc_numerator(a) * as_float((127 - lift) << 23) / erfc_denominator(a));
}

BUILTIN float erfc(float x) {
    float tail = positive_erfc(fabs(x));
    return pick(x < 0, 2 - tail, tail);
}

BUILTIN float erf(float x) {
    return pick(fabs(x) < 1, x * erf_polynomial(x * x), copysign(1 - positive_erfc(fabs(x)), x));
}

BUILTIN double erfc(double x) { return __clferry_erfc(x); }

BUILTIN double erf(double x) { return __clferry_erf(x); }
