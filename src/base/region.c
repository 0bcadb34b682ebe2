#include "base/region.h"

#define BLOCK_BYTES (8 * KIB)

void *region_alloc(struct region *region, size_t size) {
    size = (size + sizeof(void *)) & ~(sizeof(void *) - 1);
    region->spent += size;
    if (size > BLOCK_BYTES / 8) return arena_alloc(&region->arena, 1, size);
    if (size > region->room) {
        region->next = arena_alloc(&region->arena, 1, BLOCK_BYTES);
        region->room = BLOCK_BYTES;
    }
    region->next += size;
    region->room -= size;
    return region->next - size;
}

struct str region_join(struct region *region, struct str a, struct str b) {
    char *joined = region_alloc(region, a.len + b.len + 1);
    if (a.len) memcpy(joined, a.ptr, a.len);
    if (b.len) memcpy(joined + a.len, b.ptr, b.len);
    return (struct str){joined, a.len + b.len};
}

void region_free(struct region *region) {
    arena_free(&region->arena);
    *region = (struct region){.budget = region->budget};
}
