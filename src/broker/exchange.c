#include "broker/exchange.h"

#include <stdlib.h>

#include "broker/refusal.h"

static void end(struct exchange *exchange) {
    call_http1_close(&exchange->call);
    exchange->request.shortcut = NULL;
    exchange->is_over = true;
    task_end(&exchange->task);
    task_wake(&exchange->session->task);
}

/* The passage says why. */
static void end_in_failure(struct exchange *exchange) {
    struct message *reply = &exchange->reply;
    if (exchange->call.has_reply) {
        exchange->is_cut = !reply->ended;
    } else {
        message_clear(reply);
        reply->head = refusal_make(&exchange->passage, &reply->body);
        reply->ended = reply->head && !reply->body.failed;
        exchange->is_cut = !reply->ended;
    }
    end(exchange);
}

void exchange_fail(struct exchange *exchange, enum reason reason, uint16_t status,
                   const char *detail) {
    if (exchange->is_over) return;
    gate_fail(&exchange->passage, reason, status, detail);
    end_in_failure(exchange);
}

static bool is_within_limit(struct exchange *exchange) {
    const struct http_head *head = exchange->request.head;
    uint64_t size =
        head->framing == FRAMING_LENGTH ? head->content_length : exchange->request.bytes;
    if (head->websocket || size <= exchange->session->worker->limits->request_body) return true;
    gate_fail(&exchange->passage, REASON_LIMIT_EXCEEDED, 413,
              "the body is over limits.request_body");
    return false;
}

static void fail_for_silence(struct exchange *exchange) {
    const struct message *request = &exchange->request;
    struct passage *passage = &exchange->passage;
    if (exchange->call.has_reply)
        gate_fail(passage, REASON_UPSTREAM_TIMEOUT, 0,
                  "the reply paused for limits.stream_timeout");
    else if (!request->ended && !queue_len(&request->body) &&
             !stream_backlog(exchange->call.origin.connection->stream))
        gate_fail(passage, REASON_LIMIT_EXCEEDED, 408,
                  "the request's body paused for limits.idle_timeout");
    else gate_fail(passage, REASON_UPSTREAM_TIMEOUT, 0, "no reply within limits.idle_timeout");
}

static enum progress call(struct exchange *exchange) {
    const struct limits *limits = exchange->session->worker->limits;
    bool changed = false;
    enum progress progress = call_http1_pump(&exchange->call, &changed);
    if (progress != PROGRESS_PENDING) return progress;
    if (changed) {
        task_wake_in(&exchange->task, exchange->call.has_reply
                                          ? MAX(limits->stream_timeout_ms, limits->idle_timeout_ms)
                                          : limits->idle_timeout_ms);
        task_wake(&exchange->session->task);
        task_wake(&exchange->task);
    } else if (exchange->call.origin.is_ready && task_is_due(&exchange->task)) {
        fail_for_silence(exchange);
        return PROGRESS_FAILED;
    }
    return PROGRESS_PENDING;
}

static enum progress advance(struct exchange *exchange) {
    if (exchange->state == EXCHANGE_JUDGING) {
        enum progress progress = gate_judge(&exchange->passage);
        if (progress != PROGRESS_DONE) return progress;
        if (!is_within_limit(exchange) || !gate_admit(&exchange->passage, exchange->request.head))
            return PROGRESS_FAILED;
        call_http1_start(&exchange->call, exchange->session, &exchange->passage, &exchange->request,
                         &exchange->reply);
        exchange->state = EXCHANGE_CALLING;
    }
    return is_within_limit(exchange) ? call(exchange) : PROGRESS_FAILED;
}

static void run(struct task *task) {
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, task);
    enum progress progress = exchange->is_over ? PROGRESS_PENDING : advance(exchange);
    if (progress == PROGRESS_DONE) end(exchange);
    if (progress == PROGRESS_FAILED) end_in_failure(exchange);
}

/* A signature may cover Host, so it stays as written unless it spells the host another way. */
static void settle_authority(struct exchange *exchange) {
    const struct request *request = &exchange->passage.request;
    struct str *authority = &exchange->request.head->authority;
    authority_format(&request->host, 0, exchange->authority);
    struct str host = str_of(exchange->authority), rest = str_skip(*authority, host.len);
    if (!request->host.is_ip) str_take_prefix(&rest, STR("."));
    if (str_istarts(*authority, host) && (!rest.len || rest.ptr[0] == ':')) return;
    uint16_t port = request->port == protocol_port(request->protocol) ? 0 : request->port;
    *authority = str_of(authority_format(&request->host, port, exchange->authority));
}

struct exchange *exchange_new(struct session *session, const struct client *client,
                              const char *backend, struct passage *tunnel, struct http_head *head,
                              const struct request *request) {
    struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange) {
        free(head);
        return NULL;
    }
    exchange->session = session;
    exchange->request.head = head;
    task_init(&exchange->task, &session->worker->loop, run);
    gate_open(&exchange->passage, session->worker, &exchange->task, client, backend);
    exchange->passage.request = *request;
    if (tunnel) gate_enclose(&exchange->passage, tunnel);
    if (head) settle_authority(exchange);
    exchange_wake(exchange);
    return exchange;
}

void exchange_free(struct exchange *exchange) {
    if (!exchange) return;
    struct passage *passage = &exchange->passage;
    if (!exchange->is_over && exchange->state == EXCHANGE_CALLING)
        passage->detail = "the client's connection ended first";
    passage->bytes_out = exchange->request.bytes;
    passage->bytes_in = exchange->reply.bytes;
    call_http1_close(&exchange->call);
    gate_close(passage);
    task_end(&exchange->task);
    message_clear(&exchange->request);
    message_clear(&exchange->reply);
    free(exchange);
}
