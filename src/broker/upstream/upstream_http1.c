/* A call in HTTP/1.1, on a connection of its own. */
#include <stdlib.h>

#include "base/budget.h"
#include "broker/core/session.h"
#include "broker/upstream/upstream.h"

#define REPLAY_MAX (32 * KIB)

bool upstream_http1_start(struct upstream *call) {
    struct stream *stream = call->connector.connection->stream;
    call->http1 = (struct upstream_http1){
        .output = {.framing = call->head->framing, .replay = &call->replay},
        .input.parser.limit = MAX(call->txn->worker->limits->header_bytes, REPLY_HEAD_MIN)};
    call->replay.limit = call->is_reused && http_is_idempotent(call->head->method) ? REPLAY_MAX : 0;
    stream->out.sensitive |= call->has_secrets;
    if (call->connector.connection->forwards)
        parent_connect_write_request(&stream->out, call->txn, call->head);
    else http1_write_request(&stream->out, call->head);
    return !stream->out.failed;
}

void upstream_http1_close(struct upstream *call) {
    /* A cut upload must not look whole, as it would to an origin that reads to the end. */
    if (call->connector.connection && !call->http1.output.done)
        stream_reset(call->connector.connection->stream);
}

static void begin_body(struct upstream_http1 *http1, const struct http_head *head) {
    http1->keeps_alive = head->keep_alive;
    http1_body_start(&http1->input.body, head->framing, head->content_length);
    if (head->status != 101) return;
    http1->output.framing = FRAMING_CLOSE;
    http1->output.done = false;
}

static enum progress receive_head(struct upstream *call, struct stream *stream, bool *changed) {
    struct http1_parser *parser = &call->http1.input.parser;
    if (call->reply->head) return PROGRESS_PENDING;
    /* What came behind an interim reply is searched first, and the next turn reads on. */
    *changed |= queue_len(&stream->in) > parser->searched || stream_fill(stream);
    struct str in = queue_view(&stream->in);
    if (in.len) upstream_hear(call);
    struct http_head *head;
    enum parse result = http1_parse_reply(parser, &in, call->head->method, &head);
    if (result == PARSE_MORE && queue_len(&stream->in) > QUEUE_SMALL_BLOCK && budget_is_spent())
        return upstream_fail(call, REASON_LIMIT_EXCEEDED, budget_spent);
    if (result == PARSE_MORE && !stream->ended) return PROGRESS_PENDING;
    *changed = true;
    if (result == PARSE_MORE) {
        /* The rest of the pool may be as stale, so the next attempt is on a new connection. */
        call->needs_http1 = true;
        return upstream_retry(call, false,
                              call->has_heard ? "the reply's head was cut" : "it sent nothing");
    }
    if (result != PARSE_OK) return upstream_fail(call, REASON_UPSTREAM_BAD_REPLY, parser->fault);
    queue_drop(&stream->in, queue_len(&stream->in) - in.len);
    if (head->status == 101 && !(head->websocket && call->head->websocket)) {
        free(head);
        return upstream_fail(call, REASON_UPSTREAM_BAD_REPLY,
                             "it switched to a protocol that was not asked for");
    }
    if (head->status == 407 && call->connector.connection->forwards) {
        free(head);
        return parent_connect_refused(call->txn, 407);
    }
    if (!http_is_interim(head)) begin_body(&call->http1, head);
    return upstream_pass_head(call, head);
}

static enum progress receive_body(struct upstream *call, struct stream *stream, bool *changed) {
    struct upstream_http1 *http1 = &call->http1;
    enum flow flow = http1_receive_body(&http1->input, stream, call->reply);
    if (flow == FLOW_MALFORMED)
        return upstream_fail(call, REASON_UPSTREAM_BAD_REPLY, http1->input.parser.fault);
    if (flow == FLOW_CUT)
        return upstream_fail(call, REASON_UPSTREAM_CLOSED, "the reply's body was cut");
    /* RFC 9112, 9.8. A client that speaks TLS gets the same ending, and judges for itself. */
    if (call->reply->ragged && call->session && !call->session->client->tls &&
        call->txn->status != 101) {
        call->reply->ended = false;
        return upstream_fail(call, REASON_UPSTREAM_CLOSED,
                             "the reply ended without TLS's close_notify");
    }
    *changed |= flow == FLOW_MOVED;
    if (!call->reply->ended) return PROGRESS_PENDING;

    /* An origin that says yes early may still be reading. One that says no wants no more. */
    bool is_sent = http1->output.done && !stream_backlog(stream) && !stream->broken;
    if (!is_sent && upstream_is_accepted(call) && !stream->broken && !stream->ended)
        return PROGRESS_PENDING;
    if (is_sent && http1->keeps_alive && !stream->ended && !queue_len(&stream->in)) {
        stream_end_message(stream);
        connector_release(&call->connector, call->txn);
    }
    return PROGRESS_DONE;
}

enum progress upstream_http1_pump(struct upstream *call, bool *changed) {
    struct stream *stream = call->connector.connection->stream;
    struct http1_output *output = &call->http1.output;
    if (!stream->broken) *changed |= http1_send_body(output, call->request, stream);
    *changed |= stream_flush(stream);
    if (output->done && output->framing == FRAMING_CLOSE) *changed |= stream_shutdown(stream, true);

    enum progress progress =
        call->has_reply ? PROGRESS_PENDING : receive_head(call, stream, changed);
    return progress == PROGRESS_PENDING && call->has_reply ? receive_body(call, stream, changed)
                                                           : progress;
}
