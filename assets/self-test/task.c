void count(long *to, long n) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) to[i] = i;
}
