/* Another compiler builds this. */
#include <stdlib.h>

int foreign_count;

double *foreign_array(int n) { return calloc(n, sizeof(double)); }
