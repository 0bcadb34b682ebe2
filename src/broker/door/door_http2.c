#include "broker/door/door_http2.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/budget.h"
#include "broker/core/auth.h"
#include "broker/door/exchange.h"
#include "broker/gate/quota.h"
#include "broker/http/http2_link.h"
#include "broker/http/target.h"

struct door_http2 {
    struct door door;
    struct gate_txn *tunnel;
    struct http2_link link;
    struct list visits;
};

/* A stream and its exchange, which may outlast it. */
struct visit {
    struct door_http2 *door;
    struct exchange *exchange;
    struct http2_stream stream;
    struct task task;
    struct list member;
    uint64_t moves_seen;
    bool has_reply;
    bool is_counted; /* Toward limits.connections, as is each that runs beside another. */
};

static void visit_free(struct visit *visit) {
    struct session *session = visit->door->door.session;
    /* RFC 9113, 8.1: after a whole reply, this asks the client to stop sending. */
    http2_stream_close(&visit->stream,
                       visit->stream.has_sent_end ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR);
    if (visit->is_counted) quota_end_stream(&visit->exchange->txn);
    exchange_free(visit->exchange);
    task_end(&visit->task);
    list_remove(&visit->member);
    if (list_is_empty(&visit->door->visits)) task_wake(&session->task);
    free(visit);
}

static bool write_head(struct visit *visit) {
    struct http_head *head = visit->exchange->reply.head;
    visit->exchange->reply.head = NULL;
    visit->has_reply = !http_is_interim(head);
    bool written = http2_stream_reply(&visit->stream, head);
    free(head);
    return written;
}

/* The exchange times the origin. This times a client that takes no more of its reply. */
static bool has_waited_too_long(struct visit *visit, bool moved) {
    const struct exchange *exchange = visit->exchange;
    if (!queue_len(&exchange->reply.body) && !exchange->is_over) task_forget_deadline(&visit->task);
    else if (moved || !visit->task.deadline_ms)
        task_wake_in(&visit->task, visit->door->door.session->worker->limits->idle_timeout_ms);
    return task_is_due(&visit->task);
}

/* False: it is over. */
static bool serve(struct visit *visit) {
    struct exchange *exchange = visit->exchange;
    struct http2_stream *stream = &visit->stream;
    if (stream->fault) exchange_fail(exchange, REASON_BAD_REQUEST, 0, stream->fault);
    if (stream->is_closed && !(stream->has_sent_end && exchange->request.ended)) {
        if (!stream->has_sent_end) exchange_abandon(exchange, "the client cancelled the request");
        return false;
    }
    if (exchange->is_over && stream->has_sent_end) return false;
    if (exchange->is_over) { /* No budget counts those that come now. */
        free(exchange->request.trailers);
        exchange->request.trailers = NULL;
    }
    bool moved = stream->moves != visit->moves_seen || exchange->reply.head;
    visit->moves_seen = stream->moves;
    if (exchange->reply.head && !write_head(visit)) return false;
    stream->is_cut = exchange->is_cut;
    if (exchange->is_cut && !visit->has_reply) return false;
    http2_stream_pump(stream);
    if (!exchange->is_over) exchange_wake(exchange);
    return !has_waited_too_long(visit, moved);
}

static void run_visit(struct task *task) {
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    if (!serve(visit)) visit_free(visit);
}

/* NULL: no memory. */
static struct exchange *begin_exchange(struct door_http2 *self, bool ends) {
    struct http2_block *block = &self->link.block;
    struct http_head *head;
    enum parse result = http2_take_request(block, ends, &head);
    struct request request = self->tunnel->request;
    request.method = STR("");
    struct fault fault = {result == PARSE_BAD ? REASON_BAD_REQUEST : REASON_LIMIT_EXCEEDED,
                          block->fault};
    /* The exchange would keep a head that finds no room, until the client reads the refusal. */
    size_t held = 0;
    if (head && !budget_hold(BUDGET_STATE, &held, malloc_usable_size(head))) {
        free(head);
        head = NULL;
        fault.detail = budget_spent;
    }
    if (head) fault = target_read(head, &self->tunnel->request, &request);
    struct session *session = self->door.session;
    const struct client *client =
        auth_again(session, self->tunnel->generation, self->tunnel->client);
    session->is_closing |= !client;
    struct exchange *exchange =
        exchange_new(session, client, self->tunnel->backend, self->tunnel, head, &request);
    if (exchange) exchange->request_held.head = held;
    else budget_hold(BUDGET_STATE, &held, 0);
    if (!exchange || (gate_authenticate(&exchange->txn, AUTH_WITHDRAWN) && !fault.detail))
        return exchange;
    /* RFC 9113, 9.1.2: after 421, a client that shares connections opens another. */
    uint16_t status = fault.reason == REASON_HOST_MISMATCH ? 421 : 0;
    exchange_fail(exchange, fault.reason, result == PARSE_TOO_LONG ? 431 : status, fault.detail);
    return exchange;
}

static bool on_head(struct http2_link *link, int32_t id, UNUSED struct http2_stream *stream,
                    bool ends) {
    struct door_http2 *self = CONTAINER_OF(link, struct door_http2, link);
    struct worker *worker = self->door.session->worker;
    struct visit *visit = calloc(1, sizeof *visit);
    struct exchange *exchange = visit ? begin_exchange(self, ends) : NULL;
    if (!exchange) {
        free(visit);
        return false;
    }
    visit->door = self;
    visit->exchange = exchange;
    visit->is_counted = !list_is_empty(&self->visits);
    visit->stream = (struct http2_stream){
        .task = &visit->task, .in = &exchange->request, .out = &exchange->reply, .has_head = true};
    list_append(&self->visits, &visit->member);
    task_init(&visit->task, &worker->loop, run_visit);
    http2_stream_adopt(&visit->stream, link, id);
    exchange->door_task = &visit->task;
    exchange->is_multiplexed = true;
    const char *fault = visit->is_counted ? quota_add_stream(&exchange->txn) : NULL;
    if (fault) exchange_fail(exchange, REASON_LIMIT_EXCEEDED, 0, fault);
    return true;
}

/* Frames that carry no request do not keep an idle connection open. */
static bool is_idle_too_long(struct door_http2 *self) {
    struct task *task = &self->door.session->task;
    if (!list_is_empty(&self->visits)) task_forget_deadline(task);
    else if (!task->deadline_ms)
        task_wake_in(task, self->door.session->worker->limits->idle_timeout_ms);
    return task_is_due(task);
}

static enum step pump(struct door *door) {
    struct door_http2 *self = CONTAINER_OF(door, struct door_http2, door);
    /* Some clients drop what follows a GOAWAY, so a refusal goes first. */
    if (door->session->is_closing ||
        (gate_wants_new_tunnel(self->tunnel) && list_is_empty(&self->visits)))
        http2_link_retire(&self->link);
    bool changed = http2_link_pump(&self->link);
    if (door->session->client->broken) return STEP_DROP;
    if (http2_link_is_over(&self->link) || is_idle_too_long(self)) return STEP_CLOSE;
    return changed ? STEP_AGAIN : STEP_WAIT;
}

static void door_free(struct door *door) {
    struct door_http2 *self = CONTAINER_OF(door, struct door_http2, door);
    http2_link_close(&self->link);
    LIST_EACH (at, &self->visits) visit_free(CONTAINER_OF(at, struct visit, member));
    free(self);
}

struct door *door_http2_new(struct session *session, struct gate_txn *tunnel) {
    struct door_http2 *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (struct door_http2){.door = {session, pump, door_free},
                                .tunnel = tunnel,
                                .link = {.wire = session->client,
                                         .task = &session->task,
                                         .block.limit = session->worker->limits->header_bytes,
                                         .on_head = on_head}};
    list_init(&self->visits);
    task_forget_deadline(&session->task);
    if (http2_link_open(&self->link, true)) return &self->door;
    door_free(&self->door);
    return NULL;
}
