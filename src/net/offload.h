/* Does work that would hold a loop up on one background thread, a job at a time. The thread starts
 * with the first job. */
#pragma once

#include "net/loop.h"

/* Parsers that recurse as deep as their input is long may run there. */
#define OFFLOAD_STACK (256 * MIB)

/* It lies in an allocation that holds all that the work reads and writes. */
struct offload {
    void (*work)(struct offload *job);
    void (*free)(struct offload *job); /* Either thread may call it. */
    /* The rest is private, and starts zeroed. */
    struct list link;
    struct watch watch;
    int wakeup;
    enum { OFFLOAD_UNSTARTED, OFFLOAD_QUEUED, OFFLOAD_ABANDONED, OFFLOAD_DONE } state;
};

/* Wakes the task once the work is done. A job starts only once. */
MUST_USE bool offload_start(struct offload *job, struct task *task);
/* Until this is true, nothing that the work uses may be touched. */
bool offload_is_done(struct offload *job);
/* Frees the job, now or after its work. Safe on one that was never started. */
void offload_free(struct offload *job);
/* Blocks until every job that was given to offload_free is gone. */
void offload_await_frees(void);
