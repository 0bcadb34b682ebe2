#include "broker/door/exchange.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/budget.h"
#include "broker/filter/confirm.h"
#include "broker/filter/push.h"
#include "broker/gate/quota.h"
#include "broker/http/refusal.h"
#include "broker/mcp/mcp_http.h"

static void end(struct exchange *exchange) {
    upstream_close(&exchange->call);
    exchange->is_over = true;
    task_end(&exchange->task);
    task_wake(exchange->door_task);
}

/* The transaction says why. */
static void end_in_failure(struct exchange *exchange, bool reports_to_git) {
    struct message *reply = &exchange->reply;
    if (exchange->has_reply) {
        exchange->is_cut = !reply->ended;
    } else {
        struct gate_txn *txn = &exchange->txn;
        if (exchange->call.has_reply) /* The origin's status does not reach the client. */
            txn->status = reason_info[txn->result.verdict.reason].status;
        message_clear(reply);
        reply->head = refusal_make(txn, &reply->body);
        if (reply->head && reports_to_git) push_report(exchange->push, reply);
        mcp_request_reword_refusal(exchange->mcp, reply);
        reply->ended = reply->head && !reply->body.failed;
        exchange->is_cut = !reply->ended;
    }
    end(exchange);
}

void exchange_fail(struct exchange *exchange, enum reason reason, uint16_t status,
                   const char *detail) {
    if (exchange->is_over) return;
    gate_fail(&exchange->txn, reason, status, detail);
    end_in_failure(exchange, false);
}

void exchange_abandon(struct exchange *exchange, const char *detail) {
    if (exchange->is_over) return;
    gate_note(&exchange->txn, detail);
    exchange->is_cut = !exchange->reply.ended;
    end(exchange);
}

static enum progress fail(struct exchange *exchange, enum reason reason, uint16_t status,
                          const char *detail) {
    gate_fail(&exchange->txn, reason, status, detail);
    return PROGRESS_FAILED;
}

/* HPACK lets a few bytes stand for a long head, which may be kept for as long as its exchange
 * lasts. head may be NULL. */
static bool take_room(size_t *held, struct http_head *head) {
    return !head || budget_hold(BUDGET_STATE, held, MAX(*held, malloc_usable_size(head)));
}

/* What finds no room is freed, since a client may leave even its refusal unread. */
static bool keep_or_drop(size_t *held, struct http_head **head) {
    if (take_room(held, *head)) return true;
    free(*head);
    *head = NULL;
    return false;
}

static void wake_both(struct exchange *exchange) {
    task_wake(exchange->door_task);
    task_wake(&exchange->task);
}

static bool is_within_limit(struct exchange *exchange) {
    const struct http_head *head = exchange->request.head;
    uint64_t size =
        head->framing == FRAMING_LENGTH ? head->content_length : exchange->request.bytes;
    if (!quota_spend(&exchange->txn, exchange->request.bytes)) return false;
    if (head->websocket || size <= exchange->session->worker->limits->request_body) return true;
    gate_fail(&exchange->txn, REASON_LIMIT_EXCEEDED, 413, "the body is over limits.request_body");
    return false;
}

static enum progress fail_for_slow_body(struct exchange *exchange) {
    return fail(exchange, REASON_LIMIT_EXCEEDED, 408,
                "the request's body paused for limits.idle_timeout");
}

static enum progress fail_for_silence(struct exchange *exchange) {
    const struct message *request = &exchange->request;
    if (exchange->has_reply)
        return fail(exchange, REASON_UPSTREAM_TIMEOUT, 0,
                    "the reply paused for limits.stream_timeout");
    if (!request->ended && !queue_len(&request->body) && !upstream_is_sending(&exchange->call))
        return fail_for_slow_body(exchange);
    return fail(exchange, REASON_UPSTREAM_TIMEOUT, 0, "no reply within limits.idle_timeout");
}

/* Chooses the filters of a request that is judged, and not yet admitted. False: it has failed. */
static bool add_request_filters(struct exchange *exchange) {
    if (!mcp_request_add_filter(&exchange->request_filters, &exchange->txn, &exchange->mcp))
        return false;
    if (exchange->push && !exchange->txn.result.is_raw)
        filters_add(&exchange->request_filters, push_filter(exchange->push));
    return confirm_add_filter(&exchange->request_filters, &exchange->txn);
}

/* The origin cannot answer an Expect that it has not been sent. */
static bool invite_body(struct exchange *exchange) {
    struct http_head *head = exchange->request.head;
    if (!str_ieq(http_value(head, STR("Expect")), STR("100-continue"))) return true;
    http_remove(head, STR("Expect"));
    char *no_text;
    struct http_head *interim = exchange->reply.head = http_head_new(0, 0, &no_text);
    if (!interim) return false;
    interim->status = 100;
    interim->phrase = STR("Continue");
    task_wake(exchange->door_task);
    return true;
}

/* Runs the request's filters until they let its head go. */
static enum progress screen(struct exchange *exchange) {
    uint64_t now_ms = exchange->task.loop->now_ms;
    if (!exchange->heard_ms || exchange->is_held ||
        exchange->request.bytes != exchange->heard_bytes)
        exchange->heard_ms = now_ms;
    exchange->heard_bytes = exchange->request.bytes;
    bool changed = false, pauses = now_ms >= exchange->heard_ms + FILTER_PAUSE_MS;
    enum filter_state state =
        filters_pump(exchange->request_filters, &exchange->request, pauses, &changed);
    task_forget_deadline(&exchange->task);
    if (changed) wake_both(exchange);
    exchange->is_held = state == FILTER_HOLDS;
    if (state == FILTER_FAILED) return PROGRESS_FAILED;
    if (state == FILTER_PASSES) return PROGRESS_DONE;
    if (!exchange->request.ended && exchange->request.bytes > QUEUE_SMALL_BLOCK &&
        budget_is_spent())
        return fail(exchange, REASON_LIMIT_EXCEEDED, 0, budget_spent);
    if (state == FILTER_HOLDS) return PROGRESS_PENDING;
    if (!invite_body(exchange)) return fail(exchange, REASON_OUT_OF_MEMORY, 0, NULL);
    uint64_t idle_end_ms = exchange->heard_ms + exchange->session->worker->limits->idle_timeout_ms;
    if (now_ms >= idle_end_ms) return fail_for_slow_body(exchange);
    task_wake_at(&exchange->task, pauses ? idle_end_ms : exchange->heard_ms + FILTER_PAUSE_MS);
    return PROGRESS_PENDING;
}

static struct message *received(struct exchange *exchange) {
    return exchange->reply_filters ? &exchange->received : &exchange->reply;
}

static enum progress prepare_call(struct exchange *exchange) {
    struct injection *injection = &exchange->injection;
    if (exchange->txn.credentials.count) {
        enum progress progress = injection_make(injection, &exchange->txn, exchange->request.head,
                                                &exchange->reply_filters);
        if (progress != PROGRESS_DONE) return progress;
    }
    if (!mcp_request_add_reply_filter(exchange->mcp, &exchange->reply_filters))
        return PROGRESS_FAILED;
    exchange->call =
        (struct upstream){.txn = &exchange->txn,
                          .session = exchange->session,
                          .head = injection->head ? injection->head : exchange->request.head,
                          .secret_count = injection->secret_count,
                          .has_secrets = injection->head,
                          .has_siblings = exchange->is_multiplexed,
                          .request = filters_output(exchange->request_filters, &exchange->request),
                          .reply = received(exchange)};
    return PROGRESS_DONE;
}

/* Takes the reply through its filters. */
static enum filter_state filter_reply(struct exchange *exchange, bool *changed) {
    struct message *in = &exchange->received, *reply = &exchange->reply;
    if (in->head) {
        if (reply->head) return FILTER_PASSES;
        if (!filters_see_reply(exchange->reply_filters, &in->head)) return FILTER_FAILED;
        reply->head = in->head;
        in->head = NULL;
        *changed = true;
    }
    if (!exchange->call.has_reply) return FILTER_PASSES;
    enum filter_state state = filters_pump(exchange->reply_filters, in, false, changed);
    if (state != FILTER_FAILED)
        *changed |= message_move(reply, filters_output(exchange->reply_filters, in), SIZE_MAX) > 0;
    return state;
}

static void see_reply(struct exchange *exchange, struct http_head *head) {
    /* Only a refusal of ours, or of a parent postern, may have one. */
    if (!exchange->call.is_refused) http_remove(head, STR("Postern-Reason"));
    http_drop_http3_offers(head);
    if (head->status == 401) injection_invalidate(&exchange->txn.credentials);
    exchange->has_reply = !http_is_interim(head);
}

/* Moves what can be moved, each way. */
static enum progress pump(struct exchange *exchange, bool *changed) {
    enum filter_state up =
        filters_pump(exchange->request_filters, &exchange->request, false, changed);
    if (up == FILTER_FAILED) return PROGRESS_FAILED;
    bool had_reply = exchange->call.has_reply;
    enum progress progress = exchange->state == EXCHANGE_DRAINING
                                 ? PROGRESS_DONE
                                 : upstream_pump(&exchange->call, changed);
    if (!keep_or_drop(&exchange->reply_held.head, &received(exchange)->head) ||
        !keep_or_drop(&exchange->reply_held.trailers, &received(exchange)->trailers)) {
        exchange->reply.ended = false;
        return fail(exchange, REASON_LIMIT_EXCEEDED, 0, budget_spent);
    }
    /* From here on, the client's frames are the request's body. */
    if (!had_reply && exchange->txn.status == 101)
        filters_reopen(exchange->request_filters, &exchange->request);
    if (progress == PROGRESS_DONE) {
        exchange->state = EXCHANGE_DRAINING;
        upstream_close(&exchange->call);
    }
    if (progress == PROGRESS_FAILED && !exchange->call.has_reply) return PROGRESS_FAILED;
    enum filter_state down =
        exchange->reply_filters ? filter_reply(exchange, changed) : FILTER_PASSES;
    if (exchange->reply.head && !exchange->has_reply) see_reply(exchange, exchange->reply.head);
    if (down == FILTER_FAILED) return PROGRESS_FAILED;
    exchange->is_held = up == FILTER_HOLDS || down == FILTER_HOLDS;
    return progress == PROGRESS_DONE && !exchange->reply.ended ? PROGRESS_PENDING : progress;
}

static enum progress call(struct exchange *exchange) {
    const struct limits *limits = exchange->session->worker->limits;
    bool changed = false, was_held = exchange->is_held;
    enum progress progress = pump(exchange, &changed);
    if (progress != PROGRESS_PENDING) return progress;
    if (changed) wake_both(exchange);
    if (!exchange->call.is_connected) return PROGRESS_PENDING;
    if (changed || was_held)
        task_wake_in(&exchange->task, exchange->has_reply
                                          ? MAX(limits->stream_timeout_ms, limits->idle_timeout_ms)
                                          : limits->idle_timeout_ms);
    return !exchange->is_held && task_is_due(&exchange->task) ? fail_for_silence(exchange)
                                                              : PROGRESS_PENDING;
}

static enum progress advance(struct exchange *exchange) {
    if (!keep_or_drop(&exchange->request_held.trailers, &exchange->request.trailers))
        return fail(exchange, REASON_LIMIT_EXCEEDED, 0, budget_spent);
    if (exchange->state == EXCHANGE_JUDGING) {
        if (!take_room(&exchange->request_held.head, exchange->request.head))
            return fail(exchange, REASON_LIMIT_EXCEEDED, 0, budget_spent);
        enum progress progress = gate_judge(&exchange->txn);
        if (progress != PROGRESS_DONE) return progress;
        if (!is_within_limit(exchange) || !add_request_filters(exchange)) return PROGRESS_FAILED;
        if (!injection_prepare(&exchange->injection, &exchange->txn, exchange->request.head,
                               &exchange->request_filters))
            return PROGRESS_FAILED;
        exchange->state = EXCHANGE_SCREENING;
    }
    if (!is_within_limit(exchange) || gate_is_revoked(&exchange->txn)) return PROGRESS_FAILED;
    if (exchange->state == EXCHANGE_SCREENING) {
        enum progress progress = exchange->request_filters ? screen(exchange) : PROGRESS_DONE;
        if (progress != PROGRESS_DONE) return progress;
        if (!mcp_request_admit(exchange->mcp, exchange->request.head)) return PROGRESS_FAILED;
        if (!gate_admit(&exchange->txn, exchange->request.head)) return PROGRESS_FAILED;
        exchange->state = EXCHANGE_INJECTING;
    }
    if (exchange->state == EXCHANGE_INJECTING) {
        enum progress progress = prepare_call(exchange);
        if (progress != PROGRESS_DONE) return progress;
        exchange->state = EXCHANGE_CALLING;
    }
    return call(exchange);
}

/* A client that waits for 100 Continue gets the plain refusal. */
static enum progress drain_push(struct exchange *exchange) {
    uint64_t now_ms = exchange->task.loop->now_ms;
    bool had_bytes = queue_len(&exchange->request.body);
    if (!exchange->report_ms) {
        exchange->report_ms = now_ms + exchange->session->worker->limits->idle_timeout_ms;
        upstream_close(&exchange->call);
    }
    enum progress progress = push_drain(exchange->push, &exchange->request);
    if (progress != PROGRESS_PENDING) return progress;
    if (now_ms >= exchange->report_ms ||
        (!exchange->request.bytes && http_find(exchange->request.head, STR("Expect"))))
        return PROGRESS_FAILED;
    if (had_bytes) task_wake(exchange->door_task);
    task_wake_at(&exchange->task, exchange->report_ms);
    return PROGRESS_PENDING;
}

static void run(struct task *task) {
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, task);
    if (exchange->is_over) return;
    enum progress progress = exchange->report_ms ? PROGRESS_FAILED : advance(exchange);
    if (progress == PROGRESS_DONE) end(exchange);
    if (progress != PROGRESS_FAILED) return;
    progress = exchange->push && !exchange->has_reply ? drain_push(exchange) : PROGRESS_FAILED;
    if (progress != PROGRESS_PENDING) end_in_failure(exchange, progress == PROGRESS_DONE);
}

/* A signature may cover Host, so it stays as written unless it spells the host another way. */
static void settle_authority(struct exchange *exchange) {
    const struct request *request = &exchange->txn.request;
    struct str *authority = &exchange->request.head->authority;
    authority_format(&request->host, 0, exchange->authority);
    struct str host = str_of(exchange->authority), rest = str_skip(*authority, host.len);
    if (!request->host.is_ip) str_take_prefix(&rest, STR("."));
    if (str_istarts(*authority, host) && (!rest.len || rest.ptr[0] == ':')) return;
    uint16_t port = request->port == protocol_port(request->protocol) ? 0 : request->port;
    *authority = str_of(authority_format(&request->host, port, exchange->authority));
}

struct exchange *exchange_new(struct session *session, const struct client *client,
                              const char *backend, struct gate_txn *tunnel, struct http_head *head,
                              const struct request *request) {
    struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange) {
        free(head);
        return NULL;
    }
    exchange->session = session;
    exchange->door_task = &session->task;
    exchange->request.head = head;
    task_init(&exchange->task, &session->worker->loop, run);
    gate_open(&exchange->txn, session, &exchange->task, client, backend);
    exchange->txn.request = *request;
    exchange->txn.request.head = head;
    quota_charge(session, &exchange->txn);
    if (tunnel) gate_enclose(&exchange->txn, tunnel);
    if (head) settle_authority(exchange);
    if (!push_open(&exchange->push, &exchange->txn))
        gate_fail(&exchange->txn, REASON_OUT_OF_MEMORY, 0, NULL);
    exchange_wake(exchange);
    return exchange;
}

void exchange_free(struct exchange *exchange) {
    if (!exchange) return;
    struct gate_txn *txn = &exchange->txn;
    if (!exchange->is_over && exchange->state >= EXCHANGE_INJECTING)
        gate_note(txn, "the client's connection ended first");
    if (exchange->call.is_refused) gate_fail_at_parent(txn, &exchange->call.refusal, STR(""));
    txn->bytes_out = exchange->request.bytes;
    txn->bytes_in = received(exchange)->bytes;
    upstream_close(&exchange->call);
    filters_free(exchange->request_filters);
    filters_free(exchange->reply_filters);
    push_free(exchange->push);
    injection_free(&exchange->injection);
    gate_close(txn);
    task_end(&exchange->task);
    size_t *held[] = {&exchange->request_held.head, &exchange->request_held.trailers,
                      &exchange->reply_held.head, &exchange->reply_held.trailers};
    for (size_t i = 0; i < COUNT(held); i++) budget_hold(BUDGET_STATE, held[i], 0);
    message_clear(&exchange->request);
    message_clear(&exchange->received);
    message_clear(&exchange->reply);
    free(exchange);
}
