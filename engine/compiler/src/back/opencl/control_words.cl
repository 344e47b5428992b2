#ifndef __CLFERRY__
static uint __clferry_peek(volatile global uint *word) {
#ifdef CLFERRY_ATOMIC_PEEK
    return atomic_or(word, 0u);
#else
    return *word;
#endif
}
static uint __clferry_claim(volatile global uint *word, uint value) {
    uint old = atomic_cmpxchg(word, 0u, value);
    return old ? old : value;
}
static uint __clferry_claim_local(volatile local uint *word, uint value) {
    uint old = atomic_cmpxchg(word, 0u, value);
    return old ? old : value;
}
#endif
