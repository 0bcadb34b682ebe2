#include "base/budget.h"

#include <stdatomic.h>

#define QUEUED_TIGHT ((int64_t)(24 * MIB))
#define QUEUED_FULL ((int64_t)(48 * MIB))
#define TOTAL ((int64_t)(512 * MIB))
#define SPARE_DIVISOR 3

/* Together with QUEUED_FULL they stay under TOTAL, so that no use can starve another. */
static const size_t shares[BUDGET_USE_COUNT] = {
    [BUDGET_WINDOW] = 48 * MIB, [BUDGET_STATE] = 256 * MIB};

static _Atomic int64_t queued;
static _Atomic size_t taken[BUDGET_USE_COUNT];

void budget_count_queued(int64_t bytes) { queued += bytes; }

bool budget_is_tight(void) { return queued >= QUEUED_TIGHT; }

bool budget_is_full(void) { return queued >= QUEUED_FULL; }

/* A window takes memory only once it is used, and then a queue counts it. */
bool budget_is_spent(void) { return queued + (int64_t)taken[BUDGET_STATE] >= TOTAL; }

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

bool budget_hold(size_t *held, size_t size) {
    if (size <= *held) budget_give_back(BUDGET_STATE, *held - size);
    else if (!budget_take(BUDGET_STATE, size - *held)) return false;
    *held = size;
    return true;
}
