// Callbacks of events and of buffers.
#include "api.h"

static char notes[16];
static atomic_size_t noted;

static void note(char letter) { notes[noted] = letter, noted++; }

static void expect(const char *letters) {
    AWAIT(noted >= strlen(letters));
    SAME_TEXT(notes, letters);
    memset(notes, 0, sizeof notes), noted = 0;
}

static void on_status(cl_event event, cl_int status, void *asked) {
    if (status >= 0) SAME(status, asked);
    CHECK(STATUS(event) <= status);
    note(status < 0 ? 'x' : '0' + status);
}

static void on_death(cl_mem buffer, void *letter) { note((long)letter); }

static cl_event all_done;

static void go_on(cl_event event, cl_int status, void *buffer) {
    OK(clReleaseEvent(event));
    OK(clReleaseEvent(affine(far_queue, buffer, 1, 1, NULL)));
    OK(clFlush(far_queue)), OK(clSetUserEventStatus(all_done, CL_COMPLETE));
}

static void of_events(void) {
    cl_mem buffer = counting();
    cl_event user = MAKE(clCreateUserEvent, context), event = affine(queue, buffer, 2, 0, user);
    SAME(clSetEventCallback(event, CL_COMPLETE, NULL, NULL), CL_INVALID_VALUE);
    SAME(clSetEventCallback(event, CL_QUEUED, on_status, NULL), CL_INVALID_VALUE);
    // They come in the order of the statuses, and while the program makes no call.
    for (long status = CL_COMPLETE; status <= CL_SUBMITTED; status++) OK(clSetEventCallback(event, status, on_status, (void *)status));
    OK(clReleaseEvent(event)), OK(clFlush(queue)), OK(clSetUserEventStatus(user, CL_COMPLETE));
    expect("210");
    OK(clSetEventCallback(user, CL_COMPLETE, on_status, NULL));
    expect("0");

    all_done = MAKE(clCreateUserEvent, context);
    OK(clSetEventCallback(affine(queue, buffer, 3, 0, NULL), CL_COMPLETE, go_on, buffer));
    OK(clFlush(queue)), OK(clWaitForEvents(1, &all_done)), OK(clFinish(far_queue));
    WORDS(contents(buffer), 6 * i + 1);
    if (!ours) return;
    user = MAKE(clCreateUserEvent, context);
    OK(clSetEventCallback(affine(queue, buffer, 0, 0, user), CL_COMPLETE, on_status, NULL));
    OK(clSetUserEventStatus(user, -1));
    expect("x");
}

static void of_buffers(void) {
    cl_mem whole = counting(), part = MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, (&(cl_buffer_region){0, BYTES}));
    SAME(clSetMemObjectDestructorCallback(whole, NULL, NULL), CL_INVALID_VALUE);
    OK(clSetMemObjectDestructorCallback(whole, on_death, (void *)'a')), OK(clSetMemObjectDestructorCallback(whole, on_death, (void *)'b'));
    OK(clSetMemObjectDestructorCallback(part, on_death, (void *)'p'));
    cl_event user = MAKE(clCreateUserEvent, context);
    cl_uint words[N];
    OK(clEnqueueReadBuffer(queue, part, CL_FALSE, 0, BYTES, words, 1, &user, NULL));
    OK(clReleaseMemObject(whole)), OK(clReleaseMemObject(part)), OK(clFlush(queue));
    if (ours) SAME(noted, 0);
    OK(clSetUserEventStatus(user, CL_COMPLETE));
    expect("pba");
    WORDS(words, i);
}

static atomic_int is_stalling;

static void stall(cl_event event, cl_int status, void *data) {
    is_stalling = 1;
    AWAIT(!is_stalling);
}

// The program may hold a lock around a release, and take it in another buffer's destructor.
static void a_release_runs_only_its_own_destructors(void) {
    cl_mem busy = counting(), idle = counting();
    cl_event user = MAKE(clCreateUserEvent, context);
    OK(clSetMemObjectDestructorCallback(busy, on_death, (void *)'b')), OK(clSetMemObjectDestructorCallback(idle, on_death, (void *)'i'));
    OK(clSetEventCallback(user, CL_SUBMITTED, stall, NULL));
    AWAIT(is_stalling);
    affine(queue, busy, 1, 1, user);
    OK(clReleaseMemObject(busy)), OK(clSetUserEventStatus(user, CL_COMPLETE)), OK(clFinish(queue));
    OK(clReleaseMemObject(idle));
    SAME_TEXT(notes, "i");
    is_stalling = 0;
    expect("ib");
}

void callbacks(void) {
    of_events(), of_buffers();
    if (ours) a_release_runs_only_its_own_destructors();
}
