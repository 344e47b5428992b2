/* Nothing here shows that it leads to a mark. */
#include "project.h"

double sweep(struct solver *solver, double *table, double weight) {
    static int calls;
    double result = weight * solve(solver, table);
    return result + calls++;
}
