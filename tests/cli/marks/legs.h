/* Cuts a run into legs. In each, the program does $LEG steps and then has itself preempted at its next mark.
 * What it traces must come out as in an undisturbed run. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *trace;

#define OPEN_TRACE() (trace = fopen("trace", "w"))
#define STEP(...) (fprintf(trace, __VA_ARGS__), fputc('\n', trace), count_step())

int clferry_due(void) __attribute__((weak));

static void count_step(void) {
    static int steps;
#pragma clferry leave(steps)
    if (!getenv("LEG")) return;
    int leg = atoi(getenv("LEG"));
    if (++steps == leg) kill(getppid(), SIGUSR1);
    /* The run wants one mark, and then ends the program. */
    if (steps > leg) usleep(steps == leg + 1 ? 200000 : 1000000);
    while (steps >= leg && !clferry_due()) usleep(500);
}
