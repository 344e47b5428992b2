// Buffers, sub-buffers and maps.
#include "api.h"

#define MEM(type, buffer, name) GET(type, clGetMemObjectInfo, buffer, name)
#define PART(buffer, flags, offset, size) buffer, flags, CL_BUFFER_CREATE_TYPE_REGION, (&(cl_buffer_region){offset, size})
#define MAP(buffer, flags, offset, size) (cl_uint *)MAKE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, flags, offset, size, NO_EVENTS)
#define UNMAP(buffer, address) OK(clEnqueueUnmapMemObject(queue, buffer, address, NO_EVENTS))

static void refusals(cl_mem buffer) {
    cl_uint word = 0;
    REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, 0, NULL);
    REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, -1, NULL);
    REFUSED(CL_INVALID_VALUE, clCreateBuffer, context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, NULL);
    REFUSED(CL_INVALID_VALUE, clCreateBuffer, context, CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 4, &word);
    REFUSED(CL_INVALID_HOST_PTR, clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 4, NULL);
    REFUSED(CL_INVALID_HOST_PTR, clCreateBuffer, context, 0, 4, &word);
    SAME(clEnqueueReadBuffer(queue, buffer, CL_TRUE, BYTES - 3, 4, &word, NO_EVENTS), CL_INVALID_VALUE);
    SAME(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, -2, 4, &word, NO_EVENTS), CL_INVALID_VALUE);
    SAME(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 4, NULL, NO_EVENTS), CL_INVALID_VALUE);
    SAME(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &word, 1, NULL, NULL), CL_INVALID_EVENT_WAIT_LIST);
    SAME(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 7, 8, NO_EVENTS), CL_MEM_COPY_OVERLAP);
    SAME(clEnqueueFillBuffer(queue, buffer, &word, 3, 0, 12, NO_EVENTS), CL_INVALID_VALUE);
    SAME(clEnqueueFillBuffer(queue, buffer, &word, 4, 2, 12, NO_EVENTS), CL_INVALID_VALUE);
    SAME(clEnqueueFillBuffer(queue, buffer, NULL, 4, 0, 12, NO_EVENTS), CL_INVALID_VALUE);
    SAME(clEnqueueMigrateMemObjects(queue, 1, &buffer, 1 << 9, NO_EVENTS), CL_INVALID_VALUE);

    cl_mem_flags access[] = {CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_NO_ACCESS};
    for (int i = 0; i < 3; i++) {
        cl_mem guarded = MAKE(clCreateBuffer, context, access[i] | CL_MEM_COPY_HOST_PTR, 4, &word);
        SAME(clEnqueueReadBuffer(queue, guarded, CL_TRUE, 0, 4, &word, NO_EVENTS), i == 0 ? 0 : CL_INVALID_OPERATION);
        SAME(clEnqueueWriteBuffer(queue, guarded, CL_TRUE, 0, 4, &word, NO_EVENTS), i == 1 ? 0 : CL_INVALID_OPERATION);
        REFUSED(CL_INVALID_OPERATION, clEnqueueMapBuffer, queue, guarded, CL_TRUE, i ? CL_MAP_READ : CL_MAP_WRITE, 0, 4, NO_EVENTS);
        OK(clReleaseMemObject(guarded));
    }
}

void buffers(void) {
    cl_mem buffer = counting(), other = counting();
    refusals(buffer);
    SAME(MEM(size_t, buffer, CL_MEM_SIZE), BYTES), SAME(MEM(cl_mem_object_type, buffer, CL_MEM_TYPE), CL_MEM_OBJECT_BUFFER);
    CHECK(!MEM(void *, buffer, CL_MEM_HOST_PTR) && MEM(cl_context, buffer, CL_MEM_CONTEXT) == context);
    OK(clEnqueueCopyBuffer(queue, buffer, buffer, 0, BYTES / 2, BYTES / 2, NO_EVENTS));
    OK(clEnqueueMigrateMemObjects(queue, 1, &buffer, CL_MIGRATE_MEM_OBJECT_HOST, NO_EVENTS));
    if (ours) OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, BYTES, 0, "", NO_EVENTS)), OK(clEnqueueCopyBuffer(queue, other, buffer, 0, 4, 0, NO_EVENTS));
    WORDS(contents(buffer), i % (N / 2));

    unsigned char model[BYTES], pattern[128];
    memcpy(model, contents(other), BYTES);
    for (size_t length = 128; length; length /= 2) {
        for (size_t i = 0; i < length; i++) pattern[i] = length + 3 * i;
        OK(clEnqueueFillBuffer(queue, other, pattern, length, 3 * length, 5 * length, NO_EVENTS));
        for (size_t i = 3 * length; i < 8 * length; i++) model[i] = pattern[i % length];
    }
    OK(clEnqueueCopyBuffer(queue, other, other, 1, 2002, 1001, NO_EVENTS));
    memcpy(model + 2002, model + 1, 1001);
    CHECK(!memcmp(contents(other), model, BYTES));

    // The first contents are the program's to change as soon as the call returns, however large they are.
    size_t size = 3 << 20;
    char *large = memset(malloc(size), 7, size);
    cl_mem copied = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, size, large);
    memset(large, 0, size);
    OK(clEnqueueCopyBuffer(queue, copied, other, size - BYTES, 0, BYTES, NO_EVENTS));
    OK(clReleaseMemObject(copied));
    WORDS(contents(other), 0x07070707);
    free(large);
}

void parts(void) {
    cl_mem whole = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE | CL_MEM_HOST_READ_ONLY, 3 * BYTES, NULL), source = counting();
    cl_mem middle = MAKE(clCreateSubBuffer, PART(whole, 0, BYTES, BYTES)), rest = MAKE(clCreateSubBuffer, PART(whole, 0, BYTES, 2 * BYTES));
    cl_mem last = MAKE(clCreateSubBuffer, PART(whole, CL_MEM_READ_ONLY, 2 * BYTES, BYTES));
    SAME(MEM(size_t, middle, CL_MEM_OFFSET), BYTES), CHECK(MEM(cl_mem, middle, CL_MEM_ASSOCIATED_MEMOBJECT) == whole);
    SAME(MEM(cl_mem_flags, last, CL_MEM_FLAGS), CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY);
    REFUSED(CL_INVALID_MEM_OBJECT, clCreateSubBuffer, PART(middle, 0, 0, 4));
    REFUSED(CL_MISALIGNED_SUB_BUFFER_OFFSET, clCreateSubBuffer, PART(whole, 0, 4, 4));
    REFUSED(CL_INVALID_BUFFER_SIZE, clCreateSubBuffer, PART(whole, 0, 0, 0));
    REFUSED(CL_INVALID_VALUE, clCreateSubBuffer, PART(whole, 0, BYTES, 2 * BYTES + 1));
    REFUSED(CL_INVALID_VALUE, clCreateSubBuffer, PART(whole, CL_MEM_HOST_WRITE_ONLY, 0, 4));
    REFUSED(CL_INVALID_VALUE, clCreateSubBuffer, PART(whole, CL_MEM_ALLOC_HOST_PTR, 0, 4));
    SAME(clEnqueueCopyBuffer(queue, last, rest, 0, BYTES + 4, 8, NO_EVENTS), CL_MEM_COPY_OVERLAP);
    SAME(clEnqueueCopyBuffer(queue, source, middle, 0, 4, BYTES, NO_EVENTS), CL_INVALID_VALUE);

    OK(clEnqueueFillBuffer(queue, whole, &(cl_uint){9}, 4, 0, 3 * BYTES, NO_EVENTS));
    OK(clEnqueueCopyBuffer(queue, source, middle, 0, 0, BYTES, NO_EVENTS));
    affine(queue, middle, 2, 1, NULL);
    WORDS(contents(whole), 9), WORDS(contents(last), 9);
    OK(clReleaseMemObject(whole));
    OK(clEnqueueCopyBuffer(queue, middle, last, 0, 0, BYTES, NO_EVENTS));
    WORDS(contents(rest), 2 * i + 1), WORDS(contents(last), 2 * i + 1);
}

static void map_with(cl_mem_flags flags) {
    static cl_uint host[2 * N] __attribute__((aligned(4096)));
    for (int i = 0; i < 2 * N; i++) host[i] = i;
    cl_mem whole = MAKE(clCreateBuffer, context, flags, 2 * BYTES, host), upper = MAKE(clCreateSubBuffer, PART(whole, 0, BYTES, BYTES));
    int is_used = flags == CL_MEM_USE_HOST_PTR;
    CHECK(MEM(void *, upper, CL_MEM_HOST_PTR) == (is_used ? host + N : NULL));
    CHECK((MEM(cl_mem_flags, upper, CL_MEM_FLAGS) & flags) == flags);

    affine(queue, upper, 3, 0, NULL);
    cl_uint *words = MAP(upper, CL_MAP_READ | CL_MAP_WRITE, 0, BYTES);
    SAME(words == host + N, is_used);
    WORDS(words, 3 * (N + i));
    for (int i = 0; i < N; i += 2) words[i] = 5;
    SAME(clEnqueueUnmapMemObject(queue, upper, words + 1, NO_EVENTS), CL_INVALID_VALUE);
    UNMAP(upper, words);
    affine(queue, upper, 1, 1, NULL);

    cl_event mapped;
    words = MAKE(clEnqueueMapBuffer, queue, whole, CL_FALSE, CL_MAP_READ, 0, 2 * BYTES, 0, NULL, &mapped);
    cl_uint *again = MAP(whole, CL_MAP_READ, BYTES, BYTES);
    SAME(STATUS(mapped), CL_COMPLETE), SAME(MEM(cl_uint, whole, CL_MEM_MAP_COUNT), 2);
    WORDS(words, i), WORDS(words + N, i % 2 ? 3 * (N + i) + 1 : 6), WORDS(again, words[N + i]);
    UNMAP(whole, words), UNMAP(whole, again);

    // Two parts at once, of which one keeps what is not written.
    words = MAP(whole, CL_MAP_WRITE_INVALIDATE_REGION, 4, 8), again = MAP(whole, CL_MAP_WRITE, 12, 8);
    words[0] = words[1] = again[0] = 77;
    UNMAP(whole, again), UNMAP(whole, words);
    WORDS(contents(whole), i >= 1 && i <= 3 ? 77 : i);
    SAME(MEM(cl_uint, whole, CL_MEM_MAP_COUNT), 0);
    OK(clReleaseMemObject(upper)), OK(clReleaseMemObject(whole));
}

// The specification leaves these undefined, but programs do them.
static void maps_that_overlap(void) {
    cl_mem buffer = counting();
    cl_uint *first = MAP(buffer, CL_MAP_WRITE, 0, BYTES / 2);
    first[0] = 5;
    WORDS(MAP(buffer, CL_MAP_READ, 0, BYTES), i ? i : 5);
    buffer = counting();
    for (cl_uint turn = 1; turn <= 3; turn++) {
        affine(queue, buffer, 1, 1, NULL);
        WORDS(MAP(buffer, CL_MAP_READ | CL_MAP_WRITE, 0, BYTES), i + turn);
    }
}

static void on_death(cl_mem buffer, void *is_dead) { *(atomic_int *)is_dead = 1; }

static void a_host_pointer_is_read_at_the_first_use(void) {
    static cl_uint host[N] __attribute__((aligned(4096)));
    static atomic_int is_dead;
    memset(host, 0, BYTES), is_dead = 0;
    cl_mem unused = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, host);
    OK(clSetMemObjectDestructorCallback(unused, on_death, &is_dead)), OK(clReleaseMemObject(unused));
    AWAIT(is_dead);
    cl_mem buffer = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, host);
    OK(clReleaseMemObject(MAKE(clCreateSubBuffer, PART(buffer, 0, 0, 4)))), OK(clFinish(queue));
    for (int i = 0; i < N; i++) host[i] = i;
    affine(queue, buffer, 1, 1, affine(far_queue, buffer, 2, 0, NULL));
    WORDS(contents(buffer), 2 * i + 1);
    OK(clReleaseMemObject(buffer));
}

void maps(void) {
    map_with(CL_MEM_USE_HOST_PTR), map_with(CL_MEM_COPY_HOST_PTR), map_with(CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    maps_that_overlap(), a_host_pointer_is_read_at_the_first_use();

    // A map as the host's side of another buffer's transfers.
    cl_mem pinned = MAKE(clCreateBuffer, context, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL), buffer = counting();
    cl_uint *words = MAP(pinned, CL_MAP_WRITE, 0, BYTES);
    CHECK((size_t)words % 128 == 0);
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, words, NO_EVENTS));
    UNMAP(pinned, words);
    WORDS(contents(pinned), i);
    SAME(clEnqueueUnmapMemObject(queue, pinned, words, NO_EVENTS), CL_INVALID_VALUE);
    REFUSED(CL_INVALID_VALUE, clEnqueueMapBuffer, queue, pinned, CL_TRUE, CL_MAP_READ, 0, 0, NO_EVENTS);
    REFUSED(CL_INVALID_VALUE, clEnqueueMapBuffer, queue, pinned, CL_TRUE, CL_MAP_READ, 1, BYTES, NO_EVENTS);
    if (ours) REFUSED(CL_INVALID_VALUE, clEnqueueMapBuffer, queue, pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION, 0, 4, NO_EVENTS);
}
