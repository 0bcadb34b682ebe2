#include "sandbox/supervisor/receivers.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/list.h"
#include "os/kernel.h"
#include "os/thread.h"
#include "sandbox/supervisor/blocking_call.h"

/* The kernel wakes every thread that waits for a call, so each one more slows all calls. */
#define WAITING_WANTED 2
#define PARKED_MAX 8
#define THREADS_MAX (2 * BLOCKING_CALLS_MAX)
#define STOP_PATIENCE_MS (2 * SECOND_MS)
/* Since Linux 6.6: the caller and the supervisor hand one processor back and forth. */
#define SET_FLAGS SECCOMP_IOW(4, __u64)
#define SYNC_WAKE_UP 1UL

struct receivers {
    int listener;
    const struct run_view *view;
    receivers_serve_fn *serve;
    void *context;

    pthread_mutex_t lock;
    pthread_cond_t needed, ended;
    struct list threads;
    unsigned count;
    unsigned waiting; /* For a call, or on their way to it. */
    unsigned parked, called_back;
    bool stops;
};

struct receiver {
    struct list link;
    struct receivers *all;
    pthread_t thread;
    bool is_serving;
    struct notif_cache cache;
};

static void *run_receiver(void *arg);

/* With the lock held. */
static bool add_waiting(struct receivers *all, struct error *err) {
    if (all->parked) {
        all->parked--;
        all->called_back++;
        all->waiting++;
        pthread_cond_signal(&all->needed);
        return true;
    }
    struct receiver *receiver = all->count < THREADS_MAX ? calloc(1, sizeof *receiver) : NULL;
    if (!receiver) return error_set(err, "cannot start a supervisor thread");
    receiver->all = all;
    if (!thread_start(&receiver->thread, "supervisor", run_receiver, receiver, err)) {
        free(receiver);
        return false;
    }
    pthread_detach(receiver->thread);
    list_append(&all->threads, &receiver->link);
    all->count++;
    all->waiting++;
    return true;
}

/* False: no call will come any more. */
static bool receive(struct receivers *all, struct seccomp_notif *call) {
    for (;;) {
        *call = (struct seccomp_notif){0};
        if (ioctl(all->listener, SECCOMP_IOCTL_NOTIF_RECV, call) == 0) return true;
        struct pollfd hangup = {all->listener};
        pthread_mutex_lock(&all->lock);
        bool stops = all->stops;
        pthread_mutex_unlock(&all->lock);
        if (stops || (poll(&hangup, 1, 0) > 0 && (hangup.revents & POLLHUP))) return false;
    }
}

static void begin_serving(struct receiver *receiver) {
    struct receivers *all = receiver->all;
    struct error ignored; /* The next call then waits for a thread to finish. */
    pthread_mutex_lock(&all->lock);
    receiver->is_serving = true;
    if (--all->waiting == 0 && !all->stops) add_waiting(all, &ignored);
    pthread_mutex_unlock(&all->lock);
}

/* Whether the thread is to wait for the next call. It counts as waiting before it answers, or a
 * quick caller would find it busy each time, and have a third thread woken. */
static bool end_serving(struct receiver *receiver) {
    struct receivers *all = receiver->all;
    pthread_mutex_lock(&all->lock);
    receiver->is_serving = false;
    bool waits = all->waiting < WAITING_WANTED && !all->stops;
    all->waiting += waits;
    pthread_mutex_unlock(&all->lock);
    return waits;
}

/* Returns when the thread is needed to wait for a call. False: it is to end. */
static bool park(struct receivers *all) {
    pthread_mutex_lock(&all->lock);
    bool is_needed = !all->waiting && !all->stops; /* No other thread could be started. */
    all->waiting += is_needed;
    if (!is_needed && all->parked < PARKED_MAX) {
        all->parked++;
        while (!all->called_back && !all->stops) pthread_cond_wait(&all->needed, &all->lock);
        is_needed = !all->stops;
        all->called_back -= is_needed;
    }
    pthread_mutex_unlock(&all->lock);
    return is_needed;
}

static void *run_receiver(void *arg) {
    struct receiver *receiver = arg;
    struct receivers *all = receiver->all;
    /* What it does for a caller, it does with the caller's rights. As the owner of the user
     * namespace it can still read the caller's memory. */
    if (!drop_capabilities()) abort();
    thread_allow_interrupts();
    thread_prefer_latency();
    for (struct seccomp_notif call; receive(all, &call);) {
        struct notif_target notif = notif_target_of(all->listener, all->view, &receiver->cache);
        notif.call = call;
        begin_serving(receiver);
        all->serve(all->context, &notif);
        notif_target_close(&notif);
        bool waits = end_serving(receiver);
        notif_target_send_answer(&notif);
        if (!waits && !park(all)) break;
    }
    notif_cache_close(&receiver->cache);
    pthread_mutex_lock(&all->lock);
    list_remove(&receiver->link);
    free(receiver);
    if (--all->count == 0) pthread_cond_signal(&all->ended);
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

struct receivers *receivers_start(int listener, const struct run_view *view,
                                  receivers_serve_fn *serve, void *context, struct error *err) {
    struct receivers *all = must_have(malloc(sizeof *all));
    *all = (struct receivers){listener,
                              view,
                              serve,
                              context,
                              PTHREAD_MUTEX_INITIALIZER,
                              PTHREAD_COND_INITIALIZER,
                              PTHREAD_COND_INITIALIZER};
    list_init(&all->threads);
    ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
    pthread_mutex_lock(&all->lock);
    bool has_started = add_waiting(all, err);
    pthread_mutex_unlock(&all->lock);
    if (has_started) return all;
    free(all);
    return NULL;
}

bool receivers_stop(struct receivers *all) {
    pthread_mutex_lock(&all->lock);
    all->stops = true;
    pthread_cond_broadcast(&all->needed);
    /* Older kernels leave a thread waiting for a call when the last process has gone. */
    for (uint64_t waited_ms = 0; all->count && waited_ms < STOP_PATIENCE_MS; waited_ms++) {
        LIST_EACH (link, &all->threads) {
            const struct receiver *receiver = CONTAINER_OF(link, struct receiver, link);
            if (!receiver->is_serving) thread_interrupt(receiver->thread);
        }
        thread_wait_for(&all->ended, &all->lock, 1);
    }
    bool has_stopped = !all->count;
    pthread_mutex_unlock(&all->lock);
    if (has_stopped) free(all);
    return has_stopped;
}
