/* A hash table from strings to pointers. It borrows both, so a key usually lies in its value. */
#pragma once

#include "base/str.h"

struct table_slot {
    struct str key;
    uint64_t hash;
    void *value;
};

/* A zeroed table is empty. */
struct table {
    struct table_slot *slots;
    size_t capacity, count;
};

/* The hash that tables use. It differs from one process to the next. */
uint64_t table_hash(struct str key);
void *table_get(const struct table *table, struct str key);
/* Adds or replaces. The value is not NULL. False: no memory. */
MUST_USE bool table_put(struct table *table, struct str key, void *value);
/* The same, but a lack of memory ends the process, as in must_have. */
void table_must_put(struct table *table, struct str key, void *value);
void table_remove(struct table *table, struct str key);
void table_free(struct table *table);
