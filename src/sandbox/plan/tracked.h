/* Which files git tracks, read from the indexes of a project and its submodules. An index is read
 * only when it is asked about, and only as far as the answer. */
#pragma once

#include "base/arena.h"

/* It starts with the first two, and the rest zeroed. */
struct tracked {
    struct arena *arena;
    const char *project; /* A real path. Nothing outside it is tracked. */
    struct tracked_index *indexes;
};

struct tracked_files {
    const char *top;      /* Of the working tree that has them. */
    struct strings paths; /* Absolute. */
    struct strings ids;   /* Of what is staged for each, in hexadecimal. */
};

/* The tracked file at this real path or, for a folder, up to max of those below it. */
struct tracked_files tracked_find(struct tracked *tracked, const char *path, size_t max);
void tracked_close(struct tracked *tracked);
