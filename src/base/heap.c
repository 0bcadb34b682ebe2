#include "base/heap.h"

/* Joins two trees, of which the first may be NULL, and returns the root. */
static struct heap_node *meld(struct heap_node *a, struct heap_node *b) {
    if (!a) return b;
    struct heap_node *root = b->key < a->key ? b : a, *other = root == a ? b : a;
    other->before = root;
    other->next = root->child;
    if (root->child) root->child->before = other;
    root->child = other;
    return root;
}

/* Joins them in pairs from the first, and then the pairs from the last. */
static struct heap_node *meld_siblings(struct heap_node *first) {
    struct heap_node *pairs = NULL, *root = NULL;
    while (first) {
        struct heap_node *second = first->next, *rest = second ? second->next : NULL;
        struct heap_node *pair = meld(second, first);
        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    for (struct heap_node *next; pairs; pairs = next) {
        next = pairs->next;
        root = meld(root, pairs);
    }
    return root;
}

void heap_add(struct heap *heap, struct heap_node *node) {
    node->child = NULL;
    heap->top = meld(heap->top, node);
}

void heap_remove(struct heap *heap, struct heap_node *node) {
    if (node == heap->top) {
        heap->top = NULL;
    } else {
        *(node->before->child == node ? &node->before->child : &node->before->next) = node->next;
        if (node->next) node->next->before = node->before;
    }
    if (node->child) heap->top = meld(heap->top, meld_siblings(node->child));
}
