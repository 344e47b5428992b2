/* Every kind of variable. */
#include <stdint.h>
#include <string.h>

#include "legs.h"

typedef double real;
typedef struct node {
    struct node *next, *previous;
    char *label;
    real weight;
} node;
struct series { size_t count; float values[]; };
typedef struct {
    struct { int *cursor; unsigned flag : 3; } inner;
    union { long number; node *pointer; };
    real (*rule)(real);
    void *anything;
    enum { COLD, HOT } phase;
} bundle;

static real halve(real x) { return x / 2; }
static real twice(real x) { return x * 2; }

long total = 7;
static node *ring;
static real *dangling;
static const char *const NAMES[] = {"even", "odd"};
static _Thread_local int per_thread;

static int next_ticket(void) {
    static int ticket = 100;
    return ticket++;
}

static void *allocate(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return block;
}

static void push(int step) {
    node *it = allocate(sizeof *it);
    char label[16];
    snprintf(label, sizeof label, "n%d", step);
    *it = (node){ring ? ring : it, ring ? ring->previous : it, strdup(label), step + drand48()};
    it->next->previous = it->previous->next = it;
    ring = it;
}

static void drop_oldest(void) {
    node *it = ring->previous;
    it->previous->next = ring;
    ring->previous = it->previous;
    free(it->label);
    free(it);
}

int main(int argc, char **argv) {
    int rows = 3 + argc, fixed[5] = {0}, *end = fixed + 5;
    real varying[rows][2], (*matrix)[rows] = calloc(rows, sizeof *matrix);
    real **jagged = malloc(rows * sizeof *jagged);
    for (int i = 0; i < rows; i++) jagged[i] = calloc(i + 1, sizeof **jagged), varying[i][0] = varying[i][1] = i;
    float *now = aligned_alloc(256, 256), *next = aligned_alloc(256, 256), *grown = NULL;
    for (int i = 0; i < 64; i++) now[i] = i;
    struct series *series = calloc(1, sizeof *series);
    bundle state = {{fixed, 0}, {0}, halve, NULL, COLD};
    const char *name = argv[0];
    register unsigned hash = 1;
    uintptr_t hidden = (uintptr_t)calloc(1, sizeof(long));
    int *literal = (int[]){1, 2, 3};
    char words[] = "a b c d e f g h i j k l m", *word = strtok(words, " ");
    srand(5);
    free(dangling = malloc(5000));
    OPEN_TRACE();

    for (int step = 0; step < 12; step++) {
        int before = next_ticket();
        const real scale = state.rule(step + 1);
#pragma clferry checkpoint keep(literal[0:3])
        push(step);
        if (step % 3 == 2) drop_oldest();
        for (int i = 0; i < 64; i++) next[i] = now[(i + 1) % 64] + scale;
        float *swapped = now;
        now = next, next = swapped;
        grown = realloc(grown, (step + 1) * 4096 * sizeof *grown);
        grown[step * 4096] = now[0];
        series = realloc(series, sizeof *series + (series->count + 1) * sizeof(float));
        series->values[series->count++] = rand() % 100;
        *state.inner.cursor++ += before;
        if (state.inner.cursor == end) state.inner.cursor = fixed;
        state.inner.flag++;
        state.rule = state.rule == halve ? twice : halve;
        if (state.phase == HOT) total += state.pointer->weight + ((node *)state.anything)->next->weight;
        state.pointer = state.anything = ring, state.phase = HOT;
        matrix[step % rows][1] += scale, jagged[step % rows][0] += step, varying[step % rows][1] += scale;
        hash = hash * 31 + name[0] + *word;
        word = strtok(NULL, " ");
        name = NAMES[step % 2];
        *(long *)hidden += step, per_thread += step, literal[step % 3] += step;

        STEP("%d %ld %s %s %.3f %g %g %g", step, total, ring->label, ring->previous->label, ring->next->weight,
             now[3], grown[step / 2 * 4096], series->values[step / 2]);
        fprintf(trace, "  %d %d %u %g %g %g %u %ld %d %d %d\n", fixed[0], fixed[4], state.inner.flag, matrix[0][1],
                jagged[1][0], varying[2][1], hash, *(long *)hidden, per_thread, (int)((uintptr_t)now % 256),
                literal[0]);
    }
    free(grown), free(now), free(next), free(series), free(matrix);
    return fclose(trace);
}
