#include "net/offload.h"

#include "base/file.h"
#include "os/thread.h"

static struct {
    pthread_mutex_t lock; /* Over the list, and each job's state. */
    pthread_cond_t added, freed;
    struct list jobs;
    bool has_thread, has_abandoned;
} queue = {PTHREAD_MUTEX_INITIALIZER,
           PTHREAD_COND_INITIALIZER,
           PTHREAD_COND_INITIALIZER,
           {&queue.jobs, &queue.jobs}};

static void *work_forever(UNUSED void *arg) {
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        while (list_is_empty(&queue.jobs)) pthread_cond_wait(&queue.added, &queue.lock);
        struct offload *job = CONTAINER_OF(list_pop(&queue.jobs), struct offload, link);
        pthread_mutex_unlock(&queue.lock);
        job->work(job);
        pthread_mutex_lock(&queue.lock);
        if (job->state == OFFLOAD_ABANDONED) {
            pthread_mutex_unlock(&queue.lock);
            job->free(job);
            pthread_mutex_lock(&queue.lock);
            queue.has_abandoned = false;
            pthread_cond_broadcast(&queue.freed);
            continue;
        }
        job->state = OFFLOAD_DONE;
        wakeup_ring(job->wakeup);
    }
    return NULL;
}

static void stop_watching(struct offload *job) {
    watch_stop(&job->watch);
    fd_close(&job->wakeup);
}

bool offload_start(struct offload *job, struct task *task) {
    struct error ignored;
    job->wakeup = wakeup_open();
    pthread_mutex_lock(&queue.lock);
    if (!queue.has_thread)
        queue.has_thread = thread_start_detached("offload", OFFLOAD_STACK, work_forever, &ignored);
    /* Only once, since the task may have something else to wait for before it asks. */
    bool starts = queue.has_thread && job->wakeup >= 0 &&
                  watch_start_for(&job->watch, task, job->wakeup, EPOLLIN | EPOLLONESHOT);
    if (starts) {
        job->state = OFFLOAD_QUEUED;
        list_append(&queue.jobs, &job->link);
        pthread_cond_signal(&queue.added);
    }
    pthread_mutex_unlock(&queue.lock);
    if (!starts) stop_watching(job);
    return starts;
}

bool offload_is_done(struct offload *job) {
    pthread_mutex_lock(&queue.lock);
    bool is_done = job->state == OFFLOAD_DONE;
    pthread_mutex_unlock(&queue.lock);
    if (is_done) stop_watching(job);
    return is_done;
}

void offload_free(struct offload *job) {
    pthread_mutex_lock(&queue.lock);
    bool is_at_work = job->state == OFFLOAD_QUEUED && list_is_empty(&job->link);
    if (job->state == OFFLOAD_QUEUED) list_remove(&job->link);
    if (job->state != OFFLOAD_UNSTARTED) stop_watching(job);
    job->state = OFFLOAD_ABANDONED;
    queue.has_abandoned |= is_at_work;
    pthread_mutex_unlock(&queue.lock);
    if (!is_at_work) job->free(job);
}

void offload_await_frees(void) {
    pthread_mutex_lock(&queue.lock);
    while (queue.has_abandoned) pthread_cond_wait(&queue.freed, &queue.lock);
    pthread_mutex_unlock(&queue.lock);
}
