#include "broker/mcp/text_job.h"

#define INLINE_MAX (64 * KIB) /* So much is read in a millisecond or two. */

static void work(struct offload *offload) {
    struct text_job *job = CONTAINER_OF(offload, struct text_job, offload);
    job->read(job);
}

static void release(struct offload *offload) {
    struct text_job *job = CONTAINER_OF(offload, struct text_job, offload);
    buf_free(&job->kept);
    job->free(job);
}

bool text_job_start(struct text_job *job, struct buf *text, struct task *task) {
    job->text = buf_view(text);
    if (text->len <= INLINE_MAX) {
        job->read(job);
        return true;
    }
    job->offload = (struct offload){work, release};
    if (offload_start(&job->offload, task)) job->lent = text;
    return job->lent;
}

bool text_job_is_done(struct text_job *job) {
    if (job->lent && offload_is_done(&job->offload)) job->lent = NULL;
    return !job->lent;
}

void text_job_free(struct text_job *job) {
    if (text_job_is_done(job)) {
        job->free(job);
        return;
    }
    job->kept = *job->lent;
    *job->lent = buf_with_limit(job->kept.limit);
    offload_free(&job->offload);
}
