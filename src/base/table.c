#include "base/table.h"

#include <stdlib.h>

#include "base/arena.h"

/* FNV-1a, started from an address that the loader chose at random, so that a client cannot
 * prepare keys that collide. */
uint64_t table_hash(struct str key) {
    static const char seed;
    uint64_t hash = 0xcbf29ce484222325 ^ (uintptr_t)&seed;
    for (size_t i = 0; i < key.len; i++) hash = (hash ^ (unsigned char)key.ptr[i]) * 0x100000001b3;
    return hash ^ (hash >> 32);
}

/* The key's slot, or the free one where it would go. */
static struct table_slot *probe(const struct table *table, struct str key, uint64_t hash) {
    for (size_t i = hash;; i++) {
        struct table_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->value || (slot->hash == hash && str_eq(slot->key, key))) return slot;
    }
}

static bool grow(struct table *table) {
    struct table larger = {.capacity = MAX(2 * table->capacity, 16), .count = table->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        const struct table_slot *slot = &table->slots[i];
        if (slot->value) *probe(&larger, slot->key, slot->hash) = *slot;
    }
    free(table->slots);
    *table = larger;
    return true;
}

void *table_get(const struct table *table, struct str key) {
    return table->count ? probe(table, key, table_hash(key))->value : NULL;
}

bool table_put(struct table *table, struct str key, void *value) {
    if (2 * table->count >= table->capacity && !grow(table)) return false;
    uint64_t hash = table_hash(key);
    struct table_slot *slot = probe(table, key, hash);
    table->count += !slot->value;
    *slot = (struct table_slot){key, hash, value};
    return true;
}

void table_must_put(struct table *table, struct str key, void *value) {
    if (!table_put(table, key, value)) must_have(NULL);
}

void table_remove(struct table *table, struct str key) {
    struct table_slot *slot = table->count ? probe(table, key, table_hash(key)) : NULL;
    if (!slot || !slot->value) return;
    /* Moves back each later entry that could not be found across the gap. */
    size_t mask = table->capacity - 1, gap = (size_t)(slot - table->slots);
    for (size_t i = (gap + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
        if (((i - table->slots[i].hash) & mask) < ((i - gap) & mask)) continue;
        table->slots[gap] = table->slots[i];
        gap = i;
    }
    table->slots[gap] = (struct table_slot){0};
    table->count--;
}

void table_free(struct table *table) {
    free(table->slots);
    *table = (struct table){0};
}
