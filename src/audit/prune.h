/* Retention. It removes the oldest records, and appends one that names the last of them, so that
 * the chain can still be verified from there. */
#pragma once

#include "store/store.h"

/* The words before that link, in the record's detail. */
#define PRUNE_NOTE "removed the records up to "

/* Records age by the time that passes, or a clock that jumps ahead would prune them all. */
struct prune_clock {
    uint64_t boot_ms;
};

struct prune_clock prune_clock_start(void);
uint64_t prune_clock_ms(struct prune_clock clock);

/* If the log is over store->retention, removes up to `most` records. Sets *has_more if the next
 * step should follow soon. */
MUST_USE bool prune_step(struct store *store, uint64_t now_ms, uint64_t most, bool *has_more,
                         struct error *err);
