#include "broker/core/session.h"

#include <stdlib.h>
#include <unistd.h>

/* So many connections over the limit are told so. Any more are only closed. */
#define SURPLUS_MAX 256
#define ADMIN_MAX 256
#define LINGER_MS (30 * SECOND_MS)
#define LINGER_SILENCE_MS (5 * SECOND_MS)
#define DRAINING_SILENCE_MS 500

static _Atomic uint64_t *count_of(const struct session *session) {
    struct broker *broker = session->worker->broker;
    return session->is_admin ? &broker->admin_count : &broker->connection_count;
}

static void leave_door(struct session *session) {
    if (session->door) session->door->free(session->door);
    session->door = session->successor;
    session->successor = NULL;
}

void session_uncount(struct session *session) {
    if (session->counted_in) --*session->counted_in;
    session->counted_in = NULL;
}

static void session_free(struct session *session) {
    while (session->door) leave_door(session);
    if (session->has_own_connections) pool_drop(&session->worker->pool, session);
    stream_free(session->client);
    task_end(&session->task);
    list_remove(&session->link);
    session_uncount(session);
    --*count_of(session);
    free(session);
}

/* To close with unread bytes resets the connection, and the client may then lose its reply. So
 * what it still sends is read and dropped (RFC 9112, 9.6). */
static enum step linger(struct session *session) {
    struct stream *client = session->client;
    struct task *task = &session->task;
    bool sent = stream_flush(client) || stream_shutdown(client, !session->ends_ragged);
    bool read = stream_fill(client);
    queue_free(&client->in);
    if (client->broken || (client->shut && client->ended)) return STEP_DROP;
    if (!client->shut) {
        if (sent) task_wake_in(task, session->worker->limits->idle_timeout_ms);
    } else if (sent || read) {
        if (sent) session->linger_end_ms = task->loop->now_ms + LINGER_MS;
        uint64_t silence_ms =
            session->worker->is_draining ? DRAINING_SILENCE_MS : LINGER_SILENCE_MS;
        task_wake_at(task, MIN(session->linger_end_ms, task->loop->now_ms + silence_ms));
    }
    if (task_is_due(task)) return STEP_DROP;
    return sent || read ? STEP_AGAIN : STEP_WAIT;
}

static void run(struct task *task) {
    struct session *session = CONTAINER_OF(task, struct session, task);
    enum step step = session->door ? session->door->pump(session->door) : linger(session);
    if (step == STEP_DROP) {
        session_free(session);
        return;
    }
    if (step == STEP_CLOSE) task_wake_in(task, session->worker->limits->idle_timeout_ms);
    if (step == STEP_CLOSE || session->successor) leave_door(session);
    if (step != STEP_WAIT) task_wake(task);
}

enum step session_hand_over(struct session *session, struct door *next) {
    session->successor = next;
    return next ? STEP_AGAIN : STEP_DROP;
}

void session_start(struct worker *worker, const struct listener *listener, int fd,
                   const struct ip *peer) {
    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        close(fd);
        return;
    }
    session->worker = worker;
    session->is_admin = listener->is_admin;
    session->has_peer = peer;
    if (peer) session->peer = *peer;
    uint64_t count = ++*count_of(session);
    uint64_t limit = session->is_admin ? ADMIN_MAX : worker->limits->connections;
    session->is_surplus = count > limit;
    list_append(&worker->sessions, &session->link);
    task_init(&session->task, &worker->loop, run);
    session->client = stream_new(&session->task, fd);
    if (session->client) session->client->trusts_short_reads = peer;
    if (session->client && count <= limit + (listener->is_proxy ? SURPLUS_MAX : 0))
        session->door = listener->open(session, listener);
    if (session->door) task_wake(&session->task);
    else session_free(session);
}

void sessions_drain(struct worker *worker) {
    LIST_EACH (at, &worker->sessions) {
        struct session *session = CONTAINER_OF(at, struct session, link);
        session->is_closing = true;
        task_wake(&session->task);
    }
}

void sessions_end(struct worker *worker) {
    LIST_EACH (at, &worker->sessions) {
        struct session *session = CONTAINER_OF(at, struct session, link);
        if (session->door)
            stream_reset(session->client); /* A body that this cuts must not look whole. */
        session_free(session);
    }
}
