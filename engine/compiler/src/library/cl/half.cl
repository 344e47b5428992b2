// Between T and the bits of a half.

HELPER T from_half(T to, ushort bits) {
    uint size = bits & 0x7fff, rebias = pick(size < 0x7c00, 127u - 15, 255u - 31);
    float magnitude = pick(size < 0x400, (int)size * 0x1p-24f, as_float((size << 13) + (rebias << 23)));
    return as_float(as_uint(magnitude) | (uint)(bits & 0x8000) << 16);
}

// The exponent that x has as a half.
HELPER int half_exponent(T x) { return clamp((int)(BITS(fabs(x)) >> FRACTION_BITS) - BIAS, -14, 15); }

// x in units of a half's last place. Every number from 65535 on rounds as that one does.
HELPER T half_units(T x) { return copysign(at_most(fabs(x), (T)65535), x) * TWO_TO(10 - half_exponent(x)); }

// The leading 1 of `units`, and any carry from rounding them, add to the exponent.
HELPER ushort half_bits(T x, T units) {
    int finite = ((half_exponent(x) + 14) << 10) + (int)fabs(pick(isnan(x), ZERO, units));
    return pick(isnan(x), 0x7e00, pick(isinf(x), 0x7c00, finite)) | signbit(x) << 15;
}

HELPER ushort to_half_rte(T x) { return half_bits(x, rint(half_units(x))); }

HELPER ushort to_half_rtz(T x) { return half_bits(x, trunc(half_units(x))); }

HELPER ushort to_half_rtp(T x) { return half_bits(x, ceil(half_units(x))); }

HELPER ushort to_half_rtn(T x) { return half_bits(x, floor(half_units(x))); }
