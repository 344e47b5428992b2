/* OpenCL objects of the set-up and of the loop, and a second loop with a set-up of its own. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "legs.h"

#define CHECK(call) ((call) == CL_SUCCESS ? (void)0 : (fprintf(stderr, "line %d failed\n", __LINE__), exit(3)))

enum { N = 64 };

static const char *SOURCE = "kernel void stir(global const uint *a, global uint *b, uint k) {"
                            "    uint i = get_global_id(0); b[i] = a[(i + 1) % 64] * 3 + k; }";
static cl_context context;
static cl_command_queue queue;

static cl_mem new_buffer(cl_mem_flags flags, void *host) {
    cl_mem buffer = clCreateBuffer(context, flags, N * sizeof(cl_uint), host, NULL);
    CHECK(!buffer);
    return buffer;
}

static cl_event stir(cl_kernel kernel, cl_mem from, cl_mem to) {
    size_t n = N;
    cl_event event;
    CHECK(clSetKernelArg(kernel, 0, sizeof from, &from));
    CHECK(clSetKernelArg(kernel, 1, sizeof to, &to));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &n, NULL, 0, NULL, &event));
    return event;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_uint *host = malloc(N * sizeof *host);
    for (cl_uint i = 0; i < N; i++) host[i] = i;
    cl_mem now = new_buffer(CL_MEM_COPY_HOST_PTR, host), staging = new_buffer(CL_MEM_ALLOC_HOST_PTR, NULL);
    cl_uint *pinned = clEnqueueMapBuffer(queue, staging, CL_TRUE, CL_MAP_WRITE, 0, N * 4, 0, NULL, NULL, NULL);
    pinned[0] = 0;
    cl_kernel kernel = NULL;
    OPEN_TRACE();

    for (cl_uint step = 0; step < 4; step++) {
        if (!kernel) kernel = clCreateKernel(program, "stir", NULL);
        CHECK(clSetKernelArg(kernel, 2, sizeof step, &step));
        cl_mem next = new_buffer(0, NULL);
        cl_event mixed = stir(kernel, now, next), read;
        CHECK(clEnqueueReadBuffer(queue, next, CL_FALSE, 0, N * 4, host, 1, &mixed, &read));
#pragma clferry checkpoint
        CHECK(clWaitForEvents(1, &read) || clReleaseEvent(read) || clReleaseEvent(mixed));
        CHECK(clReleaseEvent(stir(kernel, next, now)));
        CHECK(clReleaseMemObject(now));
        now = next;
        pinned[0] += host[5];
        STEP("first %u %u %u", step, host[0], pinned[0]);
    }

    cl_mem shared = new_buffer(CL_MEM_USE_HOST_PTR, host);
    for (cl_uint step = 0; step < 4; step++) {
#pragma clferry checkpoint
        CHECK(clReleaseEvent(stir(kernel, shared, now)) || clReleaseEvent(stir(kernel, now, shared)));
        CHECK(host != clEnqueueMapBuffer(queue, shared, CL_TRUE, CL_MAP_READ, 0, N * 4, 0, NULL, NULL, NULL));
        cl_uint seen = host[7];
        CHECK(clEnqueueUnmapMemObject(queue, shared, host, 0, NULL, NULL));
        STEP("second %u %u %u", step, seen, pinned[0]);
    }
    CHECK(clEnqueueUnmapMemObject(queue, staging, pinned, 0, NULL, NULL) || clFinish(queue));
    CHECK(clReleaseMemObject(now) || clReleaseMemObject(shared) || clReleaseKernel(kernel));
    return 0;
}
