// Usage: api SUBJECT...
// Checks each subject of the OpenCL API in turn, with kernels.cl in the working folder. The status is 1 if a check failed.
#include "api.h"

#define SUBJECTS(X) \
    X(platforms) X(types) X(absent) X(handles) X(buffers) X(parts) X(maps) X(rectangles) X(launches) X(arguments) \
    X(printing) X(events) X(failures) X(callbacks) X(profiling) X(threads) X(sharing) X(flood) X(builds) X(links) \
    X(save) X(load) X(forks) X(suspended) X(marked) X(orphaned) X(wild) X(headless) X(hasty) X(patient) \
    X(leave)
#define DECLARE(name) void name(void);
#define ENTRY(name) {#name, name},
SUBJECTS(DECLARE)
static const struct { const char *name; void (*check)(void); } subjects[] = {SUBJECTS(ENTRY)};

int ours;
cl_platform_id platform;
cl_uint device_count;
cl_device_id devices[4];
cl_context context;
cl_command_queue queue, far_queue;
static atomic_int wrong;

int same(long got, long wanted, const char *what, const char *file, int line) {
    if (got != wanted) fprintf(stderr, "%s:%d: %s is %ld, not %ld\n", file, line, what, got, wanted), wrong++;
    return got == wanted;
}

void has_text(const char *got, const char *wanted, int is_all, const char *file, int line) {
    if (is_all ? strcmp(got, wanted) : !strstr(got, wanted))
        fprintf(stderr, "%s:%d: \"%s\" in place of \"%s\"\n", file, line, got, wanted), wrong++;
}

void gate(void) {
    fprintf(stderr, "process %d is at the gate\n", getpid());
    while (access("open", F_OK)) usleep(5000);
}

cl_program from_source(const char *source) { return MAKE(clCreateProgramWithSource, context, 1, &source, NULL); }

cl_program shared_program(void) {
    static cl_program program;
    if (!program) OK(clBuildProgram(program = from_source("#include \"kernels.cl\"\n"), 0, NULL, "-I . -cl-kernel-arg-info", NULL, NULL));
    return program;
}

cl_kernel kernel_named(const char *name) { return MAKE(clCreateKernel, shared_program(), name); }

cl_mem counting(void) {
    cl_uint words[N];
    for (int i = 0; i < N; i++) words[i] = i;
    return MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, BYTES, words);
}

cl_uint *contents(cl_mem buffer) {
    static _Thread_local cl_uint words[N];
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, words, NO_EVENTS));
    return words;
}

cl_event affine(cl_command_queue on, cl_mem buffer, cl_uint factor, cl_uint addend, cl_event after) {
    cl_kernel kernel = kernel_named("affine");
    cl_event event = NULL;
    ARG(kernel, 0, buffer), ARG(kernel, 1, factor), ARG(kernel, 2, addend);
    OK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, SIZES(N), SIZES(64), !!after, after ? &after : NULL, &event));
    OK(clReleaseKernel(kernel));
    return event;
}

int main(int argc, char **argv) {
    setlinebuf(stdout);
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT(devices), devices, &device_count));
    if (wrong) return 1;
    ours = !strcmp(TEXT(clGetPlatformInfo, platform, CL_PLATFORM_NAME), "clferry");
    context = MAKE(clCreateContext, NULL, device_count, devices, NULL, NULL);
    queue = MAKE(clCreateCommandQueue, context, devices[0], 0);
    far_queue = MAKE(clCreateCommandQueue, context, devices[device_count - 1], 0);
    for (int word = 1; word < argc; word++) {
        size_t index = 0;
        while (index < COUNT(subjects) && strcmp(subjects[index].name, argv[word])) index++;
        if (CHECK(index < COUNT(subjects))) subjects[index].check();
    }
    printf("%d wrong on %u devices of %s\n", wrong, device_count, ours ? "clferry" : "another platform");
    return wrong > 0;
}
