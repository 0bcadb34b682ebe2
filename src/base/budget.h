/* The one account of the memory that traffic holds in this process, for every protocol and decoder.
 * A connection can always buffer a small block each way, so a few greedy peers slow themselves down
 * and nobody is shut out. Any thread may use it. */
#pragma once

#include "base/str.h"

/* The detail of each refusal for want of room. gate_fail knows it by its address. */
extern const char budget_spent[];

enum budget_use {
    BUDGET_WINDOW, /* Bytes that a peer is invited to send. */
    BUDGET_STATE,  /* What a request holds beside its queues: a long head, a decoder. */
    BUDGET_BODY,   /* A body, or a message in one, that is kept whole to be judged or signed. */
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
/* For what grows and shrinks: makes *held the new size, of which up to a small block is free. It
 * starts at 0 and must end there. False: there is no room, and nothing has changed. */
bool budget_hold(enum budget_use use, size_t *held, size_t size);

/* For the metrics. Each thread may be late with half a MiB of its queues. */
size_t budget_queued(void);
size_t budget_taken(enum budget_use use);
