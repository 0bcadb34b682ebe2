#include "broker/door/door_http1.h"

#include <stdlib.h>

#include "base/budget.h"
#include "broker/core/auth.h"
#include "broker/door/door_socks5.h"
#include "broker/door/exchange.h"
#include "broker/door/tunnel.h"
#include "broker/http/refusal.h"
#include "broker/http/target.h"

struct door_http1 {
    struct door door;
    struct gate_txn *tunnel;
    struct exchange *exchange; /* NULL between requests. */
    struct http1_input input;
    struct http1_output output;
    bool has_begun_head; /* The clock for reading a head runs. */
    bool keeps_alive, has_reply, stopped_reading;
};

#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n"

static void accept_connect(struct stream *client, UNUSED const struct gate_txn *txn) {
    queue_add(&client->out, STR(ESTABLISHED "\r\n"));
}

static void accept_child(struct stream *client, const struct gate_txn *txn) {
    queue_add(&client->out, STR(ESTABLISHED));
    if (!txn->result.is_raw)
        queue_add(&client->out, policy_inspects(txn->client->profile, &txn->request)
                                    ? STR(FIELD_INSPECTS ": all\r\n")
                                    : STR(FIELD_INSPECTS ": plain\r\n"));
    queue_add(&client->out, STR("\r\n"));
}

void door_http1_refuse(struct stream *client, const struct gate_txn *txn) {
    struct queue body = {0};
    struct http_head *head = refusal_make(txn, &body);
    if (head) http1_write_reply(&client->out, head, head->framing, false);
    if (head) queue_add(&client->out, queue_view(&body));
    queue_free(&body);
    free(head);
}

static const struct entrance connect_entrance = {"connect", accept_connect, door_http1_refuse};
static const struct entrance child_entrance = {"connect", accept_child, door_http1_refuse};

static const struct client *identify(const struct door_http1 *self, const struct http_head *head) {
    const struct session *session = self->door.session;
    if (self->tunnel) return auth_again(session, self->tunnel->generation, self->tunnel->client);
    return auth_by_header(session, head ? head->proxy_authorization : STR(""));
}

static bool begin_exchange(struct door_http1 *self, const struct client *client,
                           struct http_head *head, const struct request *request) {
    self->keeps_alive = head && head->keep_alive;
    self->has_begun_head = self->has_reply = false;
    self->stopped_reading = !head;
    if (head) http1_body_start(&self->input.body, head->framing, head->content_length);
    task_forget_deadline(&self->door.session->task);
    self->exchange =
        exchange_new(self->door.session, client, self->tunnel ? self->tunnel->backend : "http",
                     self->tunnel, head, request);
    if (self->tunnel && gate_wants_new_tunnel(self->tunnel)) self->keeps_alive = false;
    return self->exchange;
}

static enum step refuse_unread(struct door_http1 *self, enum reason reason, uint16_t status,
                               const char *detail) {
    struct request unknown =
        self->tunnel ? self->tunnel->request : (struct request){.protocol = PROTOCOL_HTTP};
    unknown.method = STR("");
    if (!begin_exchange(self, identify(self, NULL), NULL, &unknown)) return STEP_DROP;
    exchange_fail(self->exchange, reason, status, detail);
    return STEP_AGAIN;
}

static enum step route(struct door_http1 *self, struct http_head *head) {
    struct session *session = self->door.session;
    struct request request;
    struct fault fault = target_read(head, self->tunnel ? &self->tunnel->request : NULL, &request);
    const struct client *client = identify(self, head);
    if (client && !fault.detail && request.protocol == PROTOCOL_TCP) {
        const struct entrance *entrance =
            http_find(head, STR(FIELD_HOST)) ? &child_entrance : &connect_entrance;
        free(head);
        request.method = STR("CONNECT");
        return session_hand_over(session, tunnel_new(session, entrance, client, &request));
    }
    const char *token_fault =
        head->proxy_authorization.len ? "the token is not a known one" : "there is no token";
    if (self->tunnel) token_fault = AUTH_WITHDRAWN;
    if (!begin_exchange(self, client, head, &request)) return STEP_DROP;
    /* What follows a refused CONNECT was meant for the tunnel. */
    if (fault.detail || (self->tunnel && !client) ||
        (request.protocol == PROTOCOL_TCP && queue_len(&session->client->in)))
        self->keeps_alive = false;
    if (!gate_authenticate(&self->exchange->txn, token_fault) || fault.detail)
        exchange_fail(self->exchange, fault.reason, 0, fault.detail);
    return STEP_AGAIN;
}

static enum step await_head(struct door_http1 *self, bool changed) {
    struct session *session = self->door.session;
    struct queue *in = &session->client->in;
    bool has_begun = queue_len(in) > 2; /* More than the line end that may follow a body. */
    if (session->client->ended || (session->is_closing && self->has_reply && !has_begun))
        return STEP_CLOSE;
    if (queue_len(in) > QUEUE_SMALL_BLOCK && budget_is_full())
        return refuse_unread(self, REASON_LIMIT_EXCEEDED, 0, budget_spent);
    if (has_begun && !self->has_begun_head)
        task_wake_in(&session->task, session->worker->limits->handshake_timeout_ms);
    self->has_begun_head = has_begun;
    if (task_is_due(&session->task))
        return has_begun ? refuse_unread(self, REASON_LIMIT_EXCEEDED, 408,
                                         "the head took over limits.handshake_timeout")
                         : STEP_CLOSE;
    if (!changed) queue_shrink(in);
    return changed ? STEP_AGAIN : STEP_WAIT;
}

static enum step read_head(struct door_http1 *self) {
    struct session *session = self->door.session;
    struct stream *client = session->client;
    struct http1_parser *parser = &self->input.parser;
    if (session->is_surplus)
        return refuse_unread(self, REASON_LIMIT_EXCEEDED, 0,
                             "there are over limits.connections connections");
    bool changed = queue_len(&client->in) < parser->limit + 2 && stream_fill(client);
    struct str in = queue_view(&client->in);
    if (!self->tunnel && socks5_starts(in))
        return session_hand_over(session, door_socks5_new(session));
    struct http_head *head;
    enum parse result = http1_parse_request(parser, &in, &head);
    if (result == PARSE_MORE) return await_head(self, changed);
    if (result == PARSE_TOO_LONG)
        return refuse_unread(self, REASON_LIMIT_EXCEEDED, parser->status, parser->fault);
    if (result == PARSE_BAD) return refuse_unread(self, REASON_BAD_REQUEST, 0, parser->fault);
    queue_drop(&client->in, queue_len(&client->in) - in.len);
    if (head->framing == FRAMING_NONE) stream_end_message(client);
    return route(self, head);
}

static bool read_body(struct door_http1 *self) {
    struct stream *client = self->door.session->client;
    struct exchange *exchange = self->exchange;
    if (self->stopped_reading) return false;
    /* A WebSocket's frames wait until the client has been told of the upgrade. */
    if (exchange->reply.head && exchange->reply.head->status == 101) return false;
    if (exchange->request.ended)
        return !queue_len(&client->in) && stream_fill(client); /* To notice its end. */
    enum flow flow = http1_receive_body(&self->input, client, &exchange->request);
    if (flow == FLOW_STILL || flow == FLOW_MOVED) return flow == FLOW_MOVED;
    self->stopped_reading = true;
    /* A client may give its body up once it has an answer (RFC 9112, 9.5). */
    if (flow == FLOW_CUT && client->ended && self->has_reply) return true;
    if (flow == FLOW_CUT) exchange_abandon(exchange, "the client gave its upload up");
    else exchange_fail(exchange, REASON_BAD_REQUEST, 0, self->input.parser.fault);
    return true;
}

/* Over TLS, a reply that ends with the connection stays so: close_notify tells whole from cut. */
static enum http_framing choose_framing(const struct door_http1 *self,
                                        const struct http_head *reply) {
    const struct http_head *request = self->exchange->request.head;
    if (reply->framing == FRAMING_NONE || reply->framing == FRAMING_LENGTH) return reply->framing;
    if (!request || request->is_http10 || reply->status == 101) return FRAMING_CLOSE;
    return self->door.session->client->tls ? reply->framing : FRAMING_CHUNKED;
}

static bool write_head(struct door_http1 *self) {
    struct stream *client = self->door.session->client;
    struct exchange *exchange = self->exchange;
    struct http_head *head = exchange->reply.head;
    if (!head || !stream_room(client)) return false;
    exchange->reply.head = NULL;
    enum http_framing framing = choose_framing(self, head);
    if (!http_is_interim(head)) {
        self->has_reply = true;
        self->keeps_alive &=
            exchange->request.ended && framing != FRAMING_CLOSE && !self->door.session->is_closing;
        self->output = (struct http1_output){.framing = framing};
        if (head->status == 101) http1_body_start(&self->input.body, FRAMING_CLOSE, 0);
    }
    if (self->has_reply || !exchange->request.head->is_http10)
        http1_write_reply(&client->out, head, framing, self->keeps_alive);
    free(head);
    return true;
}

static enum step end_exchange(struct door_http1 *self) {
    struct session *session = self->door.session;
    struct exchange *exchange = self->exchange;
    if (exchange->is_cut) {
        /* A length or a missing last chunk shows the cut. With neither, only a reset does. */
        session->ends_ragged = true;
        if (!self->has_reply || self->output.framing != FRAMING_CLOSE) return STEP_CLOSE;
        stream_reset(session->client);
        return STEP_DROP;
    }
    session->ends_ragged = exchange->reply.ragged;
    exchange_free(exchange);
    self->exchange = NULL;
    task_wake_in(&session->task, session->worker->limits->idle_timeout_ms);
    return self->keeps_alive ? STEP_AGAIN : STEP_CLOSE;
}

/* The exchange times the origin. This times a client that does not read, or has ended its side: it
 * may only be waiting for its reply, but more likely it has left. */
static bool has_waited_too_long(struct door_http1 *self, bool changed) {
    struct session *session = self->door.session;
    const struct limits *limits = session->worker->limits;
    if (!changed && session->task.deadline_ms) return task_is_due(&session->task);
    if (stream_backlog(session->client)) task_wake_in(&session->task, limits->idle_timeout_ms);
    else if (session->client->ended) task_wake_in(&session->task, limits->handshake_timeout_ms);
    else task_forget_deadline(&session->task);
    return false;
}

static enum step serve(struct door_http1 *self) {
    struct stream *client = self->door.session->client;
    struct exchange *exchange = self->exchange;
    bool changed = read_body(self);
    changed |= write_head(self);
    if (self->has_reply) changed |= http1_send_body(&self->output, &exchange->reply, client);
    changed |= stream_flush(client);
    if (exchange->is_over && !exchange->reply.head && !queue_len(&exchange->reply.body) &&
        !stream_backlog(client) && !client->broken)
        return end_exchange(self);
    if (client->broken || (client->ended && client->cut) || has_waited_too_long(self, changed)) {
        stream_reset(client);
        return STEP_DROP;
    }
    /* The reply is whole, and the origin waits for a body that will not come. */
    if (!exchange->is_over && self->stopped_reading && self->has_reply && self->output.done)
        return STEP_CLOSE;
    if (changed) exchange_wake(exchange);
    return changed ? STEP_AGAIN : STEP_WAIT;
}

static enum step pump(struct door *door) {
    struct door_http1 *self = CONTAINER_OF(door, struct door_http1, door);
    if (!self->exchange) {
        enum step step = read_head(self);
        if (step == STEP_DROP || !self->exchange) return step;
    }
    return serve(self);
}

static void door_free(struct door *door) {
    struct door_http1 *self = CONTAINER_OF(door, struct door_http1, door);
    exchange_free(self->exchange);
    free(self);
}

struct door *door_http1_new(struct session *session, struct gate_txn *tunnel) {
    const struct limits *limits = session->worker->limits;
    struct door_http1 *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (struct door_http1){.door = {session, pump, door_free},
                                .tunnel = tunnel,
                                .input.parser.limit = limits->header_bytes};
    task_wake_in(&session->task, tunnel ? limits->idle_timeout_ms : limits->handshake_timeout_ms);
    return &self->door;
}
