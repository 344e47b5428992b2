// The gamma function and its logarithm.

BUILTIN T tgamma(T x) { return __clferry_tgamma(x); }

BUILTIN T lgamma(T x) { return __clferry_lgamma(x); }

// Below zero, gamma changes its sign at every integer. The poles have none.
BUILTIN T lgamma_r(T x, int *sign_of_gamma) {
    T whole = floor(x);
    bool odd = floor(whole * HALF) != whole * HALF;
    *sign_of_gamma = pick(x > 0, 1, pick(whole < x, pick(odd, -1, 1), 0));
    return lgamma(x);
}
