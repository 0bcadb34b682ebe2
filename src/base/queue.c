#include "base/queue.h"

#include <stdlib.h>

#include "base/budget.h"

#define QUEUE_MAX (256 * MIB)

static _Thread_local char *spares[128];
static _Thread_local size_t spare_count;

static _Thread_local int64_t uncounted_bytes; /* So that threads seldom write to what they share. */

static void count_held(int64_t bytes) {
    uncounted_bytes += bytes;
    if (llabs(uncounted_bytes) < (int64_t)(8 * QUEUE_BLOCK)) return;
    budget_count_queued(uncounted_bytes);
    uncounted_bytes = 0;
}

size_t queue_block(void) { return budget_is_tight() ? QUEUE_SMALL_BLOCK : QUEUE_BLOCK; }

static void release(struct queue *queue) {
    count_held(-(int64_t)queue->capacity);
    if (queue->data && queue->sensitive) explicit_bzero(queue->data, queue->end);
    if (queue->capacity == QUEUE_BLOCK && spare_count < COUNT(spares))
        spares[spare_count++] = queue->data;
    else free(queue->data);
    *queue = (struct queue){.failed = queue->failed};
}

static bool relocate(struct queue *queue, size_t capacity) {
    char *data = capacity == QUEUE_BLOCK && spare_count ? spares[--spare_count] : malloc(capacity);
    if (!data) return false;
    count_held((int64_t)capacity);
    struct queue moved = {
        data, 0, (uint32_t)queue_len(queue), (uint32_t)capacity, queue->failed, queue->sensitive};
    if (queue->data) memcpy(data, queue->data + queue->start, moved.end);
    release(queue);
    *queue = moved;
    return true;
}

char *queue_reserve(struct queue *queue, size_t min, size_t *room) {
    if (!queue->data || queue->capacity - queue->end < min) {
        size_t needed = queue_len(queue) + min, capacity = queue_block();
        while (capacity < needed && capacity < QUEUE_MAX) capacity *= 2;
        if (capacity < needed || !relocate(queue, capacity)) {
            queue->failed = true;
            return NULL;
        }
    }
    *room = queue->capacity - queue->end;
    return queue->data + queue->end;
}

void queue_commit(struct queue *queue, size_t len) {
    queue->end += (uint32_t)len;
    if (queue->start == queue->end) release(queue);
}

void queue_add_slowly(struct queue *queue, struct str s) {
    size_t room;
    char *at = s.len ? queue_reserve(queue, s.len, &room) : NULL;
    if (!at) return;
    memcpy(at, s.ptr, s.len);
    queue->end += (uint32_t)s.len;
}

void queue_add_number(struct queue *queue, uint64_t value, unsigned base) {
    char digits[64];
    size_t at = sizeof digits;
    do {
        digits[--at] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    queue_add(queue, (struct str){digits + at, sizeof digits - at});
}

void queue_drop(struct queue *queue, size_t len) {
    queue->start += (uint32_t)len;
    if (queue->start == queue->end) release(queue);
}

void queue_move(struct queue *to, struct queue *from, size_t len) {
    bool sensitive = to->sensitive || from->sensitive;
    to->sensitive = sensitive;
    if (!to->data && !to->failed && len == queue_len(from)) {
        *to = *from;
        to->sensitive = sensitive;
        *from = (struct queue){0};
        return;
    }
    queue_add(to, str_first(queue_view(from), len));
    queue_drop(from, len);
}

void queue_shrink(struct queue *queue) {
    size_t len = queue_len(queue);
    if (len && len <= queue->capacity / 4) relocate(queue, len);
}

void queue_free(struct queue *queue) {
    release(queue);
    queue->failed = false;
}

void queue_free_spares(void) {
    while (spare_count) free(spares[--spare_count]);
}
