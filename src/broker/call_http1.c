#include "broker/call_http1.h"

#include <stdlib.h>

#include "broker/session.h"

#define REPLY_HEAD_MIN (256 * KIB) /* What browsers take. */
#define INTERIM_MAX 1000

void call_http1_start(struct call_http1 *call, struct session *session, struct passage *passage,
                      const struct http_head *head, struct message *request,
                      struct message *reply) {
    *call = (struct call_http1){
        .session = session, .passage = passage, .head = head, .request = request, .reply = reply};
    call->input.parser.limit = MAX(passage->worker->limits->header_bytes, REPLY_HEAD_MIN);
    call->output.framing = head->framing;
    bool reused = (session->has_own_connections && origin_reuse(&call->origin, passage, session)) ||
                  origin_reuse(&call->origin, passage, passage->client);
    call->output.keeps_copy = reused && http_is_idempotent(head->method);
}

void call_http1_close(struct call_http1 *call) {
    /* A cut upload must not look whole, as it would to an origin that reads to the end. */
    if (call->has_sent_head && call->origin.connection && !call->output.done)
        stream_reset(call->origin.connection->stream);
    origin_close(&call->origin);
    queue_free(&call->output.copy);
}

/* NTLM and Negotiate log the connection in, not the request. */
static bool logs_connection_in(const struct http_head *head) {
    return str_iin(str_until(http_value(head, STR("Authorization")), " "),
                   "NTLM Negotiate Kerberos");
}

static bool send_head(struct call_http1 *call, struct stream *stream) {
    const struct http_head *head = call->head;
    if (logs_connection_in(head)) {
        call->origin.connection->owner = call->session;
        call->session->has_own_connections = true;
    }
    AUTO(buf_free) struct buf secrets = {0};
    struct http_head *with_secrets = NULL;
    if (call->passage->loan.count) {
        if (!(head = with_secrets = loan_apply(&call->passage->loan, head, &secrets))) return false;
        stream->out.sensitive = true;
    }
    http1_write_request(&stream->out, head);
    free(with_secrets);
    return call->has_sent_head = true;
}

static enum progress fail(struct call_http1 *call, enum reason reason, const char *detail) {
    gate_fail(call->passage, reason, 0, detail);
    return PROGRESS_FAILED;
}

/* An origin may close an idle connection just as a request sets out on it (RFC 9112, 9.3.1). */
static enum progress start_over(struct call_http1 *call) {
    struct queue *body = &call->request->body, *copy = &call->output.copy;
    origin_close(&call->origin);
    if (queue_len(body)) queue_move(copy, body, queue_len(body));
    if (copy->failed) return fail(call, REASON_LIMIT_EXCEEDED, "out of memory");
    *body = *copy;
    call->output = (struct http1_output){.framing = call->output.framing};
    call->has_sent_head = false;
    return PROGRESS_PENDING;
}

static void begin_reply(struct call_http1 *call, const struct http_head *head) {
    call->has_reply = true;
    call->keeps_alive = head->keep_alive;
    call->outlasts_reply = head->status >= 200 && head->status < 300;
    call->passage->status = head->status;
    http1_body_start(&call->input.body, head->framing, head->content_length);
    if (head->status != 101) return;
    call->output.framing = FRAMING_CLOSE;
    call->output.done = false;
}

static enum progress receive_head(struct call_http1 *call, struct stream *stream, bool *changed) {
    if (call->reply->head) return PROGRESS_PENDING;
    /* What came behind an interim reply is searched first, and the next turn reads on. */
    *changed |= queue_len(&stream->in) > call->input.parser.searched || stream_fill(stream);
    struct str in = queue_view(&stream->in);
    if (in.len) {
        call->output.keeps_copy = false;
        queue_free(&call->output.copy);
        call->has_heard = true;
    }
    struct http_head *head;
    enum parse result = http1_parse_reply(&call->input.parser, &in, call->head->method, &head);
    if (result == PARSE_MORE) {
        if (!stream->ended) return PROGRESS_PENDING;
        *changed = true;
        if (call->output.keeps_copy) return start_over(call);
        return fail(call, REASON_UPSTREAM_CLOSED,
                    call->has_heard ? "the reply's head was cut" : "it sent nothing");
    }
    if (result != PARSE_OK) return fail(call, REASON_UPSTREAM_BAD_REPLY, call->input.parser.fault);
    queue_drop(&stream->in, queue_len(&stream->in) - in.len);
    call->reply->head = head;
    *changed = true;
    if (head->status == 101 && !(head->websocket && call->head->websocket))
        return fail(call, REASON_UPSTREAM_BAD_REPLY,
                    "it switched to a protocol that was not asked for");
    if (!http_is_interim(head)) begin_reply(call, head);
    else if (++call->interim_count > INTERIM_MAX)
        return fail(call, REASON_UPSTREAM_BAD_REPLY, "it sent over 1000 interim replies");
    return PROGRESS_PENDING;
}

static enum progress receive_body(struct call_http1 *call, struct stream *stream, bool *changed) {
    enum flow flow = http1_receive_body(&call->input, stream, call->reply);
    if (flow == FLOW_MALFORMED)
        return fail(call, REASON_UPSTREAM_BAD_REPLY, call->input.parser.fault);
    if (flow == FLOW_CUT) return fail(call, REASON_UPSTREAM_CLOSED, "the reply's body was cut");
    /* RFC 9112, 9.8. A client that speaks TLS gets the same ending, and judges for itself. */
    if (call->reply->ragged && !call->session->client->tls && call->passage->status != 101) {
        call->reply->ended = false;
        return fail(call, REASON_UPSTREAM_CLOSED, "the reply ended without TLS's close_notify");
    }
    *changed |= flow == FLOW_MOVED;
    if (!call->reply->ended) return PROGRESS_PENDING;

    /* An origin that says yes early may still be reading. One that says no wants no more. */
    bool is_sent = call->output.done && !stream_backlog(stream) && !stream->broken;
    if (!is_sent && call->outlasts_reply && !stream->broken && !stream->ended)
        return PROGRESS_PENDING;
    if (is_sent && call->keeps_alive && !stream->ended && !queue_len(&stream->in)) {
        stream_expect_silence(stream);
        origin_release(&call->origin, call->passage);
    }
    return PROGRESS_DONE;
}

enum progress call_http1_pump(struct call_http1 *call, bool *changed) {
    enum progress progress = origin_connect(&call->origin, call->passage);
    if (progress != PROGRESS_DONE) return progress;
    struct stream *stream = call->origin.connection->stream;
    if (!call->has_sent_head) {
        if (!send_head(call, stream)) return fail(call, REASON_LIMIT_EXCEEDED, "out of memory");
        *changed = true;
    }
    if (!stream->broken) *changed |= http1_send_body(&call->output, call->request, stream);
    *changed |= stream_flush(stream);
    if (call->output.done && call->output.framing == FRAMING_CLOSE)
        *changed |= stream_shutdown(stream, true);

    progress = call->has_reply ? PROGRESS_PENDING : receive_head(call, stream, changed);
    return progress == PROGRESS_PENDING && call->has_reply ? receive_body(call, stream, changed)
                                                           : progress;
}
