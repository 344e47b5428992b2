#include <stdlib.h>

#include "project.h"

#define CELLS(solver) ((solver)->n)

struct solver { int n; double *own, *foreign; };

double *new_weights(int n) { return calloc(n, sizeof(double)); }

struct solver *new_solver(int n) {
    struct solver *solver = malloc(sizeof *solver);
    solver->n = n, solver->own = new_weights(n), solver->foreign = foreign_array(n);
    return solver;
}

double solve(struct solver *solver, double *table) {
    double sum = 0;
    int i;
    for (i = 0; i < solver->n; i++) {
#pragma clferry checkpoint keep(solver->foreign[0:CELLS(solver)])
        solver->foreign[i] += solver->own[i] += i + *table;
        report(sum += solver->foreign[i] + foreign_count++);
    }
    return sum;
}
