#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

struct arena_piece {
    struct arena_piece *previous;
    max_align_t data[];
};

void *must_have(void *memory) {
    if (memory) return memory;
    fd_write_all(STDERR_FILENO, STR(PACKAGE_NAME ": out of memory\n"));
    _exit(125);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size) {
    bool fits = size == 0 || count < SIZE_MAX / 2 / size;
    struct arena_piece *piece = must_have(fits ? calloc(1, sizeof *piece + count * size) : NULL);
    piece->previous = arena->last;
    arena->last = piece;
    return piece->data;
}

char *arena_copy(struct arena *arena, struct str s) {
    char *copy = arena_alloc(arena, s.len + 1, 1);
    str_copy(copy, s.len + 1, s);
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0) text = NULL;
    va_end(args);
    char *copy = arena_copy(arena, str_of(must_have(text)));
    free(text);
    return copy;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size) {
    if (count & (count - 1)) return items; /* The capacity is the next power of two. */
    void *larger = arena_alloc(arena, MAX(2 * count, 1), size);
    if (count) memcpy(larger, items, count * size);
    return larger;
}

void arena_free(struct arena *arena) {
    while (arena->last) {
        struct arena_piece *piece = arena->last;
        arena->last = piece->previous;
        free(piece);
    }
}

bool strings_have(const struct strings *strings, struct str s) {
    for (size_t i = 0; i < strings->count; i++)
        if (str_eq(str_of(strings->items[i]), s)) return true;
    return false;
}

char **strings_to_argv(struct arena *arena, const struct strings *strings) {
    char **argv = arena_alloc(arena, strings->count + 1, sizeof(char *));
    for (size_t i = 0; i < strings->count; i++)
        argv[i] = arena_copy(arena, str_of(strings->items[i]));
    return argv;
}
