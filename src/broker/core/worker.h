/* One thread of the broker, with all that it needs of its own. Workers share only counters. */
#pragma once

#include <pthread.h>

#include "audit/thinning.h"
#include "broker/core/broker.h"
#include "broker/core/metrics.h"
#include "net/local.h"
#include "net/pool.h"
#include "net/resolver.h"

/* Work that belongs to no session, such as a datagram that waits for its answer. */
struct chore {
    struct list link;
    void (*free)(struct chore *chore); /* Called if the worker stops first. It removes the chore. */
};

/* Has its task woken when the worker takes a new generation. */
struct reload_waiter {
    struct list link;
    struct task *task; /* NULL: it is on no list. */
};

struct worker {
    struct broker *broker;
    struct generation *generation; /* The newest that it has seen. */
    const struct limits *limits;   /* That one's. */
    uint64_t reload_count;         /* Of the generations that it has left behind. */
    unsigned number;
    struct loop loop;
    struct resolver *resolver;
    struct local local;
    struct pool pool;
    struct cache leaves;
    struct list sessions, chores;
    size_t chore_count;
    struct thinning thinning;
    struct list reload_waiters;
    struct metrics metrics;

    struct acceptor *acceptors; /* One for each listener. */
    pthread_t thread;
    bool is_running;
    struct list refs; /* Of the older generations that it still holds. */
    bool is_draining;
    _Atomic uint64_t changes_seen;
    int wakeup; /* Rung when the broker has changed. */
    struct task control;
    struct watch wakeup_watch;
};

/* *worker starts zeroed. Call worker_stop after a failure too; it is safe on a zeroed worker. */
MUST_USE bool worker_start(struct worker *worker, struct broker *broker, unsigned number,
                           struct error *err);
/* The broker must be stopping. */
void worker_stop(struct worker *worker);

static inline void worker_add_chore(struct worker *worker, struct chore *chore) {
    list_append(&worker->chores, &chore->link);
    worker->chore_count++;
}

static inline void worker_remove_chore(struct worker *worker, struct chore *chore) {
    list_remove(&chore->link);
    worker->chore_count--;
}

/* Keeps the worker's present generation, with its clients and profiles, until worker_release. */
static inline struct generation *worker_acquire(struct worker *worker) {
    worker->generation->refs[worker->number].holders++;
    return worker->generation;
}

/* Safe on NULL. */
static inline void worker_release(struct worker *worker, const struct generation *generation) {
    if (generation && !--generation->refs[worker->number].holders &&
        generation != worker->generation)
        task_wake(&worker->control);
}
