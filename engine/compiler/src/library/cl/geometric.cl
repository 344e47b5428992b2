// The geometric functions of a vector V, whose lanes are of type T.

#define V JOIN(T, LANES)

BUILTIN T fast_length(V v) { return sqrt(dot(v, v)); }

BUILTIN T fast_distance(V a, V b) { return fast_length(a - b); }

BUILTIN V fast_normalize(V v) {
    T square = dot(v, v);
    return v * pick(square == 0, ONE, rsqrt(square));
}

BUILTIN T length(V v) {
    T factor = squarable(largest_lane(v));
    return fast_length(v * factor) * invert_power_of_two(factor);
}

BUILTIN T distance(V a, V b) { return length(a - b); }

// Beside an infinite lane, the finite ones count for nothing.
BUILTIN V normalize(V v) {
    T largest = largest_lane(v);
    return fast_normalize(tame(v, pick(largest == INF, ZERO, squarable(largest))));
}
