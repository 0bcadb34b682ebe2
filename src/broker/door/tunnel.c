#include "broker/door/tunnel.h"

#include <stdlib.h>

#include "base/budget.h"
#include "broker/door/address_book.h"
#include "broker/door/door_http1.h"
#include "broker/door/door_http2.h"
#include "broker/gate/quota.h"
#include "broker/postgres/door_postgres.h"
#include "broker/upstream/connector.h"
#include "net/relay.h"
#include "policy/claim.h"
#include "policy/sql_rule.h"
#include "proto/http1.h"
#include "proto/sniff.h"
#include "proto/tls_hello.h"

/* A client that is silent for so long may be waiting for a server that speaks first. */
#define SILENCE_MS 500

struct tunnel {
    struct door door;
    struct entrance entrance;
    struct gate_txn txn;
    struct connector connector;
    struct stream *relayed; /* The origin's, once it is taken from the connector. */
    struct door *inner;
    bool inspects, is_accepted;
    bool has_put_dial_off; /* The pool showed that the origin is there. */
    bool names_stranger;   /* It names a host for which `dialed` was not handed out. */
    const char *not_web;   /* Why it cannot be web traffic, or NULL. */
    uint64_t sniff_end_ms;
    struct ip dialed;
};

static struct tunnel *tunnel_of(struct door *door) {
    return CONTAINER_OF(door, struct tunnel, door);
}

/* The stages below are each the door's pump in turn. */
static enum step go_on(struct tunnel *tunnel, enum step (*stage)(struct door *),
                       uint64_t timeout_ms) {
    tunnel->door.pump = stage;
    task_wake_in(&tunnel->door.session->task, timeout_ms);
    return STEP_AGAIN;
}

static const struct limits *limits_of(const struct tunnel *tunnel) {
    return tunnel->txn.worker->limits;
}

/* NULL while there is none. */
static struct stream *origin_of(const struct tunnel *tunnel) {
    return tunnel->connector.connection ? tunnel->connector.connection->stream : tunnel->relayed;
}

static enum step cut(struct tunnel *tunnel) {
    stream_reset(tunnel->door.session->client);
    if (origin_of(tunnel)) stream_reset(origin_of(tunnel));
    return STEP_DROP;
}

static enum step relay(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    if (gate_is_revoked(&tunnel->txn)) return cut(tunnel);
    if (!tunnel->relayed) { /* What is freed here is a quarter of an idle tunnel's memory. */
        tunnel->relayed = connector_take_stream(&tunnel->connector);
        gate_drop_lookup(&tunnel->txn);
    }
    struct stream *client = door->session->client, *origin = tunnel->relayed;
    bool changed = relay_pump(client, origin);
    if (!quota_spend(&tunnel->txn, origin->sent)) return cut(tunnel);
    if (relay_is_over(client, origin)) {
        /* TLS shows a cut by itself, and a reset would drop what the kernel has yet to send. */
        if (!client->shut && tunnel->txn.request.protocol == PROTOCOL_TLS) return STEP_CLOSE;
        if (!client->shut) stream_reset(client);
        if (!origin->shut) stream_reset(origin);
        return STEP_DROP;
    }
    /* Once the origin has spoken, a silence may be a pause in a reply that cannot be seen. */
    const struct limits *limits = limits_of(tunnel);
    uint64_t patience_ms =
        MAX(limits->idle_timeout_ms, origin->received ? limits->stream_timeout_ms : 0);
    if (changed) return go_on(tunnel, relay, patience_ms);
    if (!task_is_due(&door->session->task)) return STEP_WAIT;
    gate_note(&tunnel->txn, origin->received ? "closed after limits.stream_timeout"
                                             : "closed after limits.idle_timeout");
    return STEP_DROP;
}

static enum step pass_inward(struct door *door);

/* The protocols that are read inside a granted tunnel, where the profile has rules for them. */
static const struct inner_protocol {
    bool (*is_wanted)(const struct profile *profile, const struct request *target);
    enum parse (*sniff)(struct str first);
    struct door *(*open)(struct session *session, struct gate_txn *tunnel, struct stream *origin);
} inner_protocols[] = {{policy_reads_postgres, door_postgres_sniff, door_postgres_new}};

/* In each of those the client speaks first, so an origin that speaks is of another kind. */
static enum step recognize(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    struct stream *client = door->session->client, *origin = origin_of(tunnel);
    bool is_unsure = false;
    for (const struct inner_protocol *each = inner_protocols;
         each < inner_protocols + COUNT(inner_protocols); each++) {
        if (!each->is_wanted(tunnel->txn.client->profile, &tunnel->txn.request)) continue;
        enum parse result = each->sniff(queue_view(&client->in));
        is_unsure |= result == PARSE_MORE;
        if (result != PARSE_OK) continue;
        door->pump = pass_inward;
        tunnel->inner = each->open(door->session, &tunnel->txn, origin);
        return tunnel->inner ? STEP_AGAIN : STEP_DROP;
    }
    if (!is_unsure || client->ended || origin->ended || queue_len(&origin->in))
        return go_on(tunnel, relay, limits_of(tunnel)->idle_timeout_ms);
    if (stream_flush(client) || stream_fill(client) || stream_fill(origin)) return STEP_AGAIN;
    return gate_is_revoked(&tunnel->txn) || task_is_due(&door->session->task) ? cut(tunnel)
                                                                              : STEP_WAIT;
}

/* Lets the server speak, until the client has shown that it speaks the protocol of its grant. */
static enum step greet(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    struct stream *client = door->session->client, *origin = origin_of(tunnel);
    bool changed = queue_len(&client->in) < SNIFF_MAX && stream_fill(client);
    enum parse result = sniff_check(tunnel->txn.request.protocol, queue_view(&client->in));
    if (result == PARSE_OK || (client->ended && !queue_len(&client->in)))
        return go_on(tunnel, recognize, limits_of(tunnel)->idle_timeout_ms);
    if (result != PARSE_MORE || client->ended) {
        gate_fail(&tunnel->txn, REASON_DIRECT_GRANT_REQUIRED, 0,
                  "the first bytes are not in the protocol of the grant");
        return cut(tunnel);
    }
    if (!stream_backlog(client)) changed |= stream_fill(origin);
    if (queue_len(&origin->in)) queue_move(&client->out, &origin->in, queue_len(&origin->in));
    changed |= stream_flush(client);
    if (gate_is_revoked(&tunnel->txn) || client->broken || origin->cut) return cut(tunnel);
    if (origin->ended || task_is_due(&door->session->task)) return STEP_CLOSE;
    return changed ? STEP_AGAIN : STEP_WAIT;
}

static enum step pass_inward(struct door *door) {
    if (gate_is_revoked(&tunnel_of(door)->txn)) return cut(tunnel_of(door));
    struct door *inner = tunnel_of(door)->inner;
    return inner->pump(inner);
}

static enum step open_inner_door(struct tunnel *tunnel, enum protocol protocol) {
    tunnel->txn.request.protocol = protocol;
    if (tunnel->connector.connection) {
        tunnel->connector.connection->protocol = protocol;
        connector_release(&tunnel->connector, &tunnel->txn);
    }
    bool is_http2 = tls_chose_http2(tunnel->door.session->client->tls);
    tunnel->inner =
        (is_http2 ? door_http2_new : door_http1_new)(tunnel->door.session, &tunnel->txn);
    tunnel->door.pump = pass_inward;
    tunnel->txn.has_inner_door = true;
    return tunnel->inner ? STEP_AGAIN : STEP_DROP;
}

static enum step refuse_inside(struct tunnel *tunnel, enum reason reason, const char *detail) {
    gate_fail(&tunnel->txn, reason, 0, detail);
    return STEP_CLOSE;
}

static enum step shake_hands(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    struct stream *client = door->session->client;
    enum progress progress = stream_handshake(client);
    if (progress == PROGRESS_DONE) return open_inner_door(tunnel, PROTOCOL_HTTPS);
    if (progress == PROGRESS_PENDING && !task_is_due(&door->session->task)) return STEP_WAIT;
    if (progress == PROGRESS_PENDING)
        gate_fail(&tunnel->txn, REASON_LIMIT_EXCEEDED, 408,
                  "the handshake took over limits.handshake_timeout");
    /* Node gives no reason when it distrusts a CA. But a run's programs are made to trust ours. */
    else if (tunnel->txn.client->profile->confines && tls_take_silent_close())
        gate_note(&tunnel->txn, "the client closed the connection during the TLS handshake");
    else gate_fail(&tunnel->txn, REASON_CLIENT_TLS, 0, tls_take_fault());
    return STEP_DROP;
}

static enum step enter_tls(struct tunnel *tunnel, const struct host *server_name) {
    static const struct str access_denied = {"\x15\x03\x03\x00\x02\x02\x31", 7};
    struct session *session = tunnel->door.session;
    const struct host *host = &tunnel->txn.request.host;
    tunnel->txn.request.protocol = PROTOCOL_TLS;
    struct verdict verdict =
        policy_judge_inner_name(&tunnel->txn.request, server_name, 0, tunnel->inspects);
    if (verdict_blocks(verdict) || (gate_has_failed(&tunnel->txn) && !tunnel->inspects)) {
        queue_add(&session->client->out, access_denied);
        return refuse_inside(tunnel, verdict.reason,
                             server_name->len ? "the TLS hello names another host"
                                              : "the TLS hello names no host");
    }
    if (!tunnel->inspects) return go_on(tunnel, relay, limits_of(tunnel)->idle_timeout_ms);
    if (stream_start_tls(session->client, tls_to_client(session->worker->generation->tls,
                                                        &session->worker->leaves, host)))
        return go_on(tunnel, shake_hands, limits_of(tunnel)->handshake_timeout_ms);
    gate_fail(&tunnel->txn, REASON_OUT_OF_MEMORY, 0, "no certificate could be made");
    return STEP_DROP;
}

static enum step sniff(struct door *door), dial(struct door *door);

/* While a person thinks, the client may give up, and must not use the approval up. */
static enum step wait_for_gate(struct tunnel *tunnel) {
    struct stream *client = tunnel->door.session->client;
    if (!gate_waits_for_person(&tunnel->txn)) return STEP_WAIT;
    if (queue_len(&client->in) < SNIFF_MAX && stream_fill(client)) return STEP_AGAIN;
    return client->cut || (client->ended && !queue_len(&client->in)) ? STEP_DROP : STEP_WAIT;
}

static bool admit(struct tunnel *tunnel) {
    struct gate_txn *txn = &tunnel->txn;
    if (txn->result.direct) txn->request.protocol = txn->result.direct;
    return gate_admit(txn, NULL);
}

static enum step seek_grant(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    struct gate_txn *txn = &tunnel->txn;
    enum progress progress = gate_judge_direct(txn, tunnel->not_web);
    if (progress == PROGRESS_PENDING) return wait_for_gate(tunnel);
    if (progress == PROGRESS_DONE && admit(tunnel))
        return go_on(tunnel, dial, limits_of(tunnel)->connect_timeout_ms);
    if (tunnel->not_web || progress == PROGRESS_DONE) return STEP_CLOSE;
    task_wake_at(&door->session->task, tunnel->sniff_end_ms);
    door->pump = sniff;
    return STEP_AGAIN;
}

/* With a reason, it cannot go on as web traffic. */
static enum step leave_web(struct tunnel *tunnel, const char *reason) {
    struct gate_txn *txn = &tunnel->txn;
    struct str first = queue_view(&tunnel->door.session->client->in);
    if (sniff_check(PROTOCOL_SSH, first) == PARSE_OK) txn->request.protocol = PROTOCOL_SSH;
    tunnel->not_web = reason;
    tunnel->door.pump = seek_grant;
    task_forget_deadline(&tunnel->door.session->task);
    return STEP_AGAIN;
}

static enum step sniff(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    struct stream *client = door->session->client;
    bool is_late = door->session->worker->loop.now_ms >= tunnel->sniff_end_ms;
    bool changed = stream_flush(client);
    if (client->broken) return STEP_DROP;
    if (!stream_backlog(client)) {
        changed |= queue_len(&client->in) < TLS_HELLO_MAX && stream_fill(client);
        struct str first = queue_view(&client->in);
        struct host server_name;
        bool is_tls = tls_hello_starts(first);
        enum parse result = is_tls ? tls_hello_parse(first, &server_name) : http1_sniff(first);
        /* Only what can be sent again risks an idle connection in place of its own. */
        if (result == PARSE_OK && tunnel->has_put_dial_off && !gate_has_failed(&tunnel->txn) &&
            !str_in(str_until(first, " "), "GET HEAD"))
            return go_on(tunnel, dial, limits_of(tunnel)->connect_timeout_ms);
        if (result == PARSE_OK)
            return is_tls ? enter_tls(tunnel, &server_name)
                          : open_inner_door(tunnel, PROTOCOL_HTTP);
        if (client->ended && !first.len) return STEP_DROP;
        if (result != PARSE_MORE || client->ended || (first.len && !is_tls && is_late))
            return leave_web(tunnel, "the first bytes are neither TLS nor HTTP");
        if (first.len > QUEUE_SMALL_BLOCK && budget_is_full())
            return refuse_inside(tunnel, REASON_LIMIT_EXCEEDED, budget_spent);
        if (!first.len && task_is_due(&door->session->task))
            return leave_web(
                tunnel, is_late ? "the client sent nothing within limits.handshake_timeout" : NULL);
    }
    if (task_is_due(&door->session->task)) task_wake_at(&door->session->task, tunnel->sniff_end_ms);
    if (is_late)
        return refuse_inside(tunnel, REASON_LIMIT_EXCEEDED,
                             "no TLS hello or request within limits.handshake_timeout");
    if (!changed) queue_shrink(&client->in);
    return changed ? STEP_AGAIN : STEP_WAIT;
}

/* Clients hide the body of a refused CONNECT, and a captured connection has none. So where a
 * request inside can be answered, the refusal becomes that answer. */
static bool refuses_inside(const struct tunnel *tunnel) {
    const struct gate_txn *txn = &tunnel->txn;
    return (tunnel->inspects || !tunnel->entrance.refuse) && !txn->result.is_raw &&
           policy_is_web_port(txn->client->profile, &txn->request);
}

static enum step answer(struct tunnel *tunnel, enum progress progress) {
    struct stream *client = tunnel->door.session->client;
    const struct entrance *entrance = &tunnel->entrance;
    if (progress == PROGRESS_PENDING) return wait_for_gate(tunnel);
    if (progress == PROGRESS_FAILED && tunnel->is_accepted) return cut(tunnel);
    if (progress == PROGRESS_FAILED && !refuses_inside(tunnel)) {
        if (entrance->refuse) entrance->refuse(client, &tunnel->txn);
        else stream_reset(client);
        return entrance->refuse ? STEP_CLOSE : STEP_DROP;
    }
    if (entrance->accept && !tunnel->is_accepted) entrance->accept(client, &tunnel->txn);
    tunnel->is_accepted = true;
    const struct policy_result *result = &tunnel->txn.result;
    const struct limits *limits = limits_of(tunnel);
    if (progress == PROGRESS_DONE) tunnel->txn.status = 200;
    if (progress == PROGRESS_DONE && result->is_raw)
        return go_on(tunnel, result->direct ? greet : recognize, limits->idle_timeout_ms);
    tunnel->sniff_end_ms = tunnel->txn.worker->loop.now_ms + limits->handshake_timeout_ms;
    return go_on(tunnel, sniff, MIN(SILENCE_MS, limits->handshake_timeout_ms));
}

static enum step dial(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    tunnel->has_put_dial_off = false;
    return answer(tunnel, connector_connect(&tunnel->connector, &tunnel->txn));
}

/* Plain HTTP inside a tunnel goes through the pool, so a new connection might only add to it. A
 * parent proxy must see each CONNECT. */
static bool may_put_dial_off(const struct gate_txn *txn) {
    return !txn->result.is_raw && !txn->generation->config->parent &&
           pool_has_plain(&txn->worker->pool, txn->client, &txn->request, &txn->result.vetted);
}

/* An inspected tunnel dials nothing itself: each request inside gets its own verdict and record. */
static enum step judge(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    struct gate_txn *txn = &tunnel->txn;
    enum progress progress = gate_judge(txn);
    if (progress == PROGRESS_DONE && tunnel->names_stranger) {
        struct verdict verdict = policy_judge_destination(&txn->result.vetted, &tunnel->dialed);
        if (verdict_blocks(verdict)) {
            gate_fail(txn, verdict.reason, 0, "the connection goes to another host's address");
            progress = PROGRESS_FAILED;
        }
    }
    tunnel->inspects = !txn->result.is_raw && policy_inspects(txn->client->profile, &txn->request);
    if (progress != PROGRESS_DONE || tunnel->inspects) return answer(tunnel, progress);
    if (!admit(tunnel)) return answer(tunnel, PROGRESS_FAILED);
    if ((tunnel->has_put_dial_off = may_put_dial_off(txn))) return answer(tunnel, PROGRESS_DONE);
    return go_on(tunnel, dial, limits_of(tunnel)->connect_timeout_ms);
}

/* The request has the last name for which `dialed` was handed out. The client may have named
 * another host, or the address itself. */
static void choose_name(struct tunnel *tunnel, const struct host *named) {
    struct gate_txn *txn = &tunnel->txn;
    struct address_book *book = txn->worker->broker->address_book;
    struct request other = txn->request;
    other.host = *named;
    bool is_known = named->len && address_book_answer(book, &tunnel->dialed, named);
    if (is_known || (named->len && policy_is_web_port(txn->client->profile, &other) &&
                     (!named->is_ip || ip_eq(&named->ip, &tunnel->dialed))))
        txn->request.host = *named;
    const struct addresses *answer = address_book_answer(book, &tunnel->dialed, &txn->request.host);
    if (answer) gate_use_answer(txn, answer);
    tunnel->names_stranger = !answer;
}

/* Many names can have one real address, so the first bytes must tell which is meant. */
static enum step read_name(struct door *door) {
    struct stream *client = door->session->client;
    bool changed = stream_flush(client);
    changed |= queue_len(&client->in) < SNIFF_MAX && stream_fill(client);
    struct host named;
    if (sniff_host(queue_view(&client->in), &named) == PARSE_MORE && !client->ended &&
        !task_is_due(&door->session->task))
        return changed ? STEP_AGAIN : STEP_WAIT;
    choose_name(tunnel_of(door), &named);
    task_forget_deadline(&door->session->task);
    door->pump = judge;
    return STEP_AGAIN;
}

/* A tunnel to an address that the run's stub resolver handed out is one to that name. */
static void recall_name(struct tunnel *tunnel) {
    struct gate_txn *txn = &tunnel->txn;
    struct address_book *book = txn->worker->broker->address_book;
    struct address_owner owner;
    tunnel->dialed = txn->request.host.ip;
    if (!book || !txn->request.host.is_ip ||
        !address_book_owner(book, &tunnel->dialed, txn->worker->loop.now_ms, &owner))
        return;
    txn->request.host = owner.name;
    if (owner.is_fake) return;
    bool is_web = policy_is_web_port(txn->client->profile, &txn->request);
    if (!is_web && !owner.is_shared) {
        choose_name(tunnel, &owner.name);
        return;
    }
    /* From here on it is like a captured connection, which nothing refuses before it is open. */
    if (tunnel->entrance.accept) tunnel->entrance.accept(tunnel->door.session->client, txn);
    tunnel->entrance = (struct entrance){tunnel->entrance.backend};
    go_on(tunnel, read_name,
          is_web && owner.is_shared ? limits_of(tunnel)->handshake_timeout_ms : SILENCE_MS);
}

static void tunnel_free(struct door *door) {
    struct tunnel *tunnel = tunnel_of(door);
    if (tunnel->inner) tunnel->inner->free(tunnel->inner);
    if (tunnel->connector.is_ready || tunnel->relayed) {
        tunnel->txn.bytes_in = origin_of(tunnel)->received;
        tunnel->txn.bytes_out = origin_of(tunnel)->sent;
    }
    stream_free(tunnel->relayed);
    connector_close(&tunnel->connector);
    gate_close(&tunnel->txn);
    free(tunnel);
}

struct door *tunnel_new(struct session *session, const struct entrance *entrance,
                        const struct client *client, const struct request *request) {
    struct tunnel *tunnel = calloc(1, sizeof *tunnel);
    if (!tunnel) return NULL;
    tunnel->door = (struct door){session, judge, tunnel_free};
    tunnel->entrance = *entrance;
    gate_open(&tunnel->txn, session, &session->task, client, entrance->backend);
    tunnel->txn.request = *request;
    quota_charge(session, &tunnel->txn);
    task_forget_deadline(&session->task);
    recall_name(tunnel);
    return &tunnel->door;
}
