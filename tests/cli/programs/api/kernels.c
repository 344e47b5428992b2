// Kernel objects, their arguments and their launches.
#include "api.h"

#define LAUNCH(kernel, dimensions, offset, global, local) clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, NO_EVENTS)
#define PARAM(type, index, name) GET(type, clGetKernelArgInfo, kernel, index, name)

typedef struct { cl_char tag; cl_long wide; cl_short3 lanes; } Mixed;

void launches(void) {
    cl_kernel kernel = kernel_named("place");
    cl_mem out = counting();
    SAME(LAUNCH(kernel, 1, NULL, SIZES(N), NULL), CL_INVALID_KERNEL_ARGS);
    ARG(kernel, 0, out);
    SAME(LAUNCH(kernel, 0, NULL, SIZES(N), NULL), CL_INVALID_WORK_DIMENSION);
    SAME(LAUNCH(kernel, 4, NULL, SIZES(1, 1, 1, 1), NULL), CL_INVALID_WORK_DIMENSION);
    SAME(LAUNCH(kernel, 1, NULL, SIZES(N), SIZES(7)), CL_INVALID_WORK_GROUP_SIZE);
    SAME(LAUNCH(kernel, 2, NULL, SIZES(512, 512), SIZES(512, 512)), CL_INVALID_WORK_GROUP_SIZE);
    if (ours) {
        SAME(LAUNCH(kernel, 1, NULL, NULL, NULL), CL_INVALID_GLOBAL_WORK_SIZE);
        SAME(LAUNCH(kernel, 1, NULL, SIZES(0), NULL), CL_INVALID_GLOBAL_WORK_SIZE);
        SAME(LAUNCH(kernel, 1, SIZES(-2), SIZES(N), NULL), CL_INVALID_GLOBAL_OFFSET);
        SAME(LAUNCH(kernel, 3, NULL, SIZES(1, 1, 128), SIZES(1, 1, 128)), CL_INVALID_WORK_ITEM_SIZE);
    }
    OK(LAUNCH(kernel, 3, SIZES(5, 6, 7), SIZES(16, 8, 8), SIZES(4, 2, 2)));
    WORDS(contents(out), 5 + i % 16 + ((6 + i / 16 % 8) << 12) + ((7 + i / 128) << 20) + (3 << 28));
    OK(LAUNCH(kernel, 1, SIZES(100), SIZES(N), NULL));
    OK(clEnqueueTask(queue, kernel, NO_EVENTS));
    WORDS(contents(out), (i ? 100 + i : 0) + (1 << 28));
}

static void descriptions(cl_kernel kernel) {
    const struct { const char *name, *type; cl_uint space; cl_ulong qualifiers; } params[] = {
        {"out", "uint*", CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_TYPE_RESTRICT},
        {"in", "uint*", CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_TYPE_CONST},
        {"tile", "uint*", CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_TYPE_VOLATILE},
        {"absent", "float4*", CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_TYPE_CONST},
        {"mixed", "Mixed", CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_TYPE_NONE},
    };
    for (cl_uint i = 0; i < COUNT(params); i++) {
        SAME_TEXT(TEXT(clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_NAME), params[i].name);
        SAME_TEXT(TEXT(clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_TYPE_NAME), params[i].type);
        SAME(PARAM(cl_uint, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER), params[i].space);
        SAME(PARAM(cl_ulong, i, CL_KERNEL_ARG_TYPE_QUALIFIER), params[i].qualifiers);
        SAME(PARAM(cl_uint, i, CL_KERNEL_ARG_ACCESS_QUALIFIER), CL_KERNEL_ARG_ACCESS_NONE);
    }
    SAME(clGetKernelArgInfo(kernel, 5, CL_KERNEL_ARG_NAME, 0, NULL, &(size_t){0}), CL_INVALID_ARG_INDEX);
    SAME(GET(cl_uint, clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS), 5);
    SAME_TEXT(TEXT(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME), "mirror");
    if (ours) SAME_TEXT(TEXT(clGetKernelInfo, kernel, CL_KERNEL_ATTRIBUTES), "reqd_work_group_size(64,1,1)");
    size_t group[3];
    OK(clGetKernelWorkGroupInfo(kernel, devices[0], CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof group, group, NULL));
    CHECK(group[0] == 64 && group[1] == 1 && group[2] == 1);
    CHECK(GET(size_t, clGetKernelWorkGroupInfo, kernel, devices[0], CL_KERNEL_WORK_GROUP_SIZE) >= 64);
    SAME(GET(cl_ulong, clGetKernelWorkGroupInfo, kernel, devices[0], CL_KERNEL_LOCAL_MEM_SIZE), 256);
    SAME(clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_WORK_GROUP_SIZE, 8, group, NULL), device_count > 1 ? CL_INVALID_DEVICE : 0);
}

void arguments(void) {
    cl_kernel kernel = kernel_named("mirror"), all[4];
    cl_mem out = counting(), in = counting();
    Mixed mixed = {1, 20l << 32, {{0, 0, 300}}};
    SAME(clSetKernelArg(kernel, 5, sizeof out, &out), CL_INVALID_ARG_INDEX);
    SAME(clSetKernelArg(kernel, 0, 4, &out), CL_INVALID_ARG_SIZE);
    SAME(clSetKernelArg(kernel, 2, sizeof out, &out), CL_INVALID_ARG_VALUE);
    SAME(clSetKernelArg(kernel, 2, 0, NULL), CL_INVALID_ARG_SIZE);
    SAME(clSetKernelArg(kernel, 4, sizeof mixed, NULL), CL_INVALID_ARG_VALUE);
    if (ours) SAME(clSetKernelArg(kernel, 4, sizeof mixed - 1, &mixed), CL_INVALID_ARG_SIZE);
    ARG(kernel, 0, out), ARG(kernel, 1, in);
    OK(clSetKernelArg(kernel, 2, 256, NULL)), OK(clSetKernelArg(kernel, 3, sizeof in, NULL));
    OK(clSetKernelArg(kernel, 4, sizeof mixed, &mixed));
    mixed.tag = 0;
    descriptions(kernel);

    SAME(LAUNCH(kernel, 1, NULL, SIZES(N), SIZES(32)), CL_INVALID_WORK_GROUP_SIZE);
    OK(LAUNCH(kernel, 1, NULL, SIZES(N), SIZES(64)));
    ARG(kernel, 3, in);
    WORDS(contents(out), (i ^ 63) + 321);
    OK(LAUNCH(kernel, 1, NULL, SIZES(N), SIZES(64)));
    WORDS(contents(out), (i ^ 63) + 1321);
    OK(clSetKernelArg(kernel, 2, 1 << 30, NULL));
    if (ours) SAME(LAUNCH(kernel, 1, NULL, SIZES(N), SIZES(64)), CL_OUT_OF_RESOURCES);

    cl_uint count;
    REFUSED(CL_INVALID_KERNEL_NAME, clCreateKernel, shared_program(), "unknown");
    REFUSED(CL_INVALID_VALUE, clCreateKernel, shared_program(), NULL);
    SAME(clCreateKernelsInProgram(shared_program(), 3, all, NULL), CL_INVALID_VALUE);
    OK(clCreateKernelsInProgram(shared_program(), 4, all, &count));
    SAME(count, 4), SAME(GET(size_t, clGetProgramInfo, shared_program(), CL_PROGRAM_NUM_KERNELS), 4);
    SAME_TEXT(TEXT(clGetProgramInfo, shared_program(), CL_PROGRAM_KERNEL_NAMES), "affine;place;mirror;say");
    SAME(clBuildProgram(shared_program(), 0, NULL, NULL, NULL, NULL), CL_INVALID_OPERATION);
}

// The caller checks that the kernel's line comes between the host's.
void printing(void) {
    cl_kernel kernel = kernel_named("say");
    ARG(kernel, 0, 42);
    puts("before");
    OK(clEnqueueTask(far_queue, kernel, NO_EVENTS)), OK(clFinish(far_queue));
    puts("after");
}
