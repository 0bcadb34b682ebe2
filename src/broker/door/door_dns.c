#include "broker/door/door_dns.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "broker/door/address_book.h"
#include "broker/door/capture.h"
#include "broker/gate/gate.h"
#include "policy/name.h"
#include "proto/parse.h"

#define WAITING_MAX 1024 /* A datagram beyond these is dropped, and its client sends it again. */
#define REAL_TTL_S 5     /* Asking again is cheap, and the resolver knows the true one. */

/* One question, from its arrival to its answer. */
struct query {
    char message[DNS_UDP_MAX];
    struct dns_question question;
    struct gate_txn txn;
};

/* False: it is no question, and needs no query_end. */
static bool query_start(struct query *query, struct worker *worker, struct task *task,
                        struct str message) {
    message = str_first(message, sizeof query->message);
    memcpy(query->message, message.ptr, message.len);
    if (!dns_parse((struct str){query->message, message.len}, &query->question)) return false;
    gate_open_own(&query->txn, worker, task, worker->generation->anonymous, CAPTURE_BACKEND);
    query->txn.request = request_for_lookup(&query->question.name, query->question.type);
    return true;
}

static void query_end(struct query *query) { gate_close(&query->txn); }

/* False: the addresses cannot be remembered. */
static bool add_addresses(const struct query *query, bool is_allowed, struct buf *out) {
    const struct dns_question *question = &query->question;
    const struct worker *worker = query->txn.worker;
    const struct addresses *vetted = &query->txn.result.vetted;
    struct address_book *book = worker->broker->address_book;
    struct ip fake;
    if (is_allowed && vetted->count) {
        for (size_t i = 0; i < vetted->count; i++)
            dns_add_address(out, question, &vetted->items[i], REAL_TTL_S);
        return address_book_add(book, &question->name, vetted);
    }
    if (question->type != DNS_A) return true;
    if (!address_book_fake(book, &question->name, worker->loop.now_ms, &fake)) return false;
    dns_add_address(out, question, &fake, FAKE_IP_TTL_S);
    return true;
}

static enum dns_code code_of(const struct gate_txn *txn) {
    const struct lookup *lookup = txn->lookup;
    if (gate_has_failed(txn)) return DNS_REFUSED;
    if (!lookup || lookup->progress == PROGRESS_DONE || lookup->is_empty) return DNS_OK;
    return lookup->is_absent ? DNS_NO_SUCH_NAME : DNS_FAILED;
}

/* Such as a reverse lookup. Only the names of a home network are hosts there (RFC 8375). */
static bool is_infrastructure(const struct host *name) {
    return host_is_within(name, STR("arpa")) && !host_is_within(name, STR("home.arpa"));
}

/* Writes the answer into an empty buffer. False: the task is woken when there is one. */
static bool query_answer(struct query *query, struct buf *out) {
    const struct dns_question *question = &query->question;
    struct addresses own;
    if (!question->name.len || is_infrastructure(&question->name)) {
        dns_answer(out, question, DNS_NO_SUCH_NAME);
        return true;
    }
    if (name_implies(&question->name, &own)) {
        dns_answer(out, question, DNS_OK);
        dns_add_address(out, question, &own.items[0], FAKE_IP_TTL_S);
        return true;
    }
    enum progress progress = gate_judge_lookup(&query->txn);
    if (progress == PROGRESS_PENDING) return false;
    enum dns_code code = code_of(&query->txn);
    dns_answer(out, question, code);
    const struct lookup *lookup = query->txn.lookup;
    if (code != DNS_OK || (lookup && lookup->is_empty) ||
        (dns_type_is_address(question->type)
             ? add_addresses(query, progress == PROGRESS_DONE, out)
             : !lookup || !lookup->reply.len ||
                   dns_add_records(out, question, buf_view(&lookup->reply))))
        return true;
    buf_truncate(out, 0);
    dns_answer(out, question, DNS_FAILED);
    return true;
}

struct datagram {
    struct chore chore;
    struct task task;
    struct query query;
    int fd;
    union socket_address peer;
    socklen_t peer_len;
};

static void datagram_free(struct chore *chore) {
    struct datagram *datagram = CONTAINER_OF(chore, struct datagram, chore);
    worker_remove_chore(datagram->query.txn.worker, chore);
    query_end(&datagram->query);
    task_end(&datagram->task);
    free(datagram);
}

static void answer_datagram(struct task *task) {
    struct datagram *datagram = CONTAINER_OF(task, struct datagram, task);
    AUTO(buf_free) struct buf answer = buf_with_limit(DNS_MESSAGE_MAX);
    if (!query_answer(&datagram->query, &answer)) return;
    if (answer.len > DNS_UDP_MAX) dns_truncate(&answer, &datagram->query.question);
    if (!answer.failed)
        sendto(datagram->fd, answer.data, answer.len, 0, &datagram->peer.any, datagram->peer_len);
    datagram_free(&datagram->chore);
}

bool door_dns_receive(struct worker *worker, const struct listener *listener) {
    char message[DNS_UDP_MAX];
    union socket_address peer;
    socklen_t peer_len = sizeof peer;
    ssize_t len = recvfrom(listener->fd, message, sizeof message, 0, &peer.any, &peer_len);
    struct datagram *datagram =
        len > 0 && worker->chore_count < WAITING_MAX ? malloc(sizeof *datagram) : NULL;
    if (!datagram) return len >= 0;
    *datagram = (struct datagram){
        .chore.free = datagram_free, .fd = listener->fd, .peer = peer, .peer_len = peer_len};
    if (!query_start(&datagram->query, worker, &datagram->task,
                     (struct str){message, (size_t)len})) {
        free(datagram);
        return true;
    }
    worker_add_chore(worker, &datagram->chore);
    task_init(&datagram->task, &worker->loop, answer_datagram);
    task_wake(&datagram->task);
    return true;
}

/* Each message follows its length (RFC 1035, 4.2.2). Questions are answered in turn. */
struct door_dns {
    struct door door;
    struct query query;
    bool has_query;
};

static enum step read_question(struct door_dns *self) {
    struct session *session = self->door.session;
    struct stream *client = session->client;
    struct str in = queue_view(&client->in), message;
    bool changed = stream_flush(client);
    if (stream_backlog(client) || !parse_take_counted(&in, 2, &message)) {
        if (!stream_backlog(client)) changed |= stream_fill(client);
        if (changed) return STEP_AGAIN;
        if (client->broken || task_is_due(&session->task)) return STEP_DROP;
        return client->ended && !stream_backlog(client) ? STEP_CLOSE : STEP_WAIT;
    }
    self->has_query = query_start(&self->query, session->worker, &session->task, message);
    queue_drop(&client->in, 2 + message.len);
    task_forget_deadline(&session->task);
    return self->has_query ? STEP_AGAIN : STEP_DROP;
}

static enum step pump(struct door *door) {
    struct door_dns *self = CONTAINER_OF(door, struct door_dns, door);
    struct session *session = door->session;
    if (!self->has_query) return read_question(self);
    AUTO(buf_free) struct buf answer = buf_with_limit(DNS_MESSAGE_MAX);
    if (!query_answer(&self->query, &answer)) return STEP_WAIT;
    query_end(&self->query);
    self->has_query = false;
    if (answer.failed) return STEP_DROP;
    char length[] = {(char)(answer.len >> 8), (char)answer.len};
    queue_add(&session->client->out, (struct str){length, sizeof length});
    queue_add(&session->client->out, buf_view(&answer));
    task_wake_in(&session->task, session->worker->limits->idle_timeout_ms);
    return STEP_AGAIN;
}

static void door_free(struct door *door) {
    struct door_dns *self = CONTAINER_OF(door, struct door_dns, door);
    if (self->has_query) query_end(&self->query);
    free(self);
}

struct door *door_dns_open(struct session *session, UNUSED const struct listener *listener) {
    struct door_dns *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->door = (struct door){session, pump, door_free};
    task_wake_in(&session->task, session->worker->limits->handshake_timeout_ms);
    return &self->door;
}
