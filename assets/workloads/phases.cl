#define SAMPLES 1024

uint mix32(uint x) {
    x ^= x >> 16; x *= 0x7feb352du; x ^= x >> 15; x *= 0x846ca68bu;
    return x ^ (x >> 16);
}

// The serial phase. Each hop needs the one before, so only the speed of one core counts.
kernel void walk(global const uint *samples, global uint *key, uint hops) {
    uint x = key[0];
    for (uint hop = 0; hop < hops; hop++) x = mix32(x + hop + samples[x % SAMPLES]);
    key[0] = x;
}

// The parallel phase. The field is large, but the next walk needs only a few samples of it.
kernel void stir(global uint *field, global uint *samples, global const uint *key, uint rounds) {
    uint i = get_global_id(0), x = field[i] + i + key[0];
    for (uint r = 0; r < rounds; r++) x = mix32(x + r);
    field[i] = x;
    if (i < SAMPLES) samples[i] = x;
}
