/* Cuts a run into legs. With $STOP_AT set, the program has itself preempted at the first mark after that step.
 * What it traces must come out as in an undisturbed run. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *trace;
static int steps;

#define OPEN_TRACE() (trace = fopen("trace", "w"))
#define STEP(...) (fprintf(trace, __VA_ARGS__), fputc('\n', trace), count_step())

int clferry_due(void) __attribute__((weak));

static void count_step(void) {
    dprintf(STDOUT_FILENO, "step %d\n", ++steps);
    int last = getenv("STOP_AT") ? atoi(getenv("STOP_AT")) : 0;
    if (!last || steps < last) return;
    if (steps > last) pause();
    kill(getppid(), SIGUSR1);
    while (!clferry_due()) usleep(500);
}
