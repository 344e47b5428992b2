// Usage: steps TURNS GATE ROUNDS
// Each turn writes, launches and reads on every device, and checks the result. Turn GATE launches ROUNDS rounds, and
// then waits for the file `open`. CHANGE in the environment names what this run does differently in turn 1.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define N 512
#define TRY(call) do { cl_int code = (call); if (code) { fprintf(stderr, "line %d: error %d\n", __LINE__, code); exit(9); } } while (0)

typedef struct { cl_char flag; cl_uint add; } Step;

// The kernel is called like a built-in, which makes PoCL rename it.
static const char *SOURCE =
    "constant int differs_in_each_run = %d;\n"
    "typedef struct { char flag; uint add; } Step;\n"
    "kernel void mix(global uint *state, global const uint *in, Step step, uint rounds) {\n"
    "    uint x = state[get_global_id(0)] ^ in[get_global_id(0)];\n"
    "#ifdef ANOTHER_COMPILER\n"
    "    x = rotate(rotate(x, rounds), -rounds);\n"
    "#endif\n"
    "    for (uint i = 0; i < rounds; i++) x = x * %du + step.add;\n"
    "    state[get_global_id(0)] = x;\n"
    "}\n";

static cl_uint after(cl_uint x, cl_uint add, cl_uint rounds) {
    for (cl_uint factor = 1664525; rounds; rounds /= 2, add += add * factor, factor *= factor)
        if (rounds % 2) x = x * factor + add;
    return x;
}

static int changes(const char *what) { return getenv("CHANGE") && !strcmp(getenv("CHANGE"), what); }

static volatile sig_atomic_t is_warned;

static void warn(int signal) { is_warned = signal; }

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int turns = atoi(argv[1]), gate = atoi(argv[2]);
    cl_platform_id platform;
    cl_device_id devices[4];
    cl_uint count;
    cl_int error;
    TRY(clGetPlatformIDs(1, &platform, NULL));
    TRY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 4, devices, &count));
    cl_context context = clCreateContext(NULL, count, devices, NULL, NULL, &error);
    char text[1000];
    const char *source = text;
    snprintf(text, sizeof text, SOURCE, getenv("FRESH") ? getpid() : 0, 1664525 + 4 * changes("code"));
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    TRY(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "mix", &error);

    static cl_uint in[N], expected[4][N], out[4][N];
    cl_command_queue queues[4];
    cl_mem states[4];
    for (cl_uint d = 0; d < count; d++) {
        queues[d] = clCreateCommandQueue(context, devices[d], CL_QUEUE_PROFILING_ENABLE, &error);
        states[d] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof in, expected[d], &error);
        TRY(error);
    }
    if (changes("child") && !fork()) {
        close(1), close(2), alarm(300);
        while (access("open", F_OK)) usleep(5000);
        return 0;
    }
    if (changes("handler")) signal(SIGTERM, warn);
    cl_uint sum = 0;
    for (int turn = 0; turn < turns; turn++) {
        if (turn == 1 && changes("fewer")) return 0;
        cl_uint rounds = turn == gate ? strtoul(argv[3], NULL, 10) : 3;
        for (int i = 0; i < N; i++) in[i] = sum + i + (turn == 1 && changes("data"));
        cl_mem input = clCreateBuffer(context, 0, sizeof in + (turn == 1 && changes("size")), NULL, &error);
        TRY(error);
        cl_event written, launched;
        TRY(clEnqueueWriteBuffer(queues[0], input, CL_FALSE, 0, sizeof in, in, 0, NULL, &written));
        for (cl_uint d = 0; d < count; d++) {
            Step step;
            memset(&step, getpid(), sizeof step);
            step.flag = 1, step.add = 1 + d + (turn == 1 && changes("argument"));
            TRY(clSetKernelArg(kernel, 0, sizeof(cl_mem), &states[d]) | clSetKernelArg(kernel, 1, sizeof input, &input));
            TRY(clSetKernelArg(kernel, 2, sizeof step, &step) | clSetKernelArg(kernel, 3, sizeof rounds, &rounds));
            size_t global = N, local = 64;
            TRY(clEnqueueNDRangeKernel(queues[d], kernel, 1, NULL, &global, &local, 1, &written, d ? NULL : &launched));
            TRY(clEnqueueReadBuffer(queues[d], states[d], CL_FALSE, 0, sizeof in, out[d], 0, NULL, NULL));
            for (int i = 0; i < N; i++) expected[d][i] = after(expected[d][i] ^ in[i], step.add, rounds);
        }
        TRY(clReleaseMemObject(input));
        for (cl_uint d = 0; d < count; d++) {
            TRY(clFinish(queues[d]));
            if (memcmp(out[d], expected[d], sizeof in)) return puts("wrong answer"), 1;
            sum += out[d][turn % N];
        }
        cl_ulong ended;
        TRY(clGetEventProfilingInfo(launched, CL_PROFILING_COMMAND_END, sizeof ended, &ended, NULL));
        if (turn == 0) fprintf(stderr, "first launch ended at %lu\n", ended);
        TRY(clReleaseEvent(written) | clReleaseEvent(launched));
        if (turn == gate) {
            fprintf(stderr, "process %d is at the gate\n", getpid());
            while (access("open", F_OK) && !is_warned) usleep(5000);
            if (is_warned) return clEnqueueFillBuffer(queues[0], states[0], "", 1, 0, 1, 0, NULL, NULL) | clFinish(queues[0]);
        }
    }
    printf("right on %u devices\n", count);
    return 0;
}
