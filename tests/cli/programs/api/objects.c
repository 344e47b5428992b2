// The platform, its devices, contexts and queues, what is absent, and handles that are not valid.
#include "api.h"
#include <CL/cl_gl.h>

// Of OpenCL 2.0, but offered.
cl_command_queue clCreateCommandQueueWithProperties(cl_context, cl_device_id, const cl_ulong *, cl_int *);

#define DEVICE(type, name) GET(type, clGetDeviceInfo, devices[0], name)

static void limits(void) {
    // Every query of OpenCL 1.2, but for 0x1033, which belongs to half precision.
    for (cl_device_info name = CL_DEVICE_TYPE; name <= CL_DEVICE_PRINTF_BUFFER_SIZE; name++)
        if (name != 0x1033) OK(clGetDeviceInfo(devices[0], name, 0, NULL, &(size_t){0}));
    CHECK(DEVICE(cl_platform_id, CL_DEVICE_PLATFORM) == platform && !DEVICE(cl_device_id, CL_DEVICE_PARENT_DEVICE));
    CHECK(DEVICE(cl_uint, CL_DEVICE_MAX_COMPUTE_UNITS) >= 1 && DEVICE(cl_uint, CL_DEVICE_MAX_CONSTANT_ARGS) >= 8);
    CHECK(DEVICE(cl_ulong, CL_DEVICE_MAX_MEM_ALLOC_SIZE) <= DEVICE(cl_ulong, CL_DEVICE_GLOBAL_MEM_SIZE));
    CHECK(DEVICE(cl_bool, CL_DEVICE_AVAILABLE) && DEVICE(cl_bool, CL_DEVICE_LINKER_AVAILABLE));
    CHECK(DEVICE(cl_device_exec_capabilities, CL_DEVICE_EXECUTION_CAPABILITIES) & CL_EXEC_KERNEL);
    CHECK(DEVICE(cl_device_fp_config, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_INF_NAN);
    CHECK(DEVICE(cl_device_fp_config, CL_DEVICE_DOUBLE_FP_CONFIG) & CL_FP_DENORM);
    CHECK(DEVICE(cl_command_queue_properties, CL_DEVICE_QUEUE_PROPERTIES) & CL_QUEUE_PROFILING_ENABLE);
    CHECK(DEVICE(cl_device_local_mem_type, CL_DEVICE_LOCAL_MEM_TYPE) && DEVICE(cl_device_mem_cache_type, CL_DEVICE_GLOBAL_MEM_CACHE_TYPE));
    CHECK(DEVICE(size_t, CL_DEVICE_MAX_PARAMETER_SIZE) >= 1024 && DEVICE(cl_uint, CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE));
    HAS_TEXT(TEXT(clGetDeviceInfo, devices[0], CL_DEVICE_EXTENSIONS), "cl_khr_fp64");
    SAME(clGetDeviceInfo(devices[0], CL_DEVICE_TYPE, 4, &(cl_ulong){0}, NULL), CL_INVALID_VALUE);
    SAME(clGetDeviceInfo(devices[0], 0, 0, NULL, &(size_t){0}), CL_INVALID_VALUE);
    if (!ours) return;
    HAS_TEXT(TEXT(clGetDeviceInfo, devices[0], CL_DEVICE_VERSION), "OpenCL 1.2 ");
    SAME(DEVICE(size_t, CL_DEVICE_MAX_WORK_GROUP_SIZE), 1024);
    SAME(DEVICE(cl_ulong, CL_DEVICE_LOCAL_MEM_SIZE), 47 << 10);
    SAME(DEVICE(cl_ulong, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE), 64 << 10);
    SAME(DEVICE(cl_uint, CL_DEVICE_MEM_BASE_ADDR_ALIGN), 512 * 8);
}

void platforms(void) {
    limits();
    SAME_TEXT(TEXT(clGetPlatformInfo, platform, CL_PLATFORM_PROFILE), "FULL_PROFILE");
    SAME(clGetPlatformInfo(platform, CL_PLATFORM_NAME, 2, (char[2]){0}, NULL), CL_INVALID_VALUE);
    SAME(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, &(cl_device_id){0}, NULL), CL_INVALID_VALUE);
    SAME(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, NULL, NULL), CL_INVALID_VALUE);
    OK(clRetainDevice(devices[0])), OK(clReleaseDevice(devices[0])), OK(clUnloadPlatformCompiler(platform));

    cl_context_properties list[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0, 0, 0}, back[5];
    cl_context own = MAKE(clCreateContext, list, 2, ((cl_device_id[]){devices[0], devices[0]}), NULL, NULL);
    size_t size;
    OK(clGetContextInfo(own, CL_CONTEXT_PROPERTIES, sizeof back, back, &size));
    CHECK(size == 3 * sizeof *list && !memcmp(list, back, size));
    SAME(GET(cl_uint, clGetContextInfo, own, CL_CONTEXT_NUM_DEVICES), 1);
    OK(clRetainContext(own));
    SAME(GET(cl_uint, clGetContextInfo, own, CL_CONTEXT_REFERENCE_COUNT), 2);
    REFUSED(CL_INVALID_VALUE, clCreateContext, list, 1, devices, NULL, list);
    REFUSED(CL_INVALID_VALUE, clCreateContext, list, 0, devices, NULL, NULL);
    list[2] = list[0], list[3] = list[1];
    REFUSED(CL_INVALID_PROPERTY, clCreateContext, list, 1, devices, NULL, NULL);
    list[2] = 0x7777;
    REFUSED(CL_INVALID_PROPERTY, clCreateContext, list, 1, devices, NULL, NULL);

    REFUSED(CL_INVALID_VALUE, clCreateCommandQueue, own, devices[0], 1 << 20);
    if (device_count > 1) REFUSED(CL_INVALID_DEVICE, clCreateCommandQueue, own, devices[1], 0);
    cl_command_queue other = MAKE(clCreateCommandQueueWithProperties, own, devices[0], ((cl_ulong[]){CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0}));
    cl_mem buffer = counting();
    cl_event user = MAKE(clCreateUserEvent, context);
    SAME(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, 4, back, NO_EVENTS), CL_INVALID_CONTEXT);
    SAME(clEnqueueMarkerWithWaitList(other, 1, &user, NULL), CL_INVALID_CONTEXT);
    // A queue keeps its context.
    OK(clReleaseContext(own)), OK(clReleaseContext(own));
    CHECK(GET(cl_context, clGetCommandQueueInfo, other, CL_QUEUE_CONTEXT) == own);
    SAME(GET(cl_uint, clGetContextInfo, own, CL_CONTEXT_NUM_DEVICES), 1);
    SAME(GET(cl_command_queue_properties, clGetCommandQueueInfo, other, CL_QUEUE_PROPERTIES), CL_QUEUE_PROFILING_ENABLE);
    OK(clFinish(other)), OK(clReleaseCommandQueue(other));
}

// With two devices, they are a CPU and a VE.
void types(void) {
    cl_device_id found[4];
    cl_uint count;
    SAME(DEVICE(cl_device_type, CL_DEVICE_TYPE), device_count == 1 ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
    for (cl_device_type type = CL_DEVICE_TYPE_CPU; type <= CL_DEVICE_TYPE_ACCELERATOR; type *= 2) {
        OK(clGetDeviceIDs(platform, type, COUNT(found), found, &count));
        SAME(count, type == CL_DEVICE_TYPE_GPU ? device_count : 1);
        CHECK(found[0] == devices[type == CL_DEVICE_TYPE_ACCELERATOR ? device_count - 1 : 0]);
        SAME(GET(cl_device_type, clGetDeviceInfo, found[0], CL_DEVICE_TYPE), type);
    }
    cl_context own = MAKE(clCreateContextFromType, NULL, CL_DEVICE_TYPE_CPU, NULL, NULL);
    CHECK(GET(cl_device_id, clGetContextInfo, own, CL_CONTEXT_DEVICES) == devices[0]);
    SAME(DEVICE(cl_device_type, CL_DEVICE_TYPE), CL_DEVICE_TYPE_CPU);
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, COUNT(found), found, &count));
    CHECK(count == 1 && found[0] == devices[0]);
    SAME(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CUSTOM, 0, NULL, &count), CL_DEVICE_NOT_FOUND);
    SAME(clGetDeviceIDs(platform, 0, 0, NULL, &count), CL_INVALID_DEVICE_TYPE);
    SAME(clGetDeviceIDs(platform, 1 << 20, 0, NULL, &count), CL_INVALID_DEVICE_TYPE);
}

void absent(void) {
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 4, 4};
    cl_uint count = 1;
    cl_mem buffer = counting();
    CHECK(!DEVICE(cl_bool, CL_DEVICE_IMAGE_SUPPORT) && !DEVICE(size_t, CL_DEVICE_IMAGE2D_MAX_WIDTH));
    CHECK(!strstr(TEXT(clGetDeviceInfo, devices[0], CL_DEVICE_EXTENSIONS), "_gl_"));
    OK(clGetSupportedImageFormats(context, CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D, 0, NULL, &count));
    SAME(count, 0);
    REFUSED(CL_INVALID_OPERATION, clCreateImage, context, 0, &format, &shape, NULL);
    REFUSED(CL_INVALID_OPERATION, clCreateImage2D, context, 0, &format, 4, 4, 0, NULL);
    REFUSED(CL_INVALID_OPERATION, clCreateSampler, context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST);
    REFUSED(CL_INVALID_CONTEXT, clCreateFromGLBuffer, context, 0, 1);
    REFUSED(CL_INVALID_VALUE, clCreateProgramWithBuiltInKernels, context, 1, devices, "any");
    SAME(clGetImageInfo(buffer, CL_IMAGE_WIDTH, 0, NULL, &(size_t){0}), CL_INVALID_MEM_OBJECT);
    SAME(clGetGLObjectInfo(buffer, NULL, NULL), CL_INVALID_GL_OBJECT);
    SAME(clEnqueueAcquireGLObjects(queue, 1, &buffer, NO_EVENTS), CL_INVALID_CONTEXT);
    SAME(clEnqueueNativeKernel(queue, free, NULL, 0, 0, NULL, NULL, NO_EVENTS), CL_INVALID_OPERATION);
    SAME(clCreateSubDevices(devices[0], (cl_device_partition_property[]){CL_DEVICE_PARTITION_EQUALLY, 1, 0}, 0, NULL, &count), CL_INVALID_VALUE);
    CHECK(!clGetExtensionFunctionAddressForPlatform(platform, "clNoSuchFunction"));
}

// A driver may crash on any of these.
void handles(void) {
    cl_context gone = MAKE(clCreateContext, NULL, 1, devices, NULL, NULL);
    cl_command_queue line = MAKE(clCreateCommandQueue, gone, devices[0], 0);
    cl_mem buffer = counting(), live = counting();
    cl_event event = MAKE(clCreateUserEvent, context);
    cl_program program = from_source(" ");
    cl_kernel kernel = kernel_named("place"), user = kernel_named("place");
    ARG(user, 0, buffer);
    OK(clReleaseContext(gone)), OK(clReleaseCommandQueue(line)), OK(clReleaseMemObject(buffer));
    OK(clReleaseEvent(event)), OK(clReleaseProgram(program)), OK(clReleaseKernel(kernel));
    SAME(clEnqueueTask(queue, user, NO_EVENTS), CL_INVALID_MEM_OBJECT);

    // Stale, null, and of another kind.
    for (int turn = 0; turn < 3; turn++) {
        SAME(clReleaseContext(gone), CL_INVALID_CONTEXT);
        REFUSED(CL_INVALID_CONTEXT, clCreateBuffer, gone, 0, 4, NULL);
        SAME(clFinish(line), CL_INVALID_COMMAND_QUEUE);
        SAME(clEnqueueCopyBuffer(line, live, live, 0, 4, 4, NO_EVENTS), CL_INVALID_COMMAND_QUEUE);
        SAME(clRetainMemObject(buffer), CL_INVALID_MEM_OBJECT);
        SAME(clEnqueueCopyBuffer(queue, live, buffer, 0, 4, 4, NO_EVENTS), CL_INVALID_MEM_OBJECT);
        SAME(clSetKernelArg(user, 0, sizeof buffer, &buffer), buffer ? CL_INVALID_MEM_OBJECT : CL_SUCCESS);
        SAME(clWaitForEvents(1, &event), CL_INVALID_EVENT);
        SAME(clEnqueueMarkerWithWaitList(queue, 1, &event, NULL), CL_INVALID_EVENT_WAIT_LIST);
        SAME(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), CL_INVALID_PROGRAM);
        SAME(clEnqueueTask(queue, kernel, NO_EVENTS), CL_INVALID_KERNEL);
        void *next = turn ? devices[0] : NULL;
        gone = next, line = next, buffer = next, event = next, program = next, kernel = next;
    }
    REFUSED(CL_INVALID_DEVICE, clCreateCommandQueue, context, (cl_device_id)live, 0);
}
