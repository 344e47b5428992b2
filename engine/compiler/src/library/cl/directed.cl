// From any T to a floating-point TO, rounding in a given direction.

// The sign of the error in the nearest TO. A large integer may round to what T cannot hold.
HELPER int rounding_error(TO nearest, T x) {
    bool is_integer = (T)0.5 == 0;
    bool beyond = is_integer & (nearest >= 2 * (TO)((U)1 << (WIDTH - 1 - IS_SIGNED(T))));
    T back = pick(beyond, (TO)0, nearest);
    return pick(beyond, 1, (back > x) - (back < x));
}

HELPER TO convert_rtp(TO to, T x) {
    TO nearest = x;
    return pick(rounding_error(nearest, x) < 0, nextafter(nearest, (TO)INFINITY), nearest);
}

HELPER TO convert_rtn(TO to, T x) {
    TO nearest = x;
    return pick(rounding_error(nearest, x) > 0, nextafter(nearest, (TO)-INFINITY), nearest);
}

HELPER TO convert_rtz(TO to, T x) { return pick(x < 0, convert_rtp(to, x), convert_rtn(to, x)); }
