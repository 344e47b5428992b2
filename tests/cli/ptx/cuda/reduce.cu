#include "fill.cuh"
template __global__ void fill(unsigned *, unsigned);

__global__ void reduce(const unsigned *in, unsigned *sums) {
    extern __shared__ unsigned part[];
    unsigned lid = threadIdx.x;
    part[lid] = in[blockIdx.x * blockDim.x + lid];
    for (unsigned step = blockDim.x / 2; step > 0; step /= 2) {
        __syncthreads();
        if (lid < step) part[lid] += part[lid + step];
    }
    if (lid == 0) sums[blockIdx.x] = part[0];
}
