// Gray-Scott reaction and diffusion on a torus. The rates drift across the field, so that spots, worms
// and mazes grow side by side. Concentrations are in 65536ths: with integers alone, every device gives
// the same bits.

#define FULL 65535u

uint mix32(uint x) {
    x ^= x >> 16; x *= 0x7feb352du; x ^= x >> 15; x *= 0x846ca68bu;
    return x ^ (x >> 16);
}

uint times(uint a, uint b) { return (a * b + 0x8000u) >> 16; }

// Food everywhere, and a drop of growth in one tile out of 32.
kernel void sow(global uint *food, global uint *growth, uint n, uint seed) {
    uint x = get_global_id(0), y = get_global_id(1);
    bool drop = mix32(y / 8 * n + x / 8 + seed * 0x9e3779b9u) % 32 == 0;
    food[y * n + x] = drop ? FULL / 2 : FULL;
    growth[y * n + x] = drop ? FULL / 4 : 0;
}

// Each cell trades `rate` 256ths of its content with each of its four neighbours.
kernel void diffuse(global const uint *now, global uint *next, uint n, uint rate) {
    uint x = get_global_id(0), y = get_global_id(1);
    uint left = (x ? x : n) - 1, right = x + 1 < n ? x + 1 : 0;
    uint up = (y ? y : n) - 1, down = y + 1 < n ? y + 1 : 0;
    uint around = now[y * n + left] + now[y * n + right] + now[up * n + x] + now[down * n + x];
    next[y * n + x] = (now[y * n + x] * (256 - 4 * rate) + around * rate + 128) >> 8;
}

kernel void react(global uint *food, global uint *growth, uint n) {
    uint x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    uint feed = 1900 + 900 * y / n, decay = feed + 3800 + 380 * x / n;
    uint u = food[i], v = growth[i], eaten = times(u, times(v, v));
    food[i] = u - eaten + times(feed, FULL - u);
    growth[i] = min(v + eaten - times(decay, v), FULL);
}
