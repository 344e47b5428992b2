/* The keeper saves and restores the variables of a program that `clferry cc` has built.
 *
 * Memory that can be kept is a set of regions: variables, heap blocks, mappings. A survey walks from the
 * variables along typed pointers. A mark stores the bytes of each region reached, and for each pointer in
 * them a reference that holds in any process. A restart finds the regions again, or allocates them, and
 * turns the references back into addresses.
 *
 * Each object file with a mark carries a copy. The entry points are weak, so the linker picks one copy. */
#define _GNU_SOURCE
#define CLFERRY_EXPORT __attribute__((weak, visibility("default")))

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "clferry.c"
#include "inserted.h"

/* Each part uses only those above it. */
#include "support.c"
#include "regions.c"
#include "process.c"
#include "files.c"
#include "survey.c"
#include "references.c"
#include "save.c"
#include "restore.c"
#include "frames.c"
