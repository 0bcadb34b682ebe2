#include "broker/core/worker.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "broker/core/session.h"
#include "net/pipe.h"
#include "os/thread.h"

#define ACCEPTS_A_TURN 8 /* Few, so that the other workers get their share. */
#define BACKLOG_MAX 4096
#define PAUSE_MS 100

struct acceptor {
    struct worker *worker;
    const struct listener *listener;
    struct task task;
    struct watch watch;
    bool is_watching;
};

/* False: errno says why not. */
static bool accept_one(const struct acceptor *acceptor) {
    union socket_address address = {0};
    socklen_t len = sizeof address;
    struct endpoint peer;
    int fd = accept4(acceptor->listener->fd, &address.any, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) return false;
    session_start(acceptor->worker, acceptor->listener, fd,
                  endpoint_from_socket(&address.any, &peer) ? &peer.ip : NULL);
    return true;
}

static void run_acceptor(struct task *task) {
    struct acceptor *acceptor = CONTAINER_OF(task, struct acceptor, task);
    const struct listener *listener = acceptor->listener;
    if (!acceptor->is_watching)
        acceptor->is_watching = watch_start(&acceptor->watch, task, listener->fd);
    for (int i = 0; i < ACCEPTS_A_TURN && acceptor->is_watching; i++) {
        errno = 0;
        if (listener->receive ? listener->receive(acceptor->worker, listener)
                              : accept_one(acceptor))
            continue;
        if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
            acceptor->is_watching = false;
        else if (errno == EAGAIN || listener->receive) return;
    }
    if (acceptor->is_watching) return;
    watch_stop(&acceptor->watch); /* The listener stays readable, so watching it would spin. */
    task_wake_in(task, PAUSE_MS);
}

static void use_generation(struct worker *worker, struct generation *generation) {
    worker->generation = generation;
    worker->limits = &generation->config->limits;
    tls_init_leaves(&worker->leaves);
}

static void renew(struct worker *worker) {
    for (struct generation *next; (next = worker->generation->next); use_generation(worker, next)) {
        struct generation_ref *ref = &worker->generation->refs[worker->number];
        ref->generation = worker->generation;
        list_append(&worker->refs, &ref->link);
        cache_free(&worker->leaves);
        worker->reload_count++;
        LIST_EACH (at, &worker->reload_waiters)
            task_wake(CONTAINER_OF(at, struct reload_waiter, link)->task);
    }
}

/* The pool knows a client by its address, which a later one may get. */
static void leave_generations(struct worker *worker) {
    LIST_EACH (at, &worker->refs) {
        const struct generation_ref *ref = CONTAINER_OF(at, struct generation_ref, link);
        struct generation *generation = ref->generation;
        if (ref->holders) continue;
        for (size_t i = 0; i < generation->config->clients.count; i++)
            pool_drop(&worker->pool, &generation->config->clients.items[i]);
        pool_drop(&worker->pool, generation->anonymous);
        list_remove(at);
        generation->worker_count--;
    }
}

/* Connections that the kernel has accepted already would be reset by the close. */
static void begin_draining(struct worker *worker) {
    worker->is_draining = true;
    for (size_t i = 0; i < worker->broker->listeners.count; i++) {
        struct acceptor *acceptor = &worker->acceptors[i];
        if (acceptor->listener->is_admin) continue;
        for (int taken = 0; taken < BACKLOG_MAX && accept_one(acceptor); taken++) continue;
        watch_stop(&acceptor->watch);
        task_end(&acceptor->task);
    }
    sessions_drain(worker);
}

static void run_control(struct task *task) {
    struct worker *worker = CONTAINER_OF(task, struct worker, control);
    const struct broker *broker = worker->broker;
    wakeup_clear(worker->wakeup);
    uint64_t change_count = broker->change_count;
    renew(worker);
    leave_generations(worker);
    if (broker->is_draining && !worker->is_draining) begin_draining(worker);
    if (broker->is_stopping) task->loop->stopping = true;
    worker->changes_seen = change_count;
}

static void release(struct worker *worker) {
    for (size_t i = 0; worker->acceptors && i < worker->broker->listeners.count; i++) {
        watch_stop(&worker->acceptors[i].watch);
        task_end(&worker->acceptors[i].task);
    }
    sessions_end(worker);
    LIST_EACH (at, &worker->chores) {
        struct chore *chore = CONTAINER_OF(at, struct chore, link);
        chore->free(chore);
    }
    thinning_free(&worker->thinning);
    pool_drop(&worker->pool, NULL);
    resolver_free(worker->resolver);
    local_free(&worker->local);
    cache_free(&worker->leaves);
    watch_stop(&worker->wakeup_watch);
    task_end(&worker->control);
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
    worker->number = number;
    list_init(&worker->sessions);
    list_init(&worker->reload_waiters);
    list_init(&worker->chores);
    pool_init(&worker->pool, &worker->loop);
    list_init(&worker->refs);
    use_generation(worker, broker->generation);
    worker->wakeup = wakeup_open();
    if (worker->wakeup < 0 || !loop_init(&worker->loop))
        return error_sys(err, errno, "cannot start a worker");
    task_init(&worker->control, &worker->loop, run_control);
    worker->resolver = resolver_new(&worker->loop, &broker->config->dns_servers);
    if (!worker->resolver || !watch_start(&worker->wakeup_watch, &worker->control, worker->wakeup))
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
        wakeup_ring(worker->wakeup);
        pthread_join(worker->thread, NULL);
    } else {
        release(worker);
    }
    fd_close(&worker->wakeup);
}
