// Runs a built kernel(global uint *out, global const uint *in, local uint *spare, int n) over 3 by 2 groups,
// and prints its status and then `out`. Both buffers end at a page that faults, and `in` starts at one too.
//
// driver OBJECT ITEMS SCRATCH_BYTES

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { GROUPS = 6, RESULTS = 32, INPUT = 1 << 14, GUARD = 1 << 16, STACK = 1 << 18 };

static struct {
    void *args;
    uint64_t num_groups[3], global_offset[3];
    uint32_t work_dim;
    void *host_functions, *printf, *printf_sink, *barrier;
} dispatch = {.num_groups = {3, 2, 1}, .work_dim = 3};

static uint32_t (*run_item)(void *, uint64_t, uint64_t, void *, void *);
static ucontext_t scheduler, *contexts;
static uint64_t group, items, finished;
static uint32_t status;
static void *scratch;

static void *guarded(size_t bytes) {
    size_t room = (bytes + GUARD - 1) / GUARD * GUARD;
    char *start = (char *)mmap(0, room + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + GUARD;
    mprotect(start, room, PROT_READ | PROT_WRITE);
    return start + room - bytes;
}

static void wait_for_group(void *context, uint32_t barrier) { swapcontext(context, &scheduler); }

static void start_item(int item) {
    uint32_t own = run_item(&dispatch, group, item, scratch, &contexts[item]);
    status |= own;
    finished++;
}

static void run_threads(void) {
    char *stacks = guarded(items * STACK);
    contexts = calloc(items, sizeof *contexts);
    dispatch.barrier = wait_for_group;
    for (group = 0; group < GROUPS; group++) {
        for (int item = 0; item < items; item++) {
            getcontext(&contexts[item]);
            contexts[item].uc_stack = (stack_t){.ss_sp = stacks + item * STACK, .ss_size = STACK};
            contexts[item].uc_link = &scheduler;
            makecontext(&contexts[item], (void (*)(void))start_item, 1, item);
        }
        for (finished = 0; !finished;)
            for (int item = 0; item < items; item++) swapcontext(&scheduler, &contexts[item]);
    }
}

int main(int argc, char **argv) {
    void *object = dlopen(argv[1], RTLD_NOW);
    if (!object) return fputs(dlerror(), stderr), 1;
    items = atol(argv[2]);
    size_t own_bytes = atol(argv[3]), spare_bytes = (items * 4 + 127) / 128 * 128, words = GROUPS * items * RESULTS;
    scratch = memset(guarded(own_bytes + spare_bytes), 0xA5, own_bytes + spare_bytes);

    uint32_t *out = guarded(words * 4), *in = guarded(INPUT * 4), noise = 1;
    for (int i = 0; i < INPUT; i++) noise ^= noise << 13, noise ^= noise >> 17, in[i] = noise ^= noise << 5;
    struct { void *out, *in; uint64_t spare; int n; } args = {out, in, own_bytes, 7};
    dispatch.args = &args;

    uint32_t (*run_groups)(void *, uint64_t, uint64_t, void *) = dlsym(object, "clferry_groups");
    if ((run_item = dlsym(object, "clferry_item"))) run_threads();
    else if (!(status = run_groups(&dispatch, 0, 2, scratch))) status = run_groups(&dispatch, 2, GROUPS - 2, scratch);
    printf("%u\n", status);
    for (size_t i = 0; i < words; i++) printf("%u\n", out[i]);
}
