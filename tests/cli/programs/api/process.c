// What happens to either process: fork, exit, migration, restart and death.
#include "api.h"
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

void forks(void) {
    cl_mem buffer = counting();
    affine(queue, buffer, 2, 0, NULL);
    pid_t child = fork();
    if (!child) exit(clFinish(queue) == CL_OUT_OF_RESOURCES && clReleaseMemObject(buffer) == CL_OUT_OF_RESOURCES ? 7 : 1);
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    WORDS(contents(buffer), 2 * i);
}

// Has a map, held commands and a released buffer that they need, while it is at the gate.
void suspended(void) {
    cl_mem mapped = counting(), released = counting(), target = counting();
    cl_event user = MAKE(clCreateUserEvent, context);
    affine(queue, mapped, 2, 0, NULL), affine(queue, released, 3, 0, NULL);
    cl_uint *words = MAKE(clEnqueueMapBuffer, queue, mapped, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, BYTES, NO_EVENTS);
    words[0] = 99;
    affine(queue, released, 1, 1, user);
    OK(clEnqueueCopyBuffer(queue, released, target, 0, 0, BYTES, NO_EVENTS)), OK(clReleaseMemObject(released));
    gate();
    OK(clEnqueueUnmapMemObject(queue, mapped, words, NO_EVENTS)), OK(clSetUserEventStatus(user, CL_COMPLETE));
    WORDS(contents(mapped), i ? 2 * i : 99), WORDS(contents(target), 3 * i + 1);
}

// A host pointer that the set-up has left unread must not undo what a restart from a mark restores.
void marked(void) {
    static cl_uint host[N];
    void *library = dlopen(getenv("CLFERRY_LIBRARY"), RTLD_NOW);
    int (*restore)(cl_ulong *) = dlsym(library, "clferry_library_restore");
    int (*mark)(void *, cl_ulong) = dlsym(library, "clferry_library_mark");
    cl_mem buffer = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, host);
    for (int i = 0; i < N; i++) host[i] = i;
    shared_program();
    if (restore(&(cl_ulong){0}) == 1) {
        puts("restored");
    } else {
        affine(queue, buffer, 2, 0, NULL);
        OK(mark(NULL, 0)), gate();
    }
    WORDS(contents(buffer), 2 * i);
}

static void on_end(cl_event event, cl_int status, void *seen) { *(atomic_int *)seen = status; }

// The caller kills the run while this waits.
void orphaned(void) {
    static atomic_int seen = 1;
    cl_mem buffer = counting();
    cl_event held;
    OK(clEnqueueMarkerWithWaitList(queue, 1, (cl_event[]){MAKE(clCreateUserEvent, context)}, &held));
    OK(clSetEventCallback(held, CL_COMPLETE, on_end, &seen));
    fprintf(stderr, "process %d is at the gate\n", getpid());
    SAME(clFinish(queue), CL_OUT_OF_RESOURCES);
    AWAIT(seen < 0);
    SAME(clWaitForEvents(1, &held), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    SAME(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &(cl_uint){0}, NO_EVENTS), CL_OUT_OF_RESOURCES);
    REFUSED(CL_OUT_OF_RESOURCES, clCreateBuffer, context, 0, 4, NULL);
    SAME(clBuildProgram(from_source(" "), 0, NULL, NULL, NULL, NULL), CL_OUT_OF_RESOURCES);
    OK(clReleaseMemObject(buffer));
}

// The run ends here.
void wild(void) { clEnqueueReadBuffer(queue, counting(), CL_TRUE, 0, BYTES, (void *)8, NO_EVENTS); }

static void *outlive(void *first) {
    OK(pthread_join(*(pthread_t *)first, NULL));
    for (int turn = 0; turn < 50; turn++)
        if (!SAME(contents(counting())[N - 1], N - 1)) exit(1);
    puts("went on without the first thread");
    exit(0);
}

// As the last subject.
void headless(void) {
    static pthread_t first, second;
    first = pthread_self();
    OK(pthread_create(&second, NULL, outlive, &first));
    pthread_exit(NULL);
}

// Leaves reads behind a kernel that never ends.
void hasty(void) {
    static cl_uint word;
    cl_program program = from_source("kernel void spin(volatile global uint *word) { while (!*word) {} }");
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = MAKE(clCreateKernel, program, "spin");
    cl_mem buffer = counting();
    gate();
    ARG(kernel, 0, buffer), OK(clEnqueueTask(queue, kernel, NO_EVENTS));
    for (int turn = 0; turn < 1000; turn++) OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof word, &word, NO_EVENTS));
}

void patient(void) { OK(clFinish(queue)); }

// As the last subject, it has the program end with commands in flight, held commands and callbacks.
void leave(void) {
    static cl_uint words[N];
    static atomic_int seen;
    cl_mem buffer = counting();
    for (int turn = 0; turn < 200; turn++) {
        OK(clSetEventCallback(affine(queue, buffer, 3, 1, NULL), CL_COMPLETE, on_end, &seen));
        OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, words, NO_EVENTS));
    }
    affine(queue, buffer, 1, 1, MAKE(clCreateUserEvent, context));
}
