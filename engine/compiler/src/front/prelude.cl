// Goes before every program.

// clang's own has the same bits, but cannot initialise a constant.
#undef NAN
#define NAN __builtin_nanf("0x3fffff")

// Calls of these are operations of the IR. For other compilers, regenerated source defines those that it calls.
#define __CLFERRY__ 1
void __clferry_mark(void);
uint __clferry_peek(volatile __global uint *);
uint __clferry_claim(volatile __global uint *, uint);
uint __clferry_claim_local(volatile __local uint *, uint);

#line 1
