/* Each line that ends in a comment is a compile error with these words, and no other is. */
#include <alloca.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

int marked(int n) {
#pragma clferry checkpoint
    return n;
}

void variables(int n, ...) {
    va_list rest;                         /* cannot keep `rest`, a va_list */
    double *scratch = alloca(n);          /* add keep(scratch[0:LENGTH]) */
    double *told = alloca(n);
    int *literal = (int[]){1, 2};         /* a compound literal */
    int *grown = sbrk(n);                 /* memory from sbrk */
    FILE *plot = popen("gnuplot", "w");   /* a stream from popen */
    static _Thread_local int own;         /* local to both a thread and a function */
    jmp_buf back;
    va_start(rest, n);
    while (n--) {
        int file = open("log", O_RDONLY); /* a descriptor from inside the loop */
        if (setjmp(back)) return;         /* the place that setjmp saves */
#pragma clferry checkpoint keep(told[0:1])
        fprintf(plot, "%d %g %g %d %d %d %d", va_arg(rest, int), *scratch, *told, *literal, *grown, own++, file);
    }
}

int places(int n) {
    n = marked(n) + marked(1 - n);        /* make it a statement of its own */
#pragma clferry checkpoint keep(n[0:1])   /* neither a pointer nor an array */
    while (n--)
#pragma clferry checkpoint                /* between the statements of a block */
        n /= 2;
    return n;
}
