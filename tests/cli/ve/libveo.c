/* Stands in for NEC's libveo.so.1, and aborts where its caller breaks a documented rule.
 *
 * Code runs in the caller's process. A request is served as late as the rules allow, so a host buffer that is given
 * up too early shows. VEO_FAIL names a call that is to fail, or `exception`, which the 20th kernel call raises. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RULE(holds) ((holds) ? (void)0 : (fprintf(stderr, "libveo: %s breaks %s\n", __func__, #holds), abort()))
#define INVALID (~0ul)
enum { OK, EXCEPTION, ERROR };
enum { MOST_BLOCKS = 256, MOST_REQUESTS = 1024 };

struct args { char *stack; size_t bytes; };
struct request {
    enum { UNUSED, CALL, READ, WRITE } kind;
    uint64_t remote, value;
    void *host;
    size_t bytes;
    int state;
};
struct block { char *start; size_t bytes; };

struct process {
    int has_context, has_exited, calls;
    uint64_t submitted, served;
    struct request requests[MOST_REQUESTS];
    struct block blocks[MOST_BLOCKS];
    /* Its address is the context's handle. */
    char context;
};

/* One at a time is all that the tests need. */
static struct process *current;

static int fails(const char *what) { return getenv("VEO_FAIL") && !strcmp(getenv("VEO_FAIL"), what); }

static void note(const char *what, long number) {
    FILE *log = fopen(getenv("VEO_LOG"), "a");
    fprintf(log, "%s %ld\n", what, number);
    fclose(log);
}

static int is_allocated(uint64_t address, size_t bytes) {
    for (struct block *it = current->blocks; it < current->blocks + MOST_BLOCKS; it++)
        if (address >= (uint64_t)it->start && address + bytes <= (uint64_t)it->start + it->bytes) return 1;
    return 0;
}

static void serve(struct request *request) {
    current->has_exited |= request->kind == CALL && ++current->calls == 20 && fails("exception");
    request->state = current->has_exited ? EXCEPTION : OK;
    if (current->has_exited) return;
    if (request->kind == CALL) {
        /* The engine's stack promises no more than eight bytes of alignment. */
        struct args *args = request->host;
        char *copy = malloc(args->bytes + 8);
        request->value = ((uint64_t (*)(void *))request->remote)(memcpy(copy + 8, args->stack, args->bytes));
        free(copy);
        return;
    }
    RULE(is_allocated(request->remote, request->bytes));
    if (request->kind == READ) memcpy(request->host, (void *)request->remote, request->bytes);
    else memcpy((void *)request->remote, request->host, request->bytes);
}

static void serve_until(uint64_t end) {
    while (current->served < end) serve(&current->requests[current->served++ % MOST_REQUESTS]);
}

/* Synchronous calls wait for all earlier requests. */
static int enter(struct process *process) {
    RULE(process && process == current);
    serve_until(process->submitted);
    return !process->has_exited;
}

static uint64_t submit(void *context, struct request request) {
    RULE(current && current->has_context && context == &current->context);
    if (current->has_exited) return INVALID;
    struct request *place = &current->requests[current->submitted % MOST_REQUESTS];
    RULE(place->kind == UNUSED /* every result is collected */);
    *place = request;
    return current->submitted++;
}

struct process *veo_proc_create(int node) {
    RULE(!current);
    note("create", node);
    return current = fails("veo_proc_create") ? 0 : calloc(1, sizeof *current);
}

int veo_proc_destroy(struct process *process) {
    enter(process);
    note("destroy", 0);
    for (int i = 0; i < MOST_BLOCKS; i++) free(process->blocks[i].start ? process->blocks[i].start - 8 : 0);
    free(process);
    current = 0;
    return 0;
}

void *veo_context_open(struct process *process) {
    enter(process);
    return process->has_context++ || fails("veo_context_open") ? 0 : &process->context;
}

uint64_t veo_load_library(struct process *process, const char *path) {
    if (!enter(process) || strlen(path) > 255 || fails("veo_load_library")) return 0;
    return (uint64_t)dlopen(path, RTLD_NOW | RTLD_GLOBAL);
}

/* Of two libraries that export one name, the first wins. */
uint64_t veo_get_sym(struct process *process, uint64_t library, const char *name) {
    if (!enter(process) || strlen(name) > 255 || !dlsym((void *)library, name)) return 0;
    return (uint64_t)dlsym(RTLD_DEFAULT, name);
}

int veo_alloc_mem(struct process *process, uint64_t *address, size_t bytes) {
    if (!enter(process)) return -2;
    if (bytes > 16 << 20 && fails("veo_alloc_mem")) return -1;
    struct block *block = process->blocks;
    while (block->start) RULE(++block < process->blocks + MOST_BLOCKS);
    *block = (struct block){memset((char *)malloc(bytes + 8) + 8, 0xa5, bytes), bytes};
    *address = (uint64_t)block->start;
    return 0;
}

int veo_free_mem(struct process *process, uint64_t address) {
    if (!enter(process)) return -1;
    struct block *block = process->blocks;
    while ((uint64_t)block->start != address) RULE(++block < process->blocks + MOST_BLOCKS);
    free(block->start - 8);
    *block = (struct block){0};
    return 0;
}

struct args *veo_args_alloc(void) { return calloc(1, sizeof(struct args)); }

void veo_args_free(struct args *args) { free(memset(args, 0, sizeof *args)); }

int veo_args_set_stack(struct args *args, int intent, int index, char *stack, size_t bytes) {
    RULE(intent == 0 && index == 0 /* no index is left out */);
    *args = (struct args){stack, bytes};
    return bytes > 63 << 20 ? -1 : 0;
}

uint64_t veo_call_async(void *context, uint64_t function, struct args *args) {
    RULE(function && args && args->stack);
    return submit(context, (struct request){CALL, function, .host = args});
}

uint64_t veo_async_read_mem(void *context, void *to, uint64_t from, size_t bytes) {
    return submit(context, (struct request){READ, from, .host = to, .bytes = bytes});
}

uint64_t veo_async_write_mem(void *context, uint64_t to, const void *from, size_t bytes) {
    return submit(context, (struct request){WRITE, to, .host = (void *)from, .bytes = bytes});
}

int veo_call_wait_result(void *context, uint64_t id, uint64_t *value) {
    RULE(current && context == &current->context && id != INVALID);
    struct request *request = &current->requests[id % MOST_REQUESTS];
    if (id >= current->submitted || request->kind == UNUSED) return ERROR;
    serve_until(id + 1);
    request->kind = UNUSED;
    *value = request->value;
    return request->state;
}
