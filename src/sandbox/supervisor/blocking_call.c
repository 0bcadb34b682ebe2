#include "sandbox/supervisor/blocking_call.h"

#include <errno.h>

#include "os/thread.h"

#define LOOK_EVERY_MS 10
/* Many callers are looked at less often, so that looking takes a small share of a processor. */
#define CALLS_A_MS 2

/* With the lock held, which it lets go of while it reads /proc. */
static void look_at_next(struct blocking_calls *all) {
    struct list *first = list_pop(&all->calls);
    const struct notif_target *next = CONTAINER_OF(first, struct blocking_call, link)->notif;
    struct notif_target notif = notif_target_of(next->listener, NULL, NULL);
    notif.call = next->call;
    list_append(&all->calls, first);
    pthread_mutex_unlock(&all->lock);
    bool interrupts = notif_target_is_signalled(&notif) || !notif_target_waits(&notif);
    pthread_mutex_lock(&all->lock);
    if (!interrupts) return;
    LIST_EACH (link, &all->calls) {
        struct blocking_call *call = CONTAINER_OF(link, struct blocking_call, link);
        if (call->notif->call.id != notif.call.id) continue;
        call->is_interrupted = true;
        thread_interrupt(call->thread); /* If this comes too early, the next look repeats it. */
    }
}

static void *look_at_callers(void *arg) {
    struct blocking_calls *all = arg;
    pthread_mutex_lock(&all->lock);
    while (!all->stops) {
        all->sleeps = !all->count && !all->was_used;
        all->was_used = false;
        if (all->sleeps) {
            pthread_cond_wait(&all->changed, &all->lock);
            continue;
        }
        thread_wait_for(&all->changed, &all->lock, LOOK_EVERY_MS + all->count / CALLS_A_MS);
        for (size_t left = all->count; left && all->count; left--) look_at_next(all);
    }
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

void blocking_calls_init(struct blocking_calls *all) {
    *all = (struct blocking_calls){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    list_init(&all->calls);
}

void blocking_calls_stop(struct blocking_calls *all) {
    pthread_mutex_lock(&all->lock);
    all->stops = true;
    pthread_cond_signal(&all->changed);
    pthread_mutex_unlock(&all->lock);
    if (all->has_thread) pthread_join(all->thread, NULL);
}

bool blocking_call_begin(struct blocking_call *call, const struct notif_target *notif) {
    struct blocking_calls *all = call->all;
    struct error ignored;
    pthread_mutex_lock(&all->lock);
    if (!all->has_thread)
        all->has_thread = thread_start(&all->thread, "interrupter", look_at_callers, all, &ignored);
    if (all->has_thread && all->count < BLOCKING_CALLS_MAX) {
        call->notif = notif;
        call->thread = pthread_self();
        list_append(&all->calls, &call->link);
        all->count++;
        all->was_used = true;
        if (all->sleeps) pthread_cond_signal(&all->changed);
    }
    pthread_mutex_unlock(&all->lock);
    return call->notif;
}

void blocking_call_end(struct blocking_call *call) {
    struct blocking_calls *all = call->all;
    int failure = errno;
    if (!call->notif) return;
    pthread_mutex_lock(&all->lock);
    list_remove(&call->link);
    all->count--;
    pthread_mutex_unlock(&all->lock);
    call->notif = NULL;
    errno = failure;
}
