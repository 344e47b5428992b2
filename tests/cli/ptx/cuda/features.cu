// What CUDA kernels commonly do. Each is launched as one block of 64 threads.

struct View { int *data; int step; float scale; };
struct Pair { int sum; float half; };

__constant__ int weights[4];
__device__ const int primes[5] = {2, 3, 5, 7, 11};

__device__ __noinline__ Pair halve(Pair pair, const int *more) { return {pair.sum + *more, pair.half / 2}; }

namespace shapes {
__global__ void arguments(View view, signed char by, unsigned big, float2 ends, size_t bytes, const char *in) {
    int i = threadIdx.x;
    Pair pair = halve({view.step * by, view.scale}, (const int *)(in + bytes) + i);
    view.data[i] = pair.sum + (int)(pair.half + ends.y - ends.x) + (big >> 31) + weights[i % 4] * primes[i % 5];
}
}

// One pointer that is into global, shared or local memory, or into a constant.
__global__ void kernel(int *out, const int *in, int at) {
    __shared__ int low[32], high[32];
    int i = threadIdx.x, own[8];
    for (int k = 0; k < 8; k++) own[k] = 100 * i + k;
    (i < 32 ? low : high)[i % 32] = -i;
    __syncthreads();
    const int *choices[5] = {in, low, high, own, primes};
    out[i] = choices[in[i] % 5][at];
}

__global__ void dot(float *total, unsigned *counts, const int *in) {
    int i = threadIdx.x;
    atomicAdd(total, 0.5f * in[i]);
    atomicInc(&counts[0], 9);
    atomicDec(&counts[1], 9);
    atomicMax(&counts[2], in[i]);
    counts[3] = __syncthreads_count(in[i] % 4 == 0);
}

// Threads end while others still have barriers before them.
__global__ void leaving(int *out, int n) {
    __shared__ int sums[64];
    int i = threadIdx.x;
    if (i >= n) return;
    sums[i] = i;
    for (int half = n / 2; i < half || half == n / 2; half /= 2) {
        __syncthreads();
        if (i < half) out[i] = sums[i] += sums[i + half];
    }
}

__global__ void maths(float *out, const int *in) {
    float x = in[threadIdx.x] * 0.125f + 0.25f;
    out[threadIdx.x] = sinf(x) + expf(-x) + logf(x) + roundf(x) + (float)sqrt((double)x);
}

template <typename T> __global__ void twice(T *x) { x[threadIdx.x] *= 2; }
template __global__ void twice(int *);
template __global__ void twice(float *);

__global__ void shuffled(int *x) { x[threadIdx.x] = __shfl_down_sync(~0u, x[threadIdx.x], 1); }
__global__ void textured(float *x, cudaTextureObject_t image) { x[0] = tex2D<float>(image, 1, 2); }
