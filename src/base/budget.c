#include "base/budget.h"

#include <stdatomic.h>

#include "base/queue.h"

#define QUEUED_TIGHT ((int64_t)(24 * MIB))
#define QUEUED_FULL ((int64_t)(48 * MIB))
#define TOTAL ((int64_t)(512 * MIB))
#define SPARE_DIVISOR 3

const char budget_spent[] = "too many bytes wait in buffers";

/* QUEUED_FULL, state and bodies add up to TOTAL, so that no use can starve another. */
static const size_t shares[BUDGET_USE_COUNT] = {
    [BUDGET_WINDOW] = 48 * MIB, [BUDGET_STATE] = 256 * MIB, [BUDGET_BODY] = 208 * MIB};

static _Atomic int64_t queued;
static _Atomic size_t taken[BUDGET_USE_COUNT];

void budget_count_queued(int64_t bytes) { queued += bytes; }

bool budget_is_tight(void) { return queued >= QUEUED_TIGHT; }

bool budget_is_full(void) { return queued >= QUEUED_FULL; }

/* A window takes memory only once it is used, and then a queue counts it. */
bool budget_is_spent(void) {
    return queued + (int64_t)(taken[BUDGET_STATE] + taken[BUDGET_BODY]) >= TOTAL;
}

static bool take_within(enum budget_use use, size_t bytes, size_t most) {
    if (use == BUDGET_WINDOW ? budget_is_full() : budget_is_spent()) return false;
    if (atomic_fetch_add(&taken[use], bytes) + bytes <= most) return true;
    taken[use] -= bytes;
    return false;
}

bool budget_take(enum budget_use use, size_t bytes) { return take_within(use, bytes, shares[use]); }

bool budget_take_spare(enum budget_use use, size_t bytes) {
    return take_within(use, bytes, shares[use] / SPARE_DIVISOR);
}

void budget_give_back(enum budget_use use, size_t bytes) {
    if (bytes) taken[use] -= bytes;
}

static size_t cost_of(size_t size) { return size > QUEUE_SMALL_BLOCK ? size : 0; }

bool budget_hold(enum budget_use use, size_t *held, size_t size) {
    size_t before = cost_of(*held), after = cost_of(size);
    if (after <= before) budget_give_back(use, before - after);
    else if (!budget_take(use, after - before)) return false;
    *held = size;
    return true;
}

size_t budget_queued(void) {
    int64_t bytes = queued;
    return (size_t)MAX(bytes, 0);
}

size_t budget_taken(enum budget_use use) { return taken[use]; }
