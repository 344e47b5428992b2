// The same measurement as measure.rs, by the Global Arrays toolkit.
// Arguments: seconds for each case, then the operation, rows and columns of each. It prints seconds for one call.

#include <ga.h>
#include <macdecls.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 2048 };

static double measure(int array, char operation, int rows, int columns, double *buffer, double least) {
    int low[] = {SIDE, 0}, high[] = {SIDE + rows - 1, columns - 1};
    double scale = 0.5, began = MPI_Wtime();
    long calls = 0;
    GA_Init_fence();
    for (long batch = 1; calls == 0 || MPI_Wtime() - began < least; batch = 1 + calls / 4) {
        for (long call = 0; call < batch; call++) {
            switch (operation) {
            case 'p': NGA_Put(array, low, high, buffer, &columns); break;
            case 'g': NGA_Get(array, low, high, buffer, &columns); break;
            default: NGA_Acc(array, low, high, buffer, &columns, &scale);
            }
        }
        calls += batch;
    }
    GA_Fence();
    return (MPI_Wtime() - began) / calls;
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    GA_Initialize();
    MA_init(C_DBL, 1 << 20, 1 << 20);
    int extents[] = {2 * SIDE, SIDE}, pieces[] = {2, 1}, starts[] = {0, SIDE, 0};
    int array = NGA_Create_irreg(C_DBL, 2, extents, "array", pieces, starts);
    GA_Zero(array);
    double *buffer = malloc(sizeof(double) * SIDE * SIDE);
    for (int at = 0; at < SIDE * SIDE; at++) buffer[at] = 1;

    for (int at = 2; at + 2 < count; at += 3) {
        if (GA_Nodeid() == 0) {
            int rows = atoi(arguments[at + 1]), columns = atoi(arguments[at + 2]);
            measure(array, arguments[at][0], rows, columns, buffer, 0);
            printf("%e\n", measure(array, arguments[at][0], rows, columns, buffer, atof(arguments[1])));
        }
        GA_Sync();
    }
    GA_Destroy(array);
    GA_Terminate();
    MPI_Finalize();
}
