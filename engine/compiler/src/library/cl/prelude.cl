// What every part of the library may use. A generic part is compiled once for each type that `T` stands for.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

// A program may call a BUILTIN, but not a HELPER. A PRIMITIVE has no body, and becomes one instruction.
#define BUILTIN static __attribute__((overloadable))
#define HELPER BUILTIN
#define PRIMITIVE __attribute__((overloadable))

#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

// `pick(c, a, b)` is `c ? a : b` without a branch. For the same reason conditions are joined by `&` and `|`.
#define pick(c, a, b) __clferry_pick((c) != 0, a, b)

#define SCALAR(t, signed_t, unsigned_t) \
    typedef signed_t signed_##t;        \
    typedef unsigned_t unsigned_##t;    \
    PRIMITIVE t __clferry_pick(int, t, t);

SCALAR(char, char, uchar)
SCALAR(uchar, char, uchar)
SCALAR(short, short, ushort)
SCALAR(ushort, short, ushort)
SCALAR(int, int, uint)
SCALAR(uint, int, uint)
SCALAR(long, long, ulong)
SCALAR(ulong, long, ulong)
SCALAR(float, int, uint)
SCALAR(double, long, ulong)

// The integers of T's size.
#define S JOIN(signed_, T)
#define U JOIN(unsigned_, T)
#define WIDTH ((int)sizeof(T) * 8)

// The range of an integer type.
#define IS_SIGNED(t) ((t)-1 < 0)
#define GREATEST(t) ((t)((JOIN(unsigned_, t))-1 >> IS_SIGNED(t)))
#define LEAST(t) ((t)~GREATEST(t))

// The form of a floating-point T.
#define BY_PRECISION(of_float, of_double) __builtin_choose_expr(sizeof(T) == 4, of_float, of_double)
#define FRACTION_BITS BY_PRECISION(23, 52)
#define BIAS BY_PRECISION(127, 1023)
#define LEAST_NORMAL BY_PRECISION(0x1p-126f, 0x1p-1022)
#define EPSILON BY_PRECISION(0x1p-23f, 0x1p-52)
#define SIGN_BIT ((U)1 << (WIDTH - 1))
#define INF ((T)INFINITY)
#define NOT_A_NUMBER ((T)NAN)
#define ZERO ((T)0)
#define HALF ((T)0.5)
#define ONE ((T)1)
#define BITS(x) __builtin_astype((T)(x), U)
#define FROM_BITS(bits) __builtin_astype((U)(bits), T)
#define TWO_TO(n) FROM_BITS((U)((n) + BIAS) << FRACTION_BITS)

// Adding this rounds a small number to an integer, and leaves that in the low bits of the sum.
#define ROUNDER BY_PRECISION(0x1.8p23f, 0x1.8p52)
#define ROUNDED(sum) ((int)(BITS(sum) - BITS(ROUNDER)))

// A constant as the nearest T, and what that leaves of it.
#define LN2 ((T)M_LN2)
#define LN2_LOW BY_PRECISION(-0x1.05c61p-29f, 0x1.abc9e3b39803fp-56)
#define LOG10E ((T)M_LOG10E)
#define LOG10E_LOW BY_PRECISION(-0x1.5b235ep-27f, 0x1.95355baaafad3p-57)
#define LOG10_2 ((T)0x1.34413509f79ffp-2)
#define LOG10_2_LOW BY_PRECISION(-0x1.ec10cp-27f, -0x1.9dc1da994fd21p-59)
#define TWO_THIRDS ((T)(2.0 / 3))
#define TWO_THIRDS_LOW BY_PRECISION(-0x1.555556p-26f, 0x1.5555555555555p-55)
#define PI ((T)M_PI)
#define PI_LOW BY_PRECISION(-0x1.777a5cp-24f, 0x1.1a62633145c07p-53)
#define PI_LOWEST BY_PRECISION(-0x1.ee59dap-49f, -0x1.f1976b7ed8fbcp-109)
