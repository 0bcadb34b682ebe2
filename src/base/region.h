/* Many small pieces with one lifetime and one budget. An allocation never fails: a caller whose
 * input it does not trust asks region_is_spent in each loop. */
#pragma once

#include "base/arena.h"

/* Zero all but the budget. It holds no memory until some is asked for. */
struct region {
    size_t budget, spent;
    char *next;
    size_t room;
    struct arena arena;
};

/* Zeroed memory. */
__attribute__((returns_nonnull)) void *region_alloc(struct region *region, size_t size);
#define REGION_NEW(region, type) ((type *)region_alloc(region, sizeof(type)))
/* a and b as one, followed by a NUL. */
struct str region_join(struct region *region, struct str a, struct str b);
static inline bool region_is_spent(const struct region *region) {
    return region->spent > region->budget;
}
void region_free(struct region *region);
