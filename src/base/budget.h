/* The one account of the memory that traffic holds in this process, for every protocol and decoder.
 * A connection can always buffer a small block each way, so a few greedy peers slow themselves down
 * and nobody is shut out. Any thread may use it. */
#pragma once

#include "base/str.h"

#define BUDGET_SPENT "too many bytes wait in buffers"

enum budget_use {
    BUDGET_WINDOW, /* Bytes that a peer is invited to send. */
    BUDGET_STATE,  /* What a request holds beside its queues: a long head, a decoder. */
    BUDGET_USE_COUNT,
};

/* Counts bytes that queues hold already, or with a negative number no longer. */
void budget_count_queued(int64_t bytes);
/* Whether queues hold so much that each should take only a small block. */
bool budget_is_tight(void);
/* Whether they hold so much that nothing may be kept, or invited, that can be done without. */
bool budget_is_full(void);
/* Whether all of it is used, so that whoever holds more than a small block and gets more loses. */
bool budget_is_spent(void);

/* False: there is no room, and nothing was taken. */
MUST_USE bool budget_take(enum budget_use use, size_t bytes);
/* The same on speculation, which gets only the first part of that room. */
MUST_USE bool budget_take_spare(enum budget_use use, size_t bytes);
void budget_give_back(enum budget_use use, size_t bytes);
/* Takes or gives back BUDGET_STATE, so that *held becomes size. False: there is no room for that.
 */
bool budget_hold(size_t *held, size_t size);
