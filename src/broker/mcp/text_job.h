/* Reads a message's text: a short one at once, and a long one on another thread, with no copy. */
#pragma once

#include "broker/gate/gate.h"
#include "net/offload.h"

/* It lies in the allocation that holds what `read` finds. Its owner sets the two functions. Neither
 * may touch a transaction. */
struct text_job {
    void (*read)(struct text_job *job);
    void (*free)(struct text_job *job);
    /* What `read` may use. */
    struct str text;
    const struct profile *profile;
    struct request server; /* Only its host and port. */
    /* The rest is private, and starts zeroed. */
    struct offload offload;
    struct buf *lent; /* While the other thread may be reading it. */
    struct buf kept;
    struct generation *generation; /* The profile's. */
};

/* The text must stay as it is until the job is done or freed. A job that is done may start again.
 * False: no resources. */
MUST_USE bool text_job_start(struct text_job *job, struct buf *text, const struct gate_txn *txn);
/* Until this is true, nothing that `read` writes may be touched. That wakes the transaction. */
bool text_job_is_done(struct text_job *job);
/* Call it before the transaction is closed. If the text is still being read, this takes it and
 * leaves its buffer empty. */
void text_job_free(struct text_job *job);
