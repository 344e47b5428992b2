// An ordinary OpenCL program that prints the median time of one kind of step, in seconds. See programs.py.
// Usage: programs launch|sgemm|nbody|write|read SIZE REPEATS
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TRY(call) do { cl_int code = (call); if (code) { fprintf(stderr, "line %d: error %d\n", __LINE__, code); exit(1); } } while (0)

static const char *SOURCE =
    "kernel void launch(global float *a, global float *b, int n) { if (n < 0) a[0] = b[0]; }\n"
    "kernel void sgemm(global const float *a, global float *c, int n) {\n"
    "    local float left[16][16], right[16][16];\n"
    "    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);\n"
    "    float sum = 0;\n"
    "    for (int k = 0; k < n; k += 16) {\n"
    "        left[y][x] = a[row * n + k + x], right[y][x] = a[(k + y) * n + column];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        for (int i = 0; i < 16; i++) sum += left[y][i] * right[i][x];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "    c[row * n + column] = sum;\n"
    "}\n"
    "kernel void nbody(global const float4 *at, global float4 *pull, int n) {\n"
    "    float4 own = at[get_global_id(0)], sum = 0;\n"
    "    for (int i = 0; i < n; i++) {\n"
    "        float4 to = at[i] - own;\n"
    "        float near = rsqrt(to.x * to.x + to.y * to.y + to.z * to.z + 0.01f);\n"
    "        sum += to * (near * near * near);\n"
    "    }\n"
    "    pull[get_global_id(0)] = sum;\n"
    "}\n";

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    const char *step = argv[1];
    int n = atoi(argv[2]), repeats = atoi(argv[3]);
    int is_sgemm = !strcmp(step, "sgemm"), is_write = !strcmp(step, "write"), is_read = !strcmp(step, "read");
    size_t bytes = is_write || is_read ? (size_t)n : is_sgemm ? 4ul * n * n : 16ul * n;

    cl_platform_id platform;
    cl_device_id device;
    cl_int error;
    char name[200];
    TRY(clGetPlatformIDs(1, &platform, NULL));
    TRY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    TRY(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    float *host = malloc(bytes);
    for (size_t i = 0; i < bytes / 4; i++) host[i] = i % 1009 * 1e-3f;
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, host, &error);
    cl_mem out = clCreateBuffer(context, 0, bytes, NULL, &error);
    TRY(error);
    cl_kernel kernel = NULL;
    if (!is_write && !is_read) {
        cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &error);
        TRY(clBuildProgram(program, 0, NULL, "", NULL, NULL));
        kernel = clCreateKernel(program, step, &error);
        TRY(clSetKernelArg(kernel, 0, sizeof in, &in) | clSetKernelArg(kernel, 1, sizeof out, &out));
        TRY(clSetKernelArg(kernel, 2, sizeof n, &n));
    }

    size_t global[] = {n, n}, local[] = {is_sgemm ? 16 : 256, 16};
    double *times = malloc(repeats * sizeof *times);
    for (int i = -1; i < repeats; i++) {
        double began = now();
        if (is_write) TRY(clEnqueueWriteBuffer(queue, in, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
        if (is_read) TRY(clEnqueueReadBuffer(queue, in, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
        if (kernel) TRY(clEnqueueNDRangeKernel(queue, kernel, 1 + is_sgemm, NULL, global, local, 0, NULL, NULL));
        TRY(clFinish(queue));
        if (i >= 0) times[i] = now() - began;
    }
    qsort(times, repeats, sizeof *times, ascending);
    printf("%.9f %s\n", times[repeats / 2], name);
    return 0;
}
