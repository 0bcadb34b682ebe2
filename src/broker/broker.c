#include "broker/broker.h"

#include <signal.h>
#include <sys/resource.h>

#include "broker/worker.h"

/* A connection takes two descriptors, and the usual soft limit is 1024. */
static void raise_file_limit(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

bool broker_start(struct broker *broker, struct error *err) {
    signal(SIGPIPE, SIG_IGN); /* splice has no MSG_NOSIGNAL. */
    raise_file_limit();
    for (size_t i = 0; i < broker->listeners.count; i++)
        if (broker->listeners.items[i].endpoint.port)
            ARENA_PUSH(&broker->arena, &broker->endpoints, broker->listeners.items[i].endpoint);
    broker->workers = arena_alloc(&broker->arena, broker->worker_count, sizeof *broker->workers);
    for (unsigned i = 0; i < broker->worker_count; i++)
        if (!worker_start(&broker->workers[i], broker, i, err)) return false;
    return true;
}

void broker_stop(struct broker *broker) {
    for (unsigned i = 0; broker->workers && i < broker->worker_count; i++)
        worker_stop(&broker->workers[i]);
    broker->workers = NULL;
    arena_free(&broker->arena);
}
