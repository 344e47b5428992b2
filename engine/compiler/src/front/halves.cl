// Goes before a program that names halves.

// Older releases declare the loads and stores of halves only for a device that can also compute with them.
#if __clang_major__ < 17
#define __CLFERRY_LOAD(name, n, space) float##n __attribute__((overloadable)) name##n(size_t, const space half *);
#define __CLFERRY_STORE(name, type, space) \
    void __attribute__((overloadable)) name(type, size_t, space half *); \
    void __attribute__((overloadable)) name##_rte(type, size_t, space half *); \
    void __attribute__((overloadable)) name##_rtz(type, size_t, space half *); \
    void __attribute__((overloadable)) name##_rtp(type, size_t, space half *); \
    void __attribute__((overloadable)) name##_rtn(type, size_t, space half *);
#ifdef cl_khr_fp64
#define __CLFERRY_STORE_DOUBLE __CLFERRY_STORE
#else
#define __CLFERRY_STORE_DOUBLE(name, type, space)
#endif
#define __CLFERRY_IN(a, n, space) \
    __CLFERRY_LOAD(vload##a##_half, n, space) \
    __CLFERRY_STORE(vstore##a##_half##n, float##n, space) \
    __CLFERRY_STORE_DOUBLE(vstore##a##_half##n, double##n, space)
#define __CLFERRY_HALVES(n) \
    __CLFERRY_IN(, n, __global) __CLFERRY_IN(, n, __local) __CLFERRY_IN(, n, __private) \
    __CLFERRY_IN(a, n, __global) __CLFERRY_IN(a, n, __local) __CLFERRY_IN(a, n, __private) \
    __CLFERRY_LOAD(vload_half, n, __constant) __CLFERRY_LOAD(vloada_half, n, __constant)
__CLFERRY_HALVES() __CLFERRY_HALVES(2) __CLFERRY_HALVES(3) __CLFERRY_HALVES(4) __CLFERRY_HALVES(8) __CLFERRY_HALVES(16)
#endif
