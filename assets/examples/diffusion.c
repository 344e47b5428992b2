/* Heat spreads along a ring. One pragma lets the program restart where it was.
 *
 *     clferry cc -O2 diffusion.c -o diffusion -lOpenCL
 *     clferry run --name ring --every 10s -- ./diffusion 1000
 *     clferry restart ring --device cpu        # after a stop, or a kill -9
 *
 * It builds with plain cc too, and runs without clferry. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 1 << 16, STEPS_PER_ROUND = 101 };

static const char *SOURCE =
    "kernel void diffuse(global const float *now, global float *next) {\n"
    "    size_t i = get_global_id(0), n = get_global_size(0);\n"
    "    next[i] = 0.25f * (now[(i + n - 1) % n] + now[(i + 1) % n]) + 0.5f * now[i];\n"
    "}\n";

struct ring {
    cl_command_queue queue;
    cl_kernel diffuse;
    cl_mem now, next;
};

static void check(cl_int error, const char *what) {
    if (error == CL_SUCCESS) return;
    fprintf(stderr, "%s failed with error %d\n", what, error);
    exit(1);
}

/* A restart runs this again. */
static struct ring set_up(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int error;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error, "making a context");
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &error);
    check(error, "making a program");
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "building");

    static float start[CELLS] = {1000};
    struct ring ring;
    ring.queue = clCreateCommandQueue(context, device, 0, &error);
    check(error, "making a queue");
    ring.diffuse = clCreateKernel(program, "diffuse", &error);
    check(error, "making a kernel");
    ring.now = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof start, start, &error);
    check(error, "making a buffer");
    ring.next = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof start, NULL, &error);
    check(error, "making a buffer");
    return ring;
}

/* Gives the heat that is left in the first cell. */
static float run_round(struct ring *ring) {
    size_t cells = CELLS;
    for (int step = 0; step < STEPS_PER_ROUND; step++) {
#pragma clferry checkpoint
        check(clSetKernelArg(ring->diffuse, 0, sizeof(cl_mem), &ring->now), "setting an argument");
        check(clSetKernelArg(ring->diffuse, 1, sizeof(cl_mem), &ring->next), "setting an argument");
        check(clEnqueueNDRangeKernel(ring->queue, ring->diffuse, 1, NULL, &cells, NULL, 0, NULL, NULL), "launching");
        cl_mem written = ring->next;
        ring->next = ring->now;
        ring->now = written;
    }
    float peak;
    check(clEnqueueReadBuffer(ring->queue, ring->now, CL_TRUE, 0, sizeof peak, &peak, 0, NULL, NULL), "reading");
    return peak;
}

int main(int argc, char **argv) {
    int rounds = argc > 1 ? atoi(argv[1]) : 1000;
    float *peaks = rounds > 0 ? malloc(rounds * sizeof *peaks) : NULL;
    if (!peaks) {
        fprintf(stderr, "usage: %s [ROUNDS]\n", argv[0]);
        return 2;
    }
    struct ring ring = set_up();

    /* The set-up ends here. The mark keeps round, step, ring and the block behind peaks. */
    for (int round = 0; round < rounds; round++) {
        peaks[round] = run_round(&ring);
        fprintf(stderr, "round %d: peak %.4f\n", round, peaks[round]);
    }

    double sum = 0;
    for (int round = 0; round < rounds; round++) sum += peaks[round];
    printf("mean peak %.6f\n", sum / rounds);
    free(peaks);
    return 0;
}
