// Sines, cosines, tangents and their inverses.

// Up to here, three terms of pi leave enough digits in a reduced angle. Larger angles go to the host.
#define LARGEST_ANGLE BY_PRECISION(0x1p17f, 0x1p40)

// The sine of r plus some quarter turns, for |r| up to an eighth of a turn.
HELPER T turned_sin(T r, U quarters) {
    T square = r * r;
    T sine = fma(r * square, sin_polynomial(square), r);
    T cosine = fma(fma(cos_polynomial(square), square, -HALF), square, ONE);
    return times_sign(pick(quarters & 1, cosine, sine), FROM_BITS(quarters << (WIDTH - 2)));
}

// What is left of an angle after whole quarter turns. Only the low bits of their number are right.
HELPER T reduce_angle(T angle, U *quarters) {
    T sum = fma(angle, (T)M_2_PI, ROUNDER), n = sum - ROUNDER;
    *quarters = BITS(sum);
    return fma(n, -PI_LOWEST / 2, fma(n, -PI_LOW / 2, fma(n, -PI / 2, angle)));
}

BUILTIN T sin(T x) {
    U quarters;
    T r = reduce_angle(fabs(x), &quarters), result = times_sign(turned_sin(r, quarters), x);
    if (fabs(x) > LARGEST_ANGLE) result = __clferry_sin(x);
    return result;
}

BUILTIN T cos(T x) {
    U quarters;
    T r = reduce_angle(fabs(x), &quarters), result = turned_sin(r, quarters + 1);
    if (fabs(x) > LARGEST_ANGLE) result = __clferry_cos(x);
    return result;
}

BUILTIN T sincos(T x, T *cosine) {
    U quarters;
    T r = reduce_angle(fabs(x), &quarters), sine = times_sign(turned_sin(r, quarters), x);
    *cosine = turned_sin(r, quarters + 1);
    if (fabs(x) > LARGEST_ANGLE) {
        sine = __clferry_sin(x);
        *cosine = __clferry_cos(x);
    }
    return sine;
}

BUILTIN T tan(T x) {
    U quarters;
    T r = reduce_angle(fabs(x), &quarters);
    T result = times_sign(turned_sin(r, quarters) / turned_sin(r, quarters + 1), x);
    if (fabs(x) > LARGEST_ANGLE) result = __clferry_tan(x);
    return result;
}

// The sine of |x| half turns plus some quarter turns. Adding zero makes every zero positive.
HELPER T turned_sinpi(T x, U quarters) {
    T a = fabs(x), within_turn = fma(floor(a * HALF), (T)-2, a), sum = fma(within_turn, (T)2, ROUNDER);
    return turned_sin(fma(sum - ROUNDER, -HALF, within_turn) * PI, BITS(sum) + quarters) + 0;
}

BUILTIN T sinpi(T x) { return times_sign(turned_sinpi(x, (U)0), x); }

BUILTIN T cospi(T x) { return turned_sinpi(x, (U)1); }

BUILTIN T tanpi(T x) { return sinpi(x) / cospi(x); }

// asin(|x|) up to a half, and beyond that acos(|x|) / 2.
HELPER T small_asin(T x) {
    T a = fabs(x), square = pick(a > HALF, fma(a, -HALF, HALF), a * a), s = pick(a > HALF, sqrt(square), a);
    return fma(s * square, asin_polynomial(square), s);
}

BUILTIN T asin(T x) {
    T angle = small_asin(x);
    return copysign(pick(fabs(x) > HALF, fma(angle, (T)-2, PI / 2), angle), x);
}

BUILTIN T acos(T x) {
    T angle = copysign(small_asin(x), x);
    return pick(fabs(x) > HALF, fma(angle, (T)2, pick(x < 0, PI, ZERO)), PI / 2 - angle);
}

BUILTIN T asinpi(T x) { return asin(x) / PI; }

BUILTIN T acospi(T x) { return acos(x) / PI; }

// The direction of the point (x, y), in units of which a half turn has `half_turn`.
HELPER T direction(T y, T x, T half_turn) {
    T across = fabs(x), up = fabs(y);
    bool steep = up > across;
    T slope = pick(steep, across, up) / pick(steep, up, across), square = slope * slope;
    T angle = fma(slope * square, atan_polynomial(square), slope) * (half_turn / PI);
    angle = pick(up == across, pick(up == 0, ZERO, half_turn / 4), angle);
    // What rounding took from the half turn.
    T low = pick(half_turn == PI, PI_LOW, ZERO);
    angle = pick(steep, half_turn / 2 - (angle - low / 2), angle);
    return copysign(pick(signbit(x), half_turn - angle, angle), y);
}

BUILTIN T atan(T x) { return direction(x, ONE, PI); }

BUILTIN T atan2(T y, T x) { return direction(y, x, PI); }

BUILTIN T atanpi(T x) { return direction(x, ONE, ONE); }

BUILTIN T atan2pi(T y, T x) { return direction(y, x, ONE); }
