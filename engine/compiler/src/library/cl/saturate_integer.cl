// From an integer T to an integer TO. Here as in every conversion, `to` only chooses the overload.

HELPER TO saturate(TO to, T x) {
    if ((long)LEAST(TO) > (long)LEAST(T)) x = pick(x < (T)LEAST(TO), (T)LEAST(TO), x);
    if ((ulong)GREATEST(TO) < (ulong)GREATEST(T)) x = pick(x > (T)GREATEST(TO), (T)GREATEST(TO), x);
    return x;
}
