#include "broker/worker.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/thread.h"
#include "broker/session.h"
#include "net/pipe.h"

#define ACCEPTS_A_TURN 8 /* Few, so that the other workers get their share. */
#define PAUSE_MS 100

struct acceptor {
    struct worker *worker;
    const struct listener *listener;
    struct task task;
    struct event watch;
    bool is_watching;
};

static void run_acceptor(struct task *task) {
    struct acceptor *acceptor = CONTAINER_OF(task, struct acceptor, task);
    const struct listener *listener = acceptor->listener;
    if (!acceptor->is_watching)
        acceptor->is_watching = watch_start(&acceptor->watch, task, listener->fd);
    for (int i = 0; i < ACCEPTS_A_TURN && acceptor->is_watching; i++) {
        if (listener->receive) {
            if (listener->receive(acceptor->worker, listener)) continue;
            return;
        }
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) session_start(acceptor->worker, listener, fd);
        else if (errno == EAGAIN) return;
        else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
            acceptor->is_watching = false;
    }
    if (acceptor->is_watching) return;
    watch_stop(&acceptor->watch); /* The listener stays readable, so watching it would spin. */
    task_wake_in(task, PAUSE_MS);
}

static void run_stop(struct task *task) { task->loop->stopping = true; }

static void release(struct worker *worker) {
    for (size_t i = 0; worker->acceptors && i < worker->broker->listeners.count; i++) {
        watch_stop(&worker->acceptors[i].watch);
        task_end(&worker->acceptors[i].task);
    }
    sessions_end(worker);
    pool_drop(&worker->pool, NULL);
    resolver_free(worker->resolver);
    local_free(&worker->local);
    cache_free(&worker->leaves);
    watch_stop(&worker->stop_watch);
    loop_free(&worker->loop);
    queue_free_spares();
    pipe_free_spares();
}

static void *work(void *arg) {
    struct worker *worker = arg;
    loop_run(&worker->loop);
    release(worker);
    return NULL;
}

bool worker_start(struct worker *worker, struct broker *broker, unsigned number,
                  struct error *err) {
    worker->broker = broker;
    worker->limits = &broker->config->limits;
    worker->number = number;
    list_init(&worker->sessions);
    pool_init(&worker->pool, &worker->loop);
    tls_init_leaves(&worker->leaves);
    worker->stop_bell = bell_open();
    if (worker->stop_bell < 0 || !loop_init(&worker->loop))
        return error_sys(err, errno, "cannot start a worker");
    task_init(&worker->stop, &worker->loop, run_stop);
    worker->resolver = resolver_new(&worker->loop, &broker->config->dns_servers);
    if (!worker->resolver || !watch_start(&worker->stop_watch, &worker->stop, worker->stop_bell))
        return error_sys(err, errno, "cannot start a worker");

    worker->acceptors =
        arena_alloc(&broker->arena, broker->listeners.count, sizeof *worker->acceptors);
    for (size_t i = 0; i < broker->listeners.count; i++) {
        struct acceptor *acceptor = &worker->acceptors[i];
        *acceptor = (struct acceptor){.worker = worker, .listener = &broker->listeners.items[i]};
        task_init(&acceptor->task, &worker->loop, run_acceptor);
        task_wake(&acceptor->task);
    }
    return worker->is_running = thread_start(&worker->thread, "worker", work, worker, err);
}

void worker_stop(struct worker *worker) {
    if (!worker->broker) return;
    if (worker->is_running) {
        bell_ring(worker->stop_bell);
        pthread_join(worker->thread, NULL);
    } else {
        release(worker);
    }
    fd_close(&worker->stop_bell);
}
