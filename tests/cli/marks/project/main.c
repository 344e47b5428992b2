#include "legs.h"
#include "project.h"

void report(double value) { STEP("%g", value); }

int main(void) {
    struct solver *solver = new_solver(2);
    double *weights = new_weights(4), *table = foreign_array(1);
    int turn, unused;
#pragma clferry leave(table)
    *table = 3;
    OPEN_TRACE();
    for (turn = 0; turn < 3; turn++) weights[turn + 1] = sweep(solver, table, weights[turn] + 1);
    return fprintf(trace, "%g\n", weights[3]) < 0;
}
