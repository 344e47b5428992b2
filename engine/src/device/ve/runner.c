/* The process of the emulated vector engine. It serves the requests on its standard input, which is a socket. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ALLOCATE, FREE, LOAD, FIND, CALL, READ, WRITE };

static void receive(void *to, uint64_t bytes) {
    for (ssize_t got; bytes; bytes -= got, to = (char *)to + got)
        if ((got = read(0, to, bytes)) <= 0) _exit(got != 0);
}

static void reply(const void *from, uint64_t bytes) {
    for (ssize_t put; bytes; bytes -= put, from = (const char *)from + put)
        if ((put = write(0, from, bytes)) <= 0) _exit(1);
}

/* Its descriptor stays open, since the linker takes a path that it has seen for the same library. */
static void *load(const char *object, uint64_t bytes) {
    char path[32];
    int file = memfd_create("clferry-kernel", 0);
    sprintf(path, "/proc/self/fd/%d", file);
    return write(file, object, bytes) == (ssize_t)bytes ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : 0;
}

int main(void) {
    prctl(PR_SET_NAME, "clferry-ve-emu");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* As much stack as a task has on `cpu`. */
    struct rlimit stack;
    getrlimit(RLIMIT_STACK, &stack);
    if (stack.rlim_cur < 64 << 20) stack.rlim_cur = stack.rlim_max < 64 << 20 ? stack.rlim_max : 64 << 20;
    setrlimit(RLIMIT_STACK, &stack);
    /* A preemption may signal every process of a job, and the checkpoint needs this one. */
    const int ignored[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    for (int i = 0; i < 5; i++) signal(ignored[i], SIG_IGN);

    for (;;) {
        struct { uint64_t kind, subject, bytes; } request;
        receive(&request, sizeof request);
        void *subject = (void *)request.subject;
        uint64_t value = 0;
        char *payload = 0;
        if (request.kind == LOAD || request.kind == FIND || request.kind == CALL) {
            if (!(payload = calloc(request.bytes + 1, 1))) _exit(1);
            receive(payload, request.bytes);
        }
        switch (request.kind) {
        case ALLOCATE: value = (uint64_t)malloc(request.bytes); break;
        case FREE: free(subject); break;
        case LOAD: value = (uint64_t)load(payload, request.bytes); break;
        case FIND: value = (uint64_t)dlsym(subject, payload); break;
        case CALL: value = ((uint64_t (*)(char *))subject)(payload); break;
        case READ: reply(subject, request.bytes); break;
        case WRITE: receive(subject, request.bytes); break;
        }
        free(payload);
        fflush(stdout);
        reply(&value, sizeof value);
    }
}
