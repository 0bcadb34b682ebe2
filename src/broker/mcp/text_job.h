/* Reads a message's text: a short one at once, and a long one on another thread, with no copy. */
#pragma once

#include "base/buf.h"
#include "net/offload.h"

/* It lies in the allocation that holds what `read` finds. Its owner sets the two functions. Neither
 * may touch a transaction. */
struct text_job {
    void (*read)(struct text_job *job);
    void (*free)(struct text_job *job);
    struct str text;
    /* The rest is private, and starts zeroed. */
    struct offload offload;
    struct buf *lent; /* While the other thread may be reading it. */
    struct buf kept;
};

/* The text must stay as it is until the job is done or freed. False: no resources. */
MUST_USE bool text_job_start(struct text_job *job, struct buf *text, struct task *task);
/* Until this is true, nothing that `read` writes may be touched. The task is woken for it. */
bool text_job_is_done(struct text_job *job);
/* If the text is still being read, this takes it and leaves its buffer empty. */
void text_job_free(struct text_job *job);
