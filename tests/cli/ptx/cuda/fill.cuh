// The inputs of the bundled workloads. Not inlined, so that the PTX has a device function.
static __device__ __noinline__ unsigned mix32(unsigned x) {
    x ^= x >> 16; x *= 0x7feb352du; x ^= x >> 15; x *= 0x846ca68bu;
    return x ^ (x >> 16);
}

__device__ inline void set(unsigned &out, unsigned bits) { out = bits; }
__device__ inline void set(float &out, unsigned bits) { out = (bits >> 8) * 0x1p-24f; }

template <typename T> __global__ void fill(T *out, unsigned seed) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    set(out[i], mix32(i + seed * 0x9e3779b9u));
}
