// From a floating-point T to an integer TO, towards zero.

// Where T cannot hold the greatest TO, it rounds up to the first number that is too large.
HELPER TO saturate(TO to, T x) {
    bool too_large = x >= (T)GREATEST(TO);
    T in_range = pick(too_large | (x != x), ZERO, at_least(x, (T)LEAST(TO)));
    return pick(too_large, GREATEST(TO), (TO)in_range);
}
