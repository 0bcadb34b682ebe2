/* An intrusive pairing heap, which keeps the node with the least key on top. It allocates nothing.
 * Adding takes constant time, and removing any node takes logarithmic time on average. */
#pragma once

#include "base/macros.h"

struct heap_node {
    uint64_t key; /* It must not change while the node is in a heap. */
    struct heap_node *child, *next;
    struct heap_node *before; /* The sibling before it or, for a first child, its parent. */
};

/* A zeroed heap is empty. */
struct heap {
    struct heap_node *top;
};

void heap_add(struct heap *heap, struct heap_node *node);
/* The node is in that heap. */
void heap_remove(struct heap *heap, struct heap_node *node);
