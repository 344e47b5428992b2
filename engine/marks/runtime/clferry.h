/* Checkpoint marks for programs that run under `clferry run`. Build clferry.c with the program.
 *
 *     ...create the context, the kernels and the buffers...
 *     if (clferry_restore(&saved, &bytes)) memcpy(&state, saved, bytes);
 *     for (; state.step < steps; state.step++) {
 *         clferry_mark(&state, sizeof state);
 *         ...
 *     }
 *
 * Without clferry every function returns 0 and does nothing. Call them from one thread. */
#ifndef CLFERRY_H
#define CLFERRY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Ends the set-up; call it once. On a restart it returns 1: the device's buffers are as they were at the
 * last mark, and *state is that mark's bytes, which are the caller's to free. Otherwise it returns 0. */
int clferry_restore(void **state, size_t *bytes);

/* Whether a mark is wanted now, for a state that is costly to gather. After 1, call clferry_mark next. */
int clferry_due(void);

/* If a mark is due, makes these bytes and the device's buffers what a restart restores. */
void clferry_mark(const void *state, size_t bytes);

/* Addresses change with a restart, and these numbers do not. It is 0 for what is no live OpenCL object. */
uint64_t clferry_number(const void *handle);

/* The object of that number, not retained, or NULL. */
void *clferry_handle(uint64_t number);

#ifdef __cplusplus
}
#endif
#endif
