/* A call in HTTP/2, on a connection that it shares with the same client's other calls. */
#include <stdlib.h>

#include "broker/upstream/upstream.h"

#define REPLAY_MAX MIB

/* A shared connection. It frees itself once it is over or has been idle for long. */
struct h2_upstream_conn {
    struct sharing sharing;
    const struct pool *pool;
    struct connection *connection;
    struct http2_link link;
    struct task task;
};

static void conn_free(struct h2_upstream_conn *h2_conn) {
    http2_link_close(&h2_conn->link);
    stream_flush(h2_conn->connection->stream);
    connection_free(h2_conn->connection);
    task_end(&h2_conn->task);
    free(h2_conn);
}

static void run_conn(struct task *task) {
    struct h2_upstream_conn *h2_conn = CONTAINER_OF(task, struct h2_upstream_conn, task);
    struct http2_link *link = &h2_conn->link;
    bool changed = http2_link_pump(link);
    bool is_unused = !link->stream_count;
    if (!is_unused) task_forget_deadline(task);
    else if (!task->deadline_ms) task_wake_in(task, POOL_IDLE_MS);
    bool is_spare = h2_conn->sharing.is_retired || h2_conn->pool->shared_count > POOL_IDLE_MAX;
    bool is_spent = http2_link_is_over(link) || (is_unused && is_spare);
    bool has_sent_all = !stream_backlog(link->wire) || link->wire->ended || link->has_failed;
    if ((is_spent && (has_sent_all || !is_unused)) || task_is_due(task)) conn_free(h2_conn);
    else if (changed) task_wake(task);
}

static bool has_room(struct sharing *sharing) {
    return http2_link_has_room(&CONTAINER_OF(sharing, struct h2_upstream_conn, sharing)->link);
}

static void close_conn(struct sharing *sharing) {
    conn_free(CONTAINER_OF(sharing, struct h2_upstream_conn, sharing));
}

static bool on_head(struct http2_link *link, UNUSED int32_t id, struct http2_stream *stream,
                    UNUSED bool ends) {
    if (!stream) return true;
    struct upstream *call = CONTAINER_OF(stream, struct upstream, http2.stream);
    struct http_head *head;
    upstream_hear(call);
    if (http2_take_reply(&link->block, call->head->method, &head) != PARSE_OK) {
        stream->fault = link->block.fault;
        return false;
    }
    stream->has_head = !http_is_interim(head);
    if (stream->has_head) call->http2.final = head;
    else if (call->http2.interim && head->status != 100) free(head); /* Others are only hints. */
    else {
        free(call->http2.interim);
        call->http2.interim = head;
    }
    return true;
}

/* Takes the connection, also when it fails. */
static struct h2_upstream_conn *conn_new(struct worker *worker, struct connection *connection) {
    struct h2_upstream_conn *h2_conn = malloc(sizeof *h2_conn);
    if (!h2_conn) {
        connection_free(connection);
        return NULL;
    }
    *h2_conn = (struct h2_upstream_conn){
        .sharing = {has_room, close_conn},
        .pool = &worker->pool,
        .connection = connection,
        .link = {.wire = connection->stream,
                 .task = &h2_conn->task,
                 .block.limit = MAX(worker->limits->header_bytes, REPLY_HEAD_MIN),
                 .on_head = on_head}};
    task_init(&h2_conn->task, &worker->loop, run_conn);
    connection->stream->task = &h2_conn->task;
    if (!http2_link_open(&h2_conn->link, false)) {
        conn_free(h2_conn);
        return NULL;
    }
    pool_share(&worker->pool, connection, &h2_conn->sharing);
    task_wake(&h2_conn->task);
    return h2_conn;
}

bool upstream_http2_start(struct upstream *call) {
    struct connection *connection = call->connector.connection;
    call->connector.connection = NULL;
    call->http2 = (struct upstream_http2){.stream = {.task = call->txn->task,
                                                     .in = call->reply,
                                                     .out = call->request,
                                                     .replay = &call->replay},
                                          .received_before = connection->stream->received};
    call->replay.limit = REPLAY_MAX;
    struct h2_upstream_conn *h2_conn =
        connection->sharing ? CONTAINER_OF(connection->sharing, struct h2_upstream_conn, sharing)
                            : conn_new(call->txn->worker, connection);
    if (!h2_conn) return false;
    h2_conn->link.has_secrets |= call->has_secrets;
    task_forget_deadline(&h2_conn->task);
    return http2_stream_request(&call->http2.stream, &h2_conn->link, call->head,
                                call->secret_count);
}

void upstream_http2_close(struct upstream *call) {
    struct upstream_http2 *http2 = &call->http2;
    struct http2_link *link = http2->stream.link;
    /* A connection that has been silent all this while may be dead, so it gets no more calls. */
    if (link && link->wire->received == http2->received_before)
        CONTAINER_OF(link, struct h2_upstream_conn, link)->sharing.is_retired = true;
    http2_stream_close(&http2->stream, NGHTTP2_CANCEL);
    free(http2->interim);
    free(http2->final);
}

/* RFC 9113, 8.7. nghttp2 also says REFUSED_STREAM of those that a GOAWAY leaves out. */
static enum progress end_without_reply(struct upstream *call) {
    uint32_t error = call->http2.stream.error;
    call->needs_http1 = error == NGHTTP2_HTTP_1_1_REQUIRED;
    if (error == NGHTTP2_REFUSED_STREAM || call->needs_http1)
        return upstream_retry(call, true, "it refused the stream");
    if (error == NGHTTP2_CONNECT_ERROR) return upstream_retry(call, false, "it sent no reply");
    return upstream_fail(call, REASON_UPSTREAM_CLOSED, "it reset the stream");
}

enum progress upstream_http2_pump(struct upstream *call, bool *changed) {
    struct upstream_http2 *http2 = &call->http2;
    struct http2_stream *stream = &http2->stream;
    if (stream->fault) return upstream_fail(call, REASON_UPSTREAM_BAD_REPLY, stream->fault);
    http2_stream_pump(stream);
    *changed |= stream->moves != http2->moves_seen;
    http2->moves_seen = stream->moves;

    struct http_head **next = http2->interim ? &http2->interim : &http2->final, *head = *next;
    if (head) {
        if (call->reply->head) return PROGRESS_PENDING;
        *next = NULL;
        *changed = true;
        if (upstream_pass_head(call, head) == PROGRESS_FAILED) return PROGRESS_FAILED;
        if (!call->has_reply) return PROGRESS_PENDING;
    }
    if (call->reply->ended) {
        /* An origin that says yes early may still be reading. One that says no wants no more. */
        if (stream->is_closed || !upstream_is_accepted(call)) return PROGRESS_DONE;
        *changed |= !http2->has_seen_end;
        http2->has_seen_end = true;
        return PROGRESS_PENDING;
    }
    if (!stream->is_closed) return PROGRESS_PENDING;
    *changed = true;
    return call->has_reply ? upstream_fail(call, REASON_UPSTREAM_CLOSED, "the reply's body was cut")
                           : end_without_reply(call);
}
