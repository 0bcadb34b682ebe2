#include "broker/upstream/upstream.h"

#include "broker/core/session.h"

#define ATTEMPTS_MAX 5

enum progress upstream_fail(struct upstream *call, enum reason reason, const char *detail) {
    gate_fail(call->txn, reason, 0, detail);
    return PROGRESS_FAILED;
}

void upstream_hear(struct upstream *call) {
    call->has_heard = true;
    replay_drop(&call->replay);
}

enum progress upstream_pass_head(struct upstream *call, struct http_head *head) {
    call->is_refused = call->ends_at_parent && parent_refusal_read(head, &call->refusal);
    call->reply->head = head;
    if (http_is_interim(head))
        return ++call->interim_count <= INTERIM_MAX
                   ? PROGRESS_PENDING
                   : upstream_fail(call, REASON_UPSTREAM_BAD_REPLY,
                                   "it sent over 1000 interim replies");
    call->has_reply = true;
    call->txn->status = head->status;
    if (call->wants_certificate && (head->status == 400 || head->status == 403))
        gate_note(call->txn, "the origin asked for a client certificate, which reaches it only "
                             "if the host is on network.no_inspect");
    return PROGRESS_PENDING;
}

static void hang_up(struct upstream *call) {
    if (call->state == UPSTREAM_HTTP1) upstream_http1_close(call);
    if (call->state == UPSTREAM_HTTP2) upstream_http2_close(call);
    connector_close(&call->connector);
    if (call->request) call->request->shortcut = NULL; /* It pointed to that connection. */
    call->state = UPSTREAM_UNSTARTED;
    call->is_connected = false;
}

void upstream_close(struct upstream *call) {
    hang_up(call);
    replay_drop(&call->replay);
}

/* An origin may close an idle connection just as a request sets out on it (RFC 9112, 9.3.1). */
enum progress upstream_retry(struct upstream *call, bool is_unprocessed, const char *detail) {
    bool is_safe = is_unprocessed || (call->is_reused && http_is_idempotent(call->head->method) &&
                                      !gate_is_one_time(call->txn));
    if (!is_safe || !call->replay.limit || call->attempts >= ATTEMPTS_MAX) {
        /* In TLS 1.3, an origin refuses a client only after the handshake. */
        if (call->wants_certificate && !call->has_heard && !call->is_reused)
            return upstream_fail(call, REASON_UPSTREAM_CLIENT_CERTIFICATE, NULL);
        return upstream_fail(call, REASON_UPSTREAM_CLOSED, detail);
    }
    hang_up(call);
    return replay_rewind(&call->replay, &call->request->body)
               ? PROGRESS_PENDING
               : upstream_fail(call, REASON_OUT_OF_MEMORY, NULL);
}

/* NTLM and Negotiate log the connection in, not the request. */
static bool logs_connection_in(const struct http_head *head) {
    return str_iin(str_until(http_value(head, STR("Authorization")), " "),
                   "NTLM Negotiate Kerberos");
}

/* A parent may drop an upgrade. It answers for itself when Max-Forwards runs out, and its answer to
 * TRACE would repeat our login. */
static bool may_forward(const struct upstream *call) {
    return call->txn->request.protocol == PROTOCOL_HTTP && call->txn->generation->config->parent &&
           !call->head->websocket && !http_find(call->head, STR("Max-Forwards")) &&
           !str_iin(call->head->method, "TRACE TRACK");
}

static bool reuse(struct upstream *call) {
    struct session *session = call->session;
    if (call->attempts > 1 && !call->connector.takes_http2) return false;
    if (session && session->has_own_connections &&
        connector_reuse(&call->connector, call->txn, session))
        return true;
    /* A request that cannot be sent again does not risk a connection that may have gone stale. */
    return !gate_is_one_time(call->txn) &&
           connector_reuse(&call->connector, call->txn, call->txn->client);
}

static enum progress find_connection(struct upstream *call) {
    struct connector *connector = &call->connector;
    if (call->state == UPSTREAM_UNSTARTED) {
        call->state = UPSTREAM_CONNECTING;
        call->attempts++;
        connector->takes_http2 = call->txn->request.protocol == PROTOCOL_HTTPS &&
                                 !call->needs_http1 && !call->head->websocket &&
                                 !logs_connection_in(call->head);
        connector->may_forward = may_forward(call);
        if ((call->is_reused = reuse(call))) return PROGRESS_DONE;
        if (call->has_siblings && connector->takes_http2) connector_queue(connector, call->txn);
    }
    if (connector->is_queued) {
        if (connector_waits(connector, call->txn)) return PROGRESS_PENDING;
        if ((call->is_reused = reuse(call))) return PROGRESS_DONE;
    }
    return connector_connect(connector, call->txn);
}

static bool start(struct upstream *call) {
    struct connection *connection = call->connector.connection;
    call->is_connected = true;
    call->ends_at_parent = connection->ends_at_parent;
    call->wants_certificate = tls_wants_certificate(connection->stream->tls);
    if (connection->sharing || (!call->is_reused && tls_chose_http2(connection->stream->tls))) {
        call->state = UPSTREAM_HTTP2;
        return upstream_http2_start(call);
    }
    if (call->session && logs_connection_in(call->head)) {
        connection->owner = call->session;
        call->session->has_own_connections = true;
    }
    call->state = UPSTREAM_HTTP1;
    return upstream_http1_start(call);
}

enum progress upstream_pump(struct upstream *call, bool *changed) {
    if (!call->is_connected) {
        enum progress progress = find_connection(call);
        if (progress != PROGRESS_DONE) return progress;
        if (!start(call)) return upstream_fail(call, REASON_OUT_OF_MEMORY, NULL);
        *changed = true;
    }
    return call->state == UPSTREAM_HTTP1 ? upstream_http1_pump(call, changed)
                                         : upstream_http2_pump(call, changed);
}

bool upstream_is_sending(const struct upstream *call) {
    const struct connection *connection = call->connector.connection;
    return queue_len(&call->request->body) || (connection && stream_backlog(connection->stream));
}
