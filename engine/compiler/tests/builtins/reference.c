// The maths functions in long double, which has at least 11 more bits than a double.
// Whoever compiles this defines CASES, and OF_TYPE to choose between the limits of float and double.

#define _GNU_SOURCE
#include <float.h>
#include <limits.h>
#include <math.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double is too short to judge a double");

typedef long double real;

static const real pi = 3.14159265358979323846264338327950288L;

static real sine_of_half_turns(real x) {
    real r = remainderl(x, 2);
    if (fabsl(r) > 0.5) r = copysignl(1, r) - r;
    return r == 0 ? copysignl(0, x) : sinl(pi * r);
}

static real cosine_of_half_turns(real x) { return sinl(pi * (0.5 - fabsl(remainderl(x, 2)))); }

static real power_of_positive(real x, real y) {
    int undefined = (y == 0 && (x == 0 || isinf(x))) || (x == 1 && isinf(y));
    return x < 0 || isnan(x) || isnan(y) || undefined ? NAN : powl(fabsl(x), y);
}

static real root(real x, int n) {
    if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;
    real size = powl(fabsl(x), 1.0L / n);
    return n % 2 ? copysignl(size, x) : size;
}

static real fraction(real x) {
    if (x == 0 || isinf(x)) return copysignl(0, x);
    return isnan(x) ? x : fminl(x - floorl(x), 1 - OF_TYPE(EPSILON) / 2);
}

static real neighbour(real x, real y) {
    return OF_TYPE(MANT_DIG) == FLT_MANT_DIG ? nextafterf(x, y) : nextafter(x, y);
}

// The low seven bits of the nearest integer to x / y, with its sign. The system's remquo keeps only three.
static int quotient(real x, real y) {
    real a = fmodl(fabsl(x), 128 * fabsl(y)), b = fabsl(y), whole = (a - remainderl(a, b)) / b;
    return isnan(whole) ? 0 : (int)lrintl(whole) % 128 * (!signbit(x) == !signbit(y) ? 1 : -1);
}

static int sign_of_gamma(real x) {
    int sign;
    lgammal_r(x, &sign);
    return isnan(x) || (x <= 0 && x == floorl(x)) ? 0 : sign;
}

static real exact(int expression, real x, real y, int n) {
    switch (expression) { CASES }
    return NAN;
}

double error_in_ulps(int expression, double got, double x, double y, int n) {
    real wanted = exact(expression, x, y, n), beyond = ldexpl(1, OF_TYPE(MAX_EXP));
    if (isnan(wanted) || isnan(got)) return isnan(wanted) && isnan(got) ? 0 : INFINITY;
    if (wanted == 0 || isinf(wanted)) return got == wanted && !signbit(got) == !signbit(wanted) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(wanted)) return INFINITY;
    // Infinity stands where the number after the greatest would.
    wanted = fminl(fabsl(wanted), beyond);
    int exponent = ilogbl(fminl(fmaxl(wanted, OF_TYPE(MIN)), OF_TYPE(MAX)));
    return ldexpl(fabsl(fminl(fabs(got), beyond) - wanted), OF_TYPE(MANT_DIG) - 1 - exponent);
}
