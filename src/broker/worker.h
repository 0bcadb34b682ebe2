/* One thread of the broker, with all that it needs of its own: workers share nothing that changes.
 */
#pragma once

#include <pthread.h>

#include "broker/broker.h"
#include "net/local.h"
#include "net/pool.h"
#include "net/resolver.h"

struct worker {
    struct broker *broker;
    const struct limits *limits;
    unsigned number;
    struct loop loop;
    struct resolver *resolver;
    struct local local;
    struct pool pool;
    struct cache leaves;
    struct list sessions;

    struct acceptor *acceptors; /* One for each listener. */
    pthread_t thread;
    bool is_running;
    int stop_bell;
    struct task stop;
    struct event stop_watch;
};

/* *worker starts zeroed. Call worker_stop after a failure too; it is safe on a zeroed worker. */
MUST_USE bool worker_start(struct worker *worker, struct broker *broker, unsigned number,
                           struct error *err);
void worker_stop(struct worker *worker);
