/* The runtime's own interface, as another language would call it. */
#include <string.h>

#include "clferry.h"
#include "legs.h"

int main(void) {
    struct { int steps; unsigned hash; } state = {0, 1};
    void *saved;
    size_t bytes;
    if (clferry_restore(&saved, &bytes)) memcpy(&state, saved, bytes);
    for (steps = state.steps; state.steps < 4; state.steps++) {
        clferry_mark(&state, sizeof state);
        state.hash = state.hash * 31 + state.steps;
        count_step();
    }
    return fprintf(OPEN_TRACE(), "%u\n", state.hash) < 0;
}
