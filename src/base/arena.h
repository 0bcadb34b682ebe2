/* Memory with one lifetime, for start-up and for commands. When none is left the process ends, so
 * code that serves connections does not use it. */
#pragma once

#include "base/str.h"

/* A zeroed arena is empty. */
struct arena {
    struct arena_piece *last;
};

/* Ends the process if the allocation failed. */
__attribute__((returns_nonnull)) void *must_have(void *memory);

/* Zeroed memory for count items. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
char *arena_copy(struct arena *arena, struct str s);
PRINTF(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
/* Returns items, or a larger copy, with room for item number count. Use it through ARENA_PUSH. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);
void arena_free(struct arena *arena);

/* Appends to a struct with `items` and `count`, which only this macro has ever filled. */
#define ARENA_PUSH(arena, list, ...)                                                             \
    do {                                                                                         \
        (list)->items =                                                                          \
            arena_grow(arena, (list)->items, (list)->count, sizeof(__typeof__(*(list)->items))); \
        (list)->items[(list)->count] = (__VA_ARGS__);                                            \
        (list)->count++;                                                                         \
    } while (0)

struct strings {
    const char **items;
    size_t count;
};

bool strings_have(const struct strings *strings, struct str s);
/* A copy that ends in NULL, for exec. */
char **strings_to_argv(struct arena *arena, const struct strings *strings);
