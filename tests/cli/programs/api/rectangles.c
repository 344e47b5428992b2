// Rectangular reads, writes and copies of random shapes, against a model.
#include "api.h"

#define SIZE (64 << 10)
#define TURNS 120

typedef struct { size_t origin[3], row, slice; } Side;
typedef unsigned char Byte;

static unsigned seed;
static size_t below(size_t limit) { return rand_r(&seed) % limit; }

// A pitch is 0 at times where that means the same.
static Side side_for(const size_t *region, size_t unit) {
    size_t row = region[0] + (below(3) ? unit * below(4) : 0), slice = row * (region[1] + (below(2) ? below(3) : 0));
    return (Side){{unit * below(5), below(3), below(2)}, row == region[0] && below(2) ? 0 : row, slice == row * region[1] && below(2) ? 0 : slice};
}

static size_t row_start(Side side, const size_t *region, size_t index) {
    size_t row = side.row ? side.row : region[0], slice = side.slice ? side.slice : row * region[1];
    return side.origin[0] + (side.origin[1] + index % region[1]) * row + (side.origin[2] + index / region[1]) * slice;
}

static void model_copy(const Byte *source, Side from, Byte *target, Side to, const size_t *region) {
    for (size_t i = 0; i < region[1] * region[2]; i++)
        memcpy(target + row_start(to, region, i), source + row_start(from, region, i), region[0]);
}

static int overlap(Side one, Side other, const size_t *region) {
    for (size_t i = 0; i < region[1] * region[2]; i++)
        for (size_t j = 0; j < region[1] * region[2]; j++)
            if (labs((long)(row_start(one, region, i) - row_start(other, region, j))) < (long)region[0]) return 1;
    return 0;
}

static void refusals(cl_mem buffer, Byte *host) {
    size_t zero[3] = {0};
#define READ(origin, region, row, slice) clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, zero, region, row, slice, 0, 0, host, NO_EVENTS)
    SAME(READ(zero, SIZES(4, 0, 1), 0, 0), CL_INVALID_VALUE);
    SAME(READ(zero, NULL, 0, 0), CL_INVALID_VALUE);
    SAME(READ(zero, SIZES(4, 2, 2), 3, 0), CL_INVALID_VALUE);
    SAME(READ(zero, SIZES(4, 2, 2), 4, 4), CL_INVALID_VALUE);
    SAME(READ(SIZES(1, 0, 0), SIZES(4, 2, 1), SIZE - 4, 0), CL_INVALID_VALUE);
    if (ours) SAME(READ(SIZES(0, 1ul << 62, 0), SIZES(4, 2, 1), 4, 0), CL_INVALID_VALUE);
    SAME(clEnqueueCopyBufferRect(queue, buffer, buffer, zero, SIZES(999, 0, 0), SIZES(4, 2, 1), 4, 8, 5, 10, NO_EVENTS), CL_INVALID_VALUE);
}

void rectangles(void) {
    static Byte model[2 * SIZE], back[2 * SIZE], host[SIZE], expected[SIZE];
    seed = 1;
    for (size_t i = 0; i < sizeof model; i++) model[i] = below(256), host[i / 2] = below(256);
    cl_mem whole = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof model, model), halves[2];
    for (int i = 0; i < 2; i++) halves[i] = MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, (&(cl_buffer_region){i * SIZE, SIZE}));
    refusals(halves[0], host);

    for (int turn = 0; turn < TURNS; turn++) {
        // More than 32 rows with gaps go through a kernel, which copies words if it can.
        size_t unit = below(2) ? 4 : 1, region[] = {unit * (1 + below(12)), 1 + below(below(2) ? 60 : 4), 1 + below(4)};
        Side from = side_for(region, unit), to = side_for(region, unit);
        size_t half = below(2);
        Byte *own = model + half * SIZE;
        cl_command_queue on = below(2) ? queue : far_queue;
        memcpy(expected, host, SIZE);
        if (turn % 4 == 0) {
            OK(clEnqueueReadBufferRect(on, halves[half], CL_FALSE, from.origin, to.origin, region, from.row, from.slice, to.row, to.slice, host, NO_EVENTS));
            model_copy(own, from, expected, to, region);
        } else if (turn % 4 == 1) {
            OK(clEnqueueWriteBufferRect(on, halves[half], CL_FALSE, to.origin, from.origin, region, to.row, to.slice, from.row, from.slice, host, NO_EVENTS));
            model_copy(host, from, own, to, region);
        } else if (turn % 4 == 2) {
            OK(clEnqueueCopyBufferRect(on, halves[!half], halves[half], from.origin, to.origin, region, from.row, from.slice, to.row, to.slice, NO_EVENTS));
            model_copy(model + !half * SIZE, from, own, to, region);
        } else {
            // Within one buffer, the rows of one side may lie between those of the other.
            from.row = 2 * region[0] + unit, from.slice = 0, to = from, to.origin[0] += unit * below(from.row / unit) + below(2) * region[0];
            int clashes = overlap(from, to, region);
            SAME(clEnqueueCopyBufferRect(on, halves[half], halves[half], from.origin, to.origin, region, from.row, 0, to.row, 0, NO_EVENTS), clashes ? CL_MEM_COPY_OVERLAP : 0);
            if (!clashes) model_copy(own, from, own, to, region);
        }
        OK(clEnqueueReadBuffer(on, whole, CL_TRUE, 0, sizeof back, back, NO_EVENTS));
        if (!SAME(memcmp(back, model, sizeof back) || memcmp(host, expected, SIZE) ? turn : -1, -1)) return;
    }
}
