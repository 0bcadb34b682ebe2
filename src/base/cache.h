/* A bounded map that owns its keys and values and drops the least recently used. */
#pragma once

#include "base/list.h"
#include "base/table.h"

struct cache {
    struct table entries;
    struct list by_use;
    size_t limit;
    void (*release)(void *value);
};

void cache_init(struct cache *cache, size_t limit, void (*release)(void *value));
/* The value lives until the next cache_put. */
void *cache_get(struct cache *cache, struct str key);
/* Adds or replaces. Without memory it releases the value and returns false. */
bool cache_put(struct cache *cache, struct str key, void *value);
void cache_free(struct cache *cache);
