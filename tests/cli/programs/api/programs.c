// Building, compiling and linking, and binaries.
#include "api.h"

#define BUILD(type, program, name) GET(type, clGetProgramBuildInfo, program, devices[0], name)
#define LOG(program) TEXT(clGetProgramBuildInfo, program, devices[0], CL_PROGRAM_BUILD_LOG)
#define KIND(program) BUILD(cl_program_binary_type, program, CL_PROGRAM_BINARY_TYPE)
#define LINK(options, ...) context, 0, NULL, options, COUNT(((cl_program[]){__VA_ARGS__})), ((cl_program[]){__VA_ARGS__}), NULL, NULL

typedef struct { size_t size; unsigned char bytes[1 << 20]; } Binary;
static Binary binary;

static void take_binary(cl_program program) {
    size_t sizes[4];
    unsigned char *places[4] = {binary.bytes};
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL));
    if (CHECK((binary.size = sizes[0]) <= sizeof binary.bytes)) OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof places, places, NULL));
}

// The first device's binary serves all.
static cl_program from_binary(void) {
    const unsigned char *all[] = {binary.bytes, binary.bytes, binary.bytes, binary.bytes};
    cl_int statuses[4] = {1};
    cl_program program = MAKE(clCreateProgramWithBinary, context, device_count, devices, SIZES(binary.size, binary.size, binary.size, binary.size), all, statuses);
    return OK(statuses[0]), program;
}

// Of the kernel `answer`.
static cl_uint answer(cl_program program, cl_command_queue on) {
    cl_kernel kernel = MAKE(clCreateKernel, program, "answer");
    cl_mem out = counting();
    ARG(kernel, 0, out);
    OK(clEnqueueTask(on, kernel, NO_EVENTS)), OK(clReleaseKernel(kernel)), OK(clFinish(on));
    return contents(out)[0];
}

static void on_built(cl_program program, void *status) { *(atomic_int *)status = BUILD(cl_build_status, program, CL_PROGRAM_BUILD_STATUS); }

void builds(void) {
    const char *pieces[] = {"kernel void answer(global uint *out) {ignored", "\n*out = VALUE; }"};
    REFUSED(CL_INVALID_VALUE, clCreateProgramWithSource, context, 0, pieces, NULL);
    REFUSED(CL_INVALID_VALUE, clCreateProgramWithSource, context, 1, (const char *[]){NULL}, NULL);
    cl_program program = MAKE(clCreateProgramWithSource, context, 2, pieces, SIZES(38, 0));
    SAME_TEXT(TEXT(clGetProgramInfo, program, CL_PROGRAM_SOURCE), "kernel void answer(global uint *out) {\n*out = VALUE; }");
    SAME(BUILD(cl_build_status, program, CL_PROGRAM_BUILD_STATUS), CL_BUILD_NONE), SAME(KIND(program), CL_PROGRAM_BINARY_TYPE_NONE);
    REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel, program, "answer");
    SAME(clBuildProgram(program, 1, NULL, NULL, NULL, NULL), CL_INVALID_VALUE);
    SAME(clBuildProgram(program, 0, NULL, NULL, NULL, pieces), CL_INVALID_VALUE);
    SAME(clBuildProgram(program, 0, NULL, "-no-such-option", NULL, NULL), CL_INVALID_BUILD_OPTIONS);

    atomic_int status = 1;
    SAME(clBuildProgram(program, 0, NULL, NULL, on_built, &status), CL_BUILD_PROGRAM_FAILURE);
    SAME(status, CL_BUILD_ERROR), HAS_TEXT(LOG(program), ":2:8: "), HAS_TEXT(LOG(program), "VALUE");
    OK(clBuildProgram(program, 1, devices, "-D VALUE=7 -cl-mad-enable", on_built, &status));
    SAME(status, CL_BUILD_SUCCESS), SAME(KIND(program), CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    SAME_TEXT(TEXT(clGetProgramBuildInfo, program, devices[0], CL_PROGRAM_BUILD_OPTIONS), "-D VALUE=7 -cl-mad-enable");
    SAME(answer(program, queue), 7);
    if (device_count == 1 || !ours) return;

    cl_kernel kernel = MAKE(clCreateKernel, program, "answer");
    ARG(kernel, 0, counting());
    SAME(clEnqueueTask(far_queue, kernel, NO_EVENTS), CL_INVALID_PROGRAM_EXECUTABLE);
    OK(clReleaseKernel(kernel));
    OK(clBuildProgram(program, 1, &devices[device_count - 1], "-DVALUE=8", NULL, NULL));
    SAME(answer(program, queue), 7), SAME(answer(program, far_queue), 8);
}

void links(void) {
    cl_program header = from_source("uint twice(uint x);\n#define START 20\n");
    cl_program caller = from_source("#include \"deep/twice.h\"\nkernel void answer(global uint *out) { *out = twice(START + MORE); }");
    cl_program callee = from_source("uint twice(uint x) { return 2 * x; }");
    const char *name = "deep/twice.h";
    SAME(clCompileProgram(caller, 0, NULL, NULL, 1, NULL, NULL, NULL, NULL), CL_INVALID_VALUE);
    SAME(clCompileProgram(caller, 0, NULL, "-no-such-option", 0, NULL, NULL, NULL, NULL), CL_INVALID_COMPILER_OPTIONS);
    SAME(clCompileProgram(caller, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL), CL_COMPILE_PROGRAM_FAILURE);
    HAS_TEXT(LOG(caller), name);
    OK(clCompileProgram(caller, 0, NULL, "-DMORE=1", 1, &header, &name, NULL, NULL));
    SAME(KIND(caller), CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel, caller, "answer");
    REFUSED(CL_INVALID_OPERATION, clLinkProgram, LINK(NULL, caller, callee));
    OK(clCompileProgram(callee, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    REFUSED(CL_INVALID_LINKER_OPTIONS, clLinkProgram, LINK("-no-such-option", caller, callee));

    cl_int error;
    cl_program broken = clLinkProgram(LINK(NULL, caller), &error);
    SAME(error, CL_LINK_PROGRAM_FAILURE);
    if (ours) HAS_TEXT(LOG(broken), "twice");

    take_binary(MAKE(clLinkProgram, LINK("-create-library", callee)));
    cl_program library = from_binary();
    SAME(KIND(library), CL_PROGRAM_BINARY_TYPE_LIBRARY);
    SAME(clCompileProgram(library, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL), CL_INVALID_OPERATION);
    cl_program linked = MAKE(clLinkProgram, LINK(NULL, caller, library));
    SAME(clBuildProgram(linked, 0, NULL, NULL, NULL, NULL), CL_INVALID_OPERATION);
    SAME(answer(linked, far_queue), 42);
    take_binary(linked);
    OK(clBuildProgram(linked = from_binary(), 0, NULL, NULL, NULL, NULL));
    SAME(answer(linked, queue), 42);
}

void save(void) {
    FILE *file = fopen("binary", "w");
    take_binary(shared_program());
    CHECK(fwrite(binary.bytes, binary.size, 1, file) && !fclose(file));
}

// Needs neither the header nor the options of the first build.
void load(void) {
    FILE *file = fopen("binary", "r");
    if (!CHECK(file)) return;
    binary.size = fread(binary.bytes, 1, sizeof binary.bytes, file), fclose(file);
    cl_program program = from_binary();
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = MAKE(clCreateKernel, program, "affine");
    cl_mem buffer = counting();
    OK(clReleaseProgram(program));
    ARG(kernel, 0, buffer), ARG(kernel, 1, 5), ARG(kernel, 2, 6);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(N), SIZES(64), NO_EVENTS)), OK(clReleaseKernel(kernel));
    WORDS(contents(buffer), 5 * i + 6);

    cl_int status;
    const unsigned char *foreign = (const unsigned char *)"\177ELF of some driver";
    REFUSED(CL_INVALID_VALUE, clCreateProgramWithBinary, context, 1, devices, SIZES(0), &foreign, NULL);
    REFUSED(CL_INVALID_BINARY, clCreateProgramWithBinary, context, 1, devices, SIZES(19), &foreign, &status);
    SAME(status, CL_INVALID_BINARY);
    binary.size /= 2;
    if (ours) SAME(clBuildProgram(from_binary(), 0, NULL, NULL, NULL, NULL), CL_INVALID_BINARY);
}
