struct solver;

extern int foreign_count;

double *foreign_array(int n);
struct solver *new_solver(int n);
double *new_weights(int n);
double solve(struct solver *solver, double *table);
double sweep(struct solver *solver, double *table, double weight);
void report(double value);
