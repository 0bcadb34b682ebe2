#include "audit/tally.h"

#include <stdlib.h>

void count_add(struct count *count, const struct record *event) {
    count->events++;
    count->bytes_in += event->bytes_in;
    count->bytes_out += event->bytes_out;
}

struct count *tally_find(struct tally *tally, struct str name) {
    if (!name.len) return NULL;
    struct count *count = table_get(&tally->by_name, name);
    if (!count) {
        tally->is_full = tally->count == TALLY_NAMES_MAX;
        if (tally->is_full) return NULL;
        count = arena_alloc(&tally->arena, 1, sizeof *count);
        count->name = arena_copy(&tally->arena, name);
        table_must_put(&tally->by_name, (struct str){count->name, name.len}, count);
        ARENA_PUSH(&tally->arena, tally, count);
    }
    return count;
}

struct count *tally_add(struct tally *tally, struct str name, const struct record *event) {
    struct count *count = tally_find(tally, name);
    if (count) count_add(count, event);
    return count;
}

static int compare(const void *first, const void *second, void *by_bytes) {
    const struct count *a = *(struct count *const *)first, *b = *(struct count *const *)second;
    uint64_t of_a = *(bool *)by_bytes ? a->bytes_in + a->bytes_out : a->events;
    uint64_t of_b = *(bool *)by_bytes ? b->bytes_in + b->bytes_out : b->events;
    return of_a == of_b ? strcmp(a->name, b->name) : of_a > of_b ? -1 : 1;
}

static void sort(struct tally *tally, bool by_bytes) {
    if (tally->count)
        qsort_r(tally->items, tally->count, sizeof(struct count *), compare, &by_bytes);
}

void tally_sort_by_events(struct tally *tally) { sort(tally, false); }

void tally_sort_by_bytes(struct tally *tally) { sort(tally, true); }

void tally_free(struct tally *tally) {
    table_free(&tally->by_name);
    arena_free(&tally->arena);
}
