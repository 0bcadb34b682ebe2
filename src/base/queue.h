/* Bytes in flight, first in and first out. A queue borrows a block from its thread while it holds
 * bytes and gives it back when it runs empty, so an idle connection costs no buffer. Whoever adds
 * bytes bounds the length. */
#pragma once

#include "base/str.h"

#define QUEUE_BLOCK (64 * KIB)
#define QUEUE_SMALL_BLOCK (4 * KIB)

/* How much to read or queue at a time: a block, or a small one while the process's queues hold
 * much, as they do when many peers stall. */
size_t queue_block(void);

/* A zeroed queue is empty. */
struct queue {
    char *data;
    uint32_t start, end, capacity;
    bool failed;    /* An add found no memory, so bytes are missing. */
    bool sensitive; /* Wipe the block before it is given back. */
};

static inline size_t queue_len(const struct queue *queue) { return queue->end - queue->start; }
static inline struct str queue_view(const struct queue *queue) {
    return queue->data ? (struct str){queue->data + queue->start, queue_len(queue)} : STR("");
}

/* Makes room for at least min bytes at the end and returns it, with its size in *room. NULL: no
 * memory. Follow it with queue_commit, also for no bytes. */
MUST_USE char *queue_reserve(struct queue *queue, size_t min, size_t *room);
void queue_commit(struct queue *queue, size_t len);
/* As queue_add, which calls it when the block has no room. */
void queue_add_slowly(struct queue *queue, struct str s);
static inline void queue_add(struct queue *queue, struct str s) {
    if (queue->data && s.len && s.len <= queue->capacity - queue->end) {
        memcpy(queue->data + queue->end, s.ptr, s.len);
        queue->end += (uint32_t)s.len;
    } else {
        queue_add_slowly(queue, s);
    }
}
void queue_add_number(struct queue *queue, uint64_t value, unsigned base);
/* Drops the first len bytes. Views of the queue end here. */
void queue_drop(struct queue *queue, size_t len);
/* Moves the first len bytes of from to the end of to, without a copy when it can. */
void queue_move(struct queue *to, struct queue *from, size_t len);
/* How much of `from` to move to `to`, which has that room. What does not fit waits until `to` is
 * empty, since a block that is split is copied at every later step too. */
static inline size_t queue_movable(const struct queue *to, const struct queue *from, size_t room) {
    return queue_len(from) <= room ? queue_len(from) : queue_len(to) ? 0 : room;
}
/* Trades the block for a small allocation, before a long wait with few bytes. */
void queue_shrink(struct queue *queue);
void queue_free(struct queue *queue);
/* Frees this thread's spare blocks. Call it before the thread ends. */
void queue_free_spares(void);
