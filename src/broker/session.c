#include "broker/session.h"

#include <stdlib.h>
#include <unistd.h>

#include "broker/door_http1.h"

/* So many connections over the limit are told so. Any more are only closed. */
#define SURPLUS_MAX 256
#define LINGER_MS (30 * SECOND_MS)
#define LINGER_SILENCE_MS (5 * SECOND_MS)

static void leave_door(struct session *session) {
    if (session->door) session->door->free(session->door);
    session->door = session->successor;
    session->successor = NULL;
}

static void session_free(struct session *session) {
    while (session->door) leave_door(session);
    if (session->has_own_connections) pool_drop(&session->worker->pool, session);
    stream_free(session->client);
    task_end(&session->task);
    list_remove(&session->link);
    session->worker->broker->connection_count--;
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
        task_wake_at(task, MIN(session->linger_end_ms, task->loop->now_ms + LINGER_SILENCE_MS));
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

void session_start(struct worker *worker, const struct listener *listener, int fd) {
    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        close(fd);
        return;
    }
    uint64_t count = ++worker->broker->connection_count;
    session->worker = worker;
    session->is_surplus = count > worker->limits->connections;
    list_append(&worker->sessions, &session->link);
    task_init(&session->task, &worker->loop, run);
    session->client = stream_new(&session->task, fd);
    if (session->client && listener->open && !session->is_surplus)
        session->door = listener->open(session, listener);
    if (session->client && !listener->open && count <= worker->limits->connections + SURPLUS_MAX)
        session->door = door_http1_new(session, NULL);
    if (session->door) task_wake(&session->task);
    else session_free(session);
}

void sessions_end(struct worker *worker) {
    LIST_EACH (at, &worker->sessions) {
        struct session *session = CONTAINER_OF(at, struct session, link);
        if (session->door)
            stream_reset(session->client); /* A body that this cuts must not look whole. */
        session_free(session);
    }
}
