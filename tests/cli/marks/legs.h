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
    static int has_asked;
#pragma clferry leave(has_asked)
    dprintf(STDOUT_FILENO, "step %d\n", ++steps);
    /* The run ends the program meanwhile, unless the signal took so long that it wants another mark. */
    if (has_asked) sleep(2);
    if (has_asked || !getenv("STOP_AT") || steps < atoi(getenv("STOP_AT"))) return;
    has_asked = kill(getppid(), SIGUSR1) == 0;
    do usleep(5000);
    while (!clferry_due());
}
