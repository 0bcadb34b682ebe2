#include "broker/core/broker.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/file.h"
#include "broker/core/worker.h"
#include "net/offload.h"
#include "os/thread.h"

/* A connection takes two descriptors, and the usual soft limit is 1024. */
void broker_raise_file_limit(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

bool broker_start(struct broker *broker, struct error *err) {
    signal(SIGPIPE, SIG_IGN); /* splice has no MSG_NOSIGNAL. */
    broker_raise_file_limit();
    broker->strangers = arena_alloc(&broker->arena, STRANGER_BUCKETS, sizeof *broker->strangers);
    broker->generation->worker_count = broker->worker_count;
    for (size_t i = 0; i < broker->listeners.count; i++)
        if (broker->listeners.items[i].endpoint.port)
            ARENA_PUSH(&broker->arena, &broker->endpoints, broker->listeners.items[i].endpoint);
    broker->workers = arena_alloc(&broker->arena, broker->worker_count, sizeof *broker->workers);
    for (unsigned i = 0; i < broker->worker_count; i++)
        if (!worker_start(&broker->workers[i], broker, i, err)) return false;
    return true;
}

/* No loop ever blocks, so this wait is short. */
static void tell_workers(struct broker *broker) {
    uint64_t count = ++broker->change_count;
    for (unsigned i = 0; i < broker->worker_count; i++) wakeup_ring(broker->workers[i].wakeup);
    for (unsigned i = 0; i < broker->worker_count; i++)
        while (broker->workers[i].changes_seen != count) clock_sleep_ms(1);
}

void broker_renew(struct broker *broker, struct generation *generation) {
    generation->worker_count = broker->worker_count;
    broker->generation->next = generation;
    broker->generation = generation;
    tell_workers(broker);
}

void broker_drain(struct broker *broker) {
    broker->is_draining = true;
    tell_workers(broker);
    for (size_t i = 0; i < broker->listeners.count; i++)
        if (!broker->listeners.items[i].is_admin) fd_close(&broker->listeners.items[i].fd);
}

void broker_stop(struct broker *broker) {
    broker->is_stopping = true;
    for (unsigned i = 0; broker->workers && i < broker->worker_count; i++)
        worker_stop(&broker->workers[i]);
    offload_await_frees(); /* A job may be reading a generation. */
    broker->workers = NULL;
    arena_free(&broker->arena);
}
