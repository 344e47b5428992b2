// Conjugate gradients for Poisson's equation on an n by n grid with zeros around it. The right-hand side
// is made from a known answer. Sums are trees of a fixed shape, so a device always gives the same bits.

#define GROUP 256

// Places in `scalars`.
enum { SQUARED_RESIDUAL, ALPHA, BETA };

uint mix32(uint x) {
    x ^= x >> 16; x *= 0x7feb352du; x ^= x >> 15; x *= 0x846ca68bu;
    return x ^ (x >> 16);
}

// A slope with noise on it, in 1024ths so that the right-hand side is exact.
float answer(int x, int y, int n) {
    if (x < 0 || y < 0 || x >= n || y >= n) return 0;
    return (256 + 512 * (x + 2 * y) / n + mix32(y * n + x) % 256) * 0x1p-10f;
}

float group_sum(float mine, local float *tree) {
    int me = get_local_id(0);
    tree[me] = mine;
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) tree[me] += tree[me + reach];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return tree[0];
}

void save_partial_sum(float mine, local float *tree, global float *partial) {
    float sum = group_sum(mine, tree);
    if (get_local_id(0) == 0) partial[get_group_id(0)] = sum;
}

// For a launch of one group.
float total(global const float *partial, int n, local float *tree) {
    float mine = 0;
    for (int group = get_local_id(0); group * GROUP < n * n; group += GROUP) mine += partial[group];
    return group_sum(mine, tree);
}

// An exact solution leaves nothing to divide by.
float ratio(float a, float b) { return b > 0 ? a / b : 0; }

// The first guess is zero, so the residual is the right-hand side.
kernel void start(global float *r, global float *partial, int n) {
    local float tree[GROUP];
    int i = get_global_id(0), x = i % n, y = i / n;
    float b = 0;
    if (i < n * n) {
        b = 4 * answer(x, y, n) - answer(x - 1, y, n) - answer(x + 1, y, n) - answer(x, y - 1, n) - answer(x, y + 1, n);
        r[i] = b;
    }
    save_partial_sum(b * b, tree, partial);
}

// `residual` is a root mean square.
kernel void measure(global const float *partial, global float *scalars, global float *residual, int n) {
    local float tree[GROUP];
    float squared = total(partial, n, tree);
    if (get_local_id(0) == 0) {
        scalars[BETA] = ratio(squared, scalars[SQUARED_RESIDUAL]);
        scalars[SQUARED_RESIDUAL] = squared;
        *residual = sqrt(squared) / n;
    }
}

kernel void redirect(global float *p, global const float *r, global const float *scalars, int n) {
    int i = get_global_id(0);
    if (i < n * n) p[i] = r[i] + scalars[BETA] * p[i];
}

kernel void laplace(global const float *p, global float *q, global float *partial, int n) {
    local float tree[GROUP];
    int i = get_global_id(0), x = i % n, y = i / n;
    float product = 0;
    if (i < n * n) {
        float around = (x > 0 ? p[i - 1] : 0) + (x < n - 1 ? p[i + 1] : 0)
                     + (y > 0 ? p[i - n] : 0) + (y < n - 1 ? p[i + n] : 0);
        q[i] = 4 * p[i] - around;
        product = p[i] * q[i];
    }
    save_partial_sum(product, tree, partial);
}

kernel void step_length(global const float *partial, global float *scalars, int n) {
    local float tree[GROUP];
    float curvature = total(partial, n, tree);
    if (get_local_id(0) == 0) scalars[ALPHA] = ratio(scalars[SQUARED_RESIDUAL], curvature);
}

kernel void advance(global float *x, global float *r, global const float *p, global const float *q,
                    global const float *scalars, global float *partial, int n) {
    local float tree[GROUP];
    int i = get_global_id(0);
    float left = 0;
    if (i < n * n) {
        x[i] += scalars[ALPHA] * p[i];
        left = r[i] -= scalars[ALPHA] * q[i];
    }
    save_partial_sum(left * left, tree, partial);
}
