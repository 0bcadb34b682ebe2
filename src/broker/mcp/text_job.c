#include "broker/mcp/text_job.h"

/* A text within both is read in a millisecond or two. Each value costs as much as a long string. */
#define INLINE_MAX (64 * KIB)
#define INLINE_COMMAS_MAX 1024

static bool is_short(struct str text) {
    if (text.len > INLINE_MAX) return false;
    for (size_t i = 0; i <= INLINE_COMMAS_MAX && text.len; i++) str_take(&text, ',');
    return !text.len;
}

static void work(struct offload *offload) {
    struct text_job *job = CONTAINER_OF(offload, struct text_job, offload);
    job->read(job);
}

static void release(struct offload *offload) {
    struct text_job *job = CONTAINER_OF(offload, struct text_job, offload);
    buf_free(&job->kept);
    job->generation->worker_count--;
    job->free(job);
}

bool text_job_start(struct text_job *job, struct buf *text, const struct gate_txn *txn) {
    job->text = buf_view(text);
    job->profile = txn->client->profile;
    job->server = (struct request){.host = txn->request.host, .port = txn->request.port};
    job->generation = (struct generation *)txn->generation;
    if (is_short(job->text)) {
        job->read(job);
        return true;
    }
    job->offload = (struct offload){work, release};
    if (offload_start(&job->offload, txn->task)) job->lent = text;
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
    job->generation->worker_count++; /* The other thread has yet to leave it too. */
    offload_free(&job->offload);
}
