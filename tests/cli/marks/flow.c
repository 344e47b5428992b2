/* Marks in nested loops, in called functions, and behind every kind of statement. */
#include "legs.h"

typedef struct { int x, y; } pair;

static int effects;

static int effect(int value) { return effects++, value; }

static int leaf(int depth, pair at, int *sum) {
    int doubled = effect(depth * 2);
#pragma clferry checkpoint
    *sum += doubled + at.x;
    STEP("leaf %d %d %d, sum %d, effects %d", depth, at.x, at.y, *sum, effects);
    return *sum % 7 + 1;
}

static int descend(int depth, int *sum) {
    int own = depth * 100;
    if (!depth) return leaf(0, (pair){effect(1), 2}, sum);
    return own + descend(depth - 1, sum);
}

static void relax(int n, double grid[n][n]) {
    for (int i = 0; i < 2; i++) {
        double row[n + i];
        for (int j = 0; j < n + i; j++) row[j] = grid[i][j % n] + j;
        {
            int i = 40;
#pragma clferry checkpoint
            grid[1][1] += i;
        }
        grid[i][0] = row[n + i - 1];
        STEP("relax %d %g %g", i, grid[i][0], grid[1][1]);
    }
}

int main(void) {
    int sum = 0, turn = 0;
    pair at = {3, 4};
    double grid[3][3] = {{1, 2, 3}, {4, 5, 6}};
    OPEN_TRACE();
    do {
        switch (effect(turn)) {
        case 0:
            for (int i = 0; i < 1; i++)
                while (leaf(1, at, &sum) && at.y++ < 5) effects += 10;
            break;
        case 1: {
            int first = effect(5), second = descend(2, &sum), third = effect(first + second);
            at.x += third;
        } /* fall through */
        case 2:
            if (turn == 2 && leaf(2, at, &sum) > 0) relax(3, grid);
            else at.y += effect(1) ? leaf(3, at, &sum) : 0;
            break;
        default:
            for (int i = leaf(4, at, &sum) * 0; i < 1; i += leaf(6, at, &sum)) effects++;
            for (int i = 0; i < leaf(5, at, &sum) * 0 + 1; i += effect(1)) effects++;
        }
    } while (++turn < 4);

again:
#pragma clferry checkpoint
    STEP("again %d %d", turn, effects);
    if (++turn < 6) goto again;

    fprintf(trace, "%d %d %d %d %g\n", sum, at.x, at.y, effects, grid[0][0]);
    return 0;
}
