// The order of commands: events, user events, queues of both kinds, threads and devices.
#include "api.h"
#include <pthread.h>

#define TIME(event, name) GET(cl_ulong, clGetEventProfilingInfo, event, name)
#define SET(event) OK(clSetUserEventStatus(event, CL_COMPLETE))
#define WAIT(event) OK(clWaitForEvents(1, (cl_event[]){event}))

static void out_of_order(void) {
    cl_command_queue loose = MAKE(clCreateCommandQueue, context, devices[0], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem one = counting(), other = counting();
    cl_event user = MAKE(clCreateUserEvent, context), marker, held = affine(loose, one, 2, 0, user);
    OK(clEnqueueMarkerWithWaitList(loose, 0, NULL, &marker));
    WAIT(affine(loose, other, 1, 1, NULL));
    OK(clEnqueueBarrierWithWaitList(loose, NO_EVENTS));
    cl_event fenced = affine(loose, one, 1, 1, NULL);
    WORDS(contents(other), i + 1);
    CHECK(STATUS(held) > CL_RUNNING && STATUS(marker) > CL_RUNNING && STATUS(fenced) > CL_RUNNING);
    SET(user), OK(clFinish(loose));
    SAME(STATUS(marker), CL_COMPLETE), WORDS(contents(one), 2 * i + 1);
}

void events(void) {
    cl_mem buffer = counting();
    cl_event user = MAKE(clCreateUserEvent, context), later = MAKE(clCreateUserEvent, context), marker;
    SAME(STATUS(user), CL_SUBMITTED), CHECK(!GET(cl_command_queue, clGetEventInfo, user, CL_EVENT_COMMAND_QUEUE));
    SAME(GET(cl_command_type, clGetEventInfo, user, CL_EVENT_COMMAND_TYPE), CL_COMMAND_USER);
    SAME(clSetUserEventStatus(user, CL_RUNNING), CL_INVALID_VALUE);
    SAME(clWaitForEvents(0, &user), CL_INVALID_VALUE);

    // A held write takes its bytes when it runs, and holds up its own queue alone.
    cl_command_queue own = MAKE(clCreateCommandQueue, context, devices[0], 0);
    cl_uint words[N] = {0};
    OK(clEnqueueWriteBuffer(own, buffer, CL_FALSE, 0, BYTES, words, 1, &user, NULL));
    cl_event first = affine(own, buffer, 2, 0, NULL), second = affine(far_queue, buffer, 1, 1, first);
    OK(clEnqueueBarrierWithWaitList(own, 2, (cl_event[]){second, later}, NULL));
    affine(own, buffer, 3, 0, NULL);
    OK(clEnqueueMarker(own, &marker));
    OK(clReleaseCommandQueue(own));
    WORDS(contents(buffer), i);
    CHECK(STATUS(first) > CL_RUNNING && GET(cl_command_queue, clGetEventInfo, first, CL_EVENT_COMMAND_QUEUE) == own);
    SAME(GET(cl_command_type, clGetEventInfo, first, CL_EVENT_COMMAND_TYPE), CL_COMMAND_NDRANGE_KERNEL);
    SAME(clSetUserEventStatus(first, CL_COMPLETE), CL_INVALID_EVENT);
    for (int i = 0; i < N; i++) words[i] = 10 * i;
    SET(user), SAME(clSetUserEventStatus(user, CL_COMPLETE), CL_INVALID_OPERATION);
    AWAIT(STATUS(second) == CL_COMPLETE);
    WORDS(contents(buffer), 20 * i + 1);
    SET(later), WAIT(marker);
    WORDS(contents(buffer), 60 * i + 3);
    out_of_order();
}

void failures(void) {
    const cl_int FAILED = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    cl_mem buffer = counting();
    cl_event user = MAKE(clCreateUserEvent, context), mapped;
    cl_event first = affine(queue, buffer, 0, 0, user), second = affine(far_queue, buffer, 0, 0, first);
    void *never = MAKE(clEnqueueMapBuffer, queue, buffer, CL_FALSE, CL_MAP_WRITE, 0, BYTES, 1, &user, &mapped);
    OK(clSetUserEventStatus(user, -1234));
    SAME(clWaitForEvents(1, &second), FAILED);
    SAME(STATUS(user), -1234), CHECK(STATUS(first) < 0 && STATUS(second) < 0 && STATUS(mapped) < 0);
    if (!ours) return;
    // A map that has failed has nothing to write back.
    OK(clEnqueueUnmapMemObject(queue, buffer, never, NO_EVENTS));
    SAME(STATUS(affine(queue, buffer, 0, 0, user)), FAILED);
    SAME(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &(cl_uint){0}, 1, &first, NULL), FAILED);
    REFUSED(FAILED, clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4, 1, &first, NULL);
    SAME(GET(cl_uint, clGetMemObjectInfo, buffer, CL_MEM_MAP_COUNT), 0);

    // Nobody can set this one any more.
    user = MAKE(clCreateUserEvent, context), first = affine(queue, buffer, 0, 0, user);
    OK(clReleaseEvent(user)), OK(clFinish(queue));
    SAME(STATUS(first), FAILED);
    WORDS(contents(buffer), i);
}

void profiling(void) {
    cl_command_queue timed = MAKE(clCreateCommandQueue, context, devices[0], CL_QUEUE_PROFILING_ENABLE);
    cl_mem buffer = counting();
    cl_uint words[N];
    cl_ulong last_end = 0;
    cl_event user = MAKE(clCreateUserEvent, context), all[5] = {affine(timed, buffer, 1, 1, user)}, untimed = affine(queue, counting(), 1, 1, NULL);
    OK(clEnqueueReadBufferRect(timed, buffer, CL_FALSE, SIZES(0, 0, 0), SIZES(0, 0, 0), SIZES(4, 4, 1), 8, 0, 0, 0, words, 0, NULL, &all[1]));
    OK(clEnqueueMarkerWithWaitList(timed, 0, NULL, &all[2]));
    OK(clEnqueueFillBuffer(timed, buffer, "x", 1, 0, BYTES, 0, NULL, &all[3]));
    OK(clEnqueueReadBuffer(timed, buffer, CL_FALSE, 0, BYTES, words, 0, NULL, &all[4]));
    SAME(clGetEventProfilingInfo(all[0], CL_PROFILING_COMMAND_END, 8, &last_end, NULL), CL_PROFILING_INFO_NOT_AVAILABLE);
    SET(user), OK(clFinish(timed)), WAIT(untimed);
    SAME(clGetEventProfilingInfo(user, CL_PROFILING_COMMAND_END, 8, &last_end, NULL), CL_PROFILING_INFO_NOT_AVAILABLE);
    SAME(clGetEventProfilingInfo(untimed, CL_PROFILING_COMMAND_END, 8, &last_end, NULL), CL_PROFILING_INFO_NOT_AVAILABLE);
    SAME(clGetEventProfilingInfo(all[0], 0, 8, &last_end, NULL), CL_INVALID_VALUE);
    for (size_t i = 0; i < COUNT(all); i++) {
        cl_ulong queued = TIME(all[i], CL_PROFILING_COMMAND_QUEUED), submitted = TIME(all[i], CL_PROFILING_COMMAND_SUBMIT);
        cl_ulong start = TIME(all[i], CL_PROFILING_COMMAND_START), end = TIME(all[i], CL_PROFILING_COMMAND_END);
        CHECK(0 < queued && queued <= submitted && submitted <= start && start <= end && last_end <= start);
        last_end = end;
    }
}

static void *work_alone(void *number) {
    cl_command_queue own = (long)number % 2 ? MAKE(clCreateCommandQueue, context, devices[device_count - 1], 0) : queue;
    for (cl_uint turn = 0; turn < 25; turn++) {
        cl_mem buffer = counting();
        cl_event event = affine(own, buffer, (long)number, turn, NULL);
        if (turn % 2) WAIT(event); else OK(clFinish(own));
        WORDS(contents(buffer), (long)number * i + turn);
        OK(clReleaseEvent(event)), OK(clReleaseMemObject(buffer));
    }
    return NULL;
}

static void *set_soon(void *user) { return usleep(10000), SET(user), NULL; }

void threads(void) {
    pthread_t workers[4];
    shared_program();
    for (long i = 0; i < 4; i++) pthread_create(&workers[i], NULL, work_alone, (void *)i);
    for (long i = 0; i < 4; i++) pthread_join(workers[i], NULL);

    cl_mem buffer = counting();
    cl_event user = MAKE(clCreateUserEvent, context);
    affine(queue, buffer, 7, 0, user);
    pthread_create(workers, NULL, set_soon, user);
    WORDS(contents(buffer), 7 * i);
    pthread_join(workers[0], NULL);
}

// Two queues take turns on one buffer, and then each has a half of another.
void sharing(void) {
    cl_mem buffer = counting(), whole = MAKE(clCreateBuffer, context, 0, 2 * BYTES, NULL), halves[2];
    cl_event last = NULL, ends[2];
    cl_uint factor = 1, addend = 0, words[2 * N];
    for (cl_uint turn = 0; turn < 20; turn++, factor *= 3, addend = 3 * addend + turn - 1)
        last = affine(turn % 2 ? queue : far_queue, buffer, 3, turn, last);
    for (int i = 0; i < 2; i++) {
        halves[i] = MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, (&(cl_buffer_region){i * BYTES, BYTES}));
        OK(clEnqueueCopyBuffer(i ? far_queue : queue, buffer, halves[i], 0, 0, BYTES, 1, &last, NULL));
        ends[i] = affine(i ? far_queue : queue, halves[i], 1, i, NULL);
    }
    OK(clEnqueueReadBuffer(queue, whole, CL_TRUE, 0, sizeof words, words, 2, ends, NULL));
    WORDS(words, factor * i + addend), WORDS(words + N, factor * i + addend + 1);
}

// More commands at once than the run takes in, and more events than handles are kept unused.
void flood(void) {
    cl_mem buffer = counting();
    cl_event user = MAKE(clCreateUserEvent, context), event;
    static cl_uint words[10 * N];
    OK(clEnqueueBarrierWithWaitList(queue, 1, &user, NULL));
    for (size_t i = 0; i < COUNT(words); i++) {
        OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, i % N * 4, 4, words + i, 0, NULL, &event));
        OK(clReleaseEvent(event));
    }
    cl_event unset = MAKE(clCreateUserEvent, context);
    SET(user), OK(clFinish(queue));
    SAME(STATUS(unset), CL_SUBMITTED);
    for (int part = 0; part < 10; part++) WORDS(words + part * N, i);
}
