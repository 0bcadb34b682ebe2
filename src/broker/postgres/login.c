/* From a client's first message to the end of its login. */
#include <stdlib.h>

#include "broker/http/refusal.h"
#include "broker/postgres/door_postgres.h"
#include "broker/postgres/statement_check.h"
#include "net/offload.h"
#include "policy/sql_rule.h"
#include "proto/postgres.h"
#include "proto/scram.h"
#include "proto/tls_hello.h"
#include "sql/setting.h"

#define MESSAGE_MAX (32 * KIB)
#define SECRET_POLL_MS 10
#define INVALID_AUTHORIZATION "28000"

/* What an Authentication message asks for. */
enum { AUTH_OK = 0, AUTH_PASSWORD = 3, AUTH_SASL = 10, AUTH_SASL_CONTINUE, AUTH_SASL_FINAL };

struct postgres_login {
    struct offload job;
    struct scram scram;
    bool is_verified;
};

static struct door_postgres *self_of(struct door *door) {
    return CONTAINER_OF(door, struct door_postgres, door);
}

/* The stages below are each the door's pump in turn. All share the deadline of the first. */
static enum step go_on(struct door_postgres *self, enum step (*stage)(struct door *)) {
    self->door.pump = stage;
    return STEP_AGAIN;
}

enum step postgres_refuse(struct door_postgres *self, const struct gate_txn *refused) {
    AUTO(buf_free) struct buf text = buf_with_limit(8 * KIB);
    refusal_describe(refused, &text);
    if (!self->server_left) /* It cannot stand in the middle of another message. */
        postgres_write_error(&self->client->out, "FATAL", INVALID_AUTHORIZATION,
                             str_trim(buf_view(&text)));
    return STEP_CLOSE;
}

enum step postgres_fail(struct door_postgres *self, enum reason reason, const char *detail) {
    gate_fail(self->tunnel, reason, 0, detail);
    return postgres_refuse(self, self->tunnel);
}

/* Sends what is queued, and reads from the side whose message is awaited. */
static enum step await(struct door_postgres *self, struct stream *from) {
    bool changed = stream_flush(self->client);
    changed |= stream_flush(self->server);
    if (changed || (from && queue_len(&from->in) < MESSAGE_MAX && stream_fill(from)))
        return STEP_AGAIN;
    bool has_ended = from && from->ended;
    if (self->client->broken || (has_ended && from == self->client)) return STEP_DROP;
    if (has_ended) return postgres_fail(self, REASON_UPSTREAM_CLOSED, "it ended during the login");
    if (task_is_due(self->tunnel->task))
        return postgres_fail(self, REASON_UPSTREAM_TIMEOUT,
                             "the login took over limits.connect_timeout");
    return STEP_WAIT;
}

static bool peek_whole(const struct stream *from, struct postgres_message *message) {
    return postgres_peek(queue_view(&from->in), message) == PARSE_OK && postgres_is_whole(message);
}

static enum step authenticate(struct door *door), read_opening(struct door *door);

static void prove(struct offload *job) {
    scram_prove(&CONTAINER_OF(job, struct postgres_login, job)->scram);
}

static void login_free(struct offload *job) {
    struct postgres_login *login = CONTAINER_OF(job, struct postgres_login, job);
    scram_free(&login->scram);
    free(login);
}

static enum step start_scram(struct door_postgres *self, struct str password) {
    if (!(self->login = calloc(1, sizeof *self->login)))
        return postgres_fail(self, REASON_OUT_OF_MEMORY, NULL);
    self->login->job = (struct offload){prove, login_free};
    struct str first = scram_start(&self->login->scram, password);
    struct str parts[] = {
        STR(SCRAM_MECHANISM "\0"), {(const char[]){0, 0, 0, (char)first.len}, 4}, first};
    postgres_write(&self->server->out, 'p', parts, COUNT(parts));
    return go_on(self, authenticate);
}

static enum step await_secret(struct door *door) {
    struct door_postgres *self = self_of(door);
    enum freshness freshness = secret_refresh(self->credential->secret);
    if (freshness == SECRET_RENEWING) { /* The renewal has a time limit of its own. */
        task_wake_in(self->tunnel->task, SECRET_POLL_MS);
        return STEP_WAIT;
    }
    task_wake_in(self->tunnel->task, self->tunnel->worker->limits->connect_timeout_ms);
    struct secret_version *version =
        freshness == SECRET_FRESH ? secret_hold(self->credential->secret) : NULL;
    if (!version) return postgres_fail(self, REASON_CREDENTIAL_UNAVAILABLE, NULL);
    enum step step = start_scram(self, version->value);
    secret_version_drop(version);
    return step;
}

/* A client's own SCRAM would be bound to our certificate, which the server rejects. So the client
 * gives its password, inside TLS, and the broker logs in with that. */
static enum step await_password(struct door *door) {
    struct door_postgres *self = self_of(door);
    struct postgres_message message;
    if (!peek_whole(self->client, &message)) return await(self, self->client);
    if (message.type != 'p') return STEP_DROP;
    self->client->in.sensitive = true;
    enum step step = start_scram(self, str_take(&message.body, '\0'));
    queue_drop(&self->client->in, message.size);
    return step;
}

static enum step await_proof(struct door *door) {
    struct door_postgres *self = self_of(door);
    if (!offload_is_done(&self->login->job)) return await(self, NULL);
    struct str proof = scram_proof(&self->login->scram);
    if (!proof.len) return postgres_fail(self, REASON_OUT_OF_MEMORY, NULL);
    postgres_write(&self->server->out, 'p', &proof, 1);
    return go_on(self, authenticate);
}

static enum step answer_challenge(struct door_postgres *self, struct str challenge) {
    AUTO(buf_free) struct buf end_point = buf_with_limit(KIB);
    if (!tls_server_end_point(self->server->tls, &end_point))
        return postgres_fail(self, REASON_UPSTREAM_TLS, "its certificate cannot bind a login");
    if (!scram_read_challenge(&self->login->scram, challenge, buf_view(&end_point)))
        return postgres_fail(self, REASON_UPSTREAM_BAD_REPLY, "its SCRAM challenge is not valid");
    if (!offload_start(&self->login->job, self->tunnel->task))
        return postgres_fail(self, REASON_OUT_OF_MEMORY, NULL);
    return go_on(self, await_proof);
}

static bool offers_binding(const struct door_postgres *self, struct str mechanisms) {
    while (self->server_has_tls && mechanisms.len)
        if (str_eq(str_take(&mechanisms, '\0'), STR(SCRAM_MECHANISM))) return true;
    return false;
}

static enum step answer_server(struct door_postgres *self, uint32_t code, struct str data) {
    if (!self->login && code == AUTH_SASL && offers_binding(self, data)) {
        if (self->credential) return go_on(self, await_secret);
        postgres_write(&self->client->out, 'R',
                       &(struct str){(const char[]){0, 0, 0, AUTH_PASSWORD}, 4}, 1);
        return go_on(self, await_password);
    }
    if (!self->login)
        return postgres_fail(
            self, REASON_UPSTREAM_TLS,
            "the server does not offer SCRAM with channel binding, so the password was not sent");
    if (code == AUTH_SASL_CONTINUE) return answer_challenge(self, data);
    self->login->is_verified = code == AUTH_SASL_FINAL && scram_verify(&self->login->scram, data);
    return self->login->is_verified
               ? STEP_AGAIN
               : postgres_fail(self, REASON_UPSTREAM_BAD_REPLY,
                               "the server did not prove that it knows the password");
}

/* What is not ours to answer is left for the relay: the end of the login, an error, or a method
 * that a client with its own password answers itself. */
static enum step authenticate(struct door *door) {
    struct door_postgres *self = self_of(door);
    struct postgres_message message;
    uint32_t code = 0;
    if (!peek_whole(self->server, &message)) return await(self, self->server);
    if (char_in(message.type, "vN") && !stream_backlog(self->client)) {
        queue_move(&self->client->out, &self->server->in, message.size);
        return STEP_AGAIN;
    }
    if (char_in(message.type, "vN")) return await(self, NULL);
    if (message.type == 'E') {
        if (self->credential && self->login) secret_invalidate(self->credential->secret);
        queue_move(&self->client->out, &self->server->in, message.size);
        return STEP_CLOSE;
    }
    if (message.type != 'R' || !parse_take_number(&message.body, 4, &code))
        return postgres_fail(self, REASON_UPSTREAM_BAD_REPLY,
                             "it does not speak PostgreSQL's protocol");
    if (self->login
            ? code == AUTH_OK && self->login->is_verified
            : code == AUTH_OK ||
                  (!self->credential && !(code == AUTH_SASL && offers_binding(self, message.body))))
        return go_on(self, postgres_relay);
    enum step step = answer_server(self, code, message.body);
    queue_drop(&self->server->in, message.size);
    return step;
}

static void judge_startup(struct door_postgres *self, const struct postgres_startup *startup,
                          struct gate_txn *child) {
    const struct profile *profile = self->tunnel->client->profile;
    struct str user = postgres_parameter(startup, STR("user")), rest = startup->parameters, name,
               value;
    if (self->credential) {
        self->credential = user.len ? policy_postgres_login(profile, &child->request, user) : NULL;
        if (self->credential) child->credentials = (struct credential_set){{self->credential}, 1};
        else
            gate_fail(child, REASON_CREDENTIAL_DENIED, 0,
                      "this server is reached only as the user in the credential's postgres.user");
    }
    while (postgres_take_parameter(&rest, &name, &value))
        statement_check_write(child, sql_startup_fault(name, value));
}

static enum step log_in(struct door_postgres *self, const struct postgres_startup *startup,
                        size_t size) {
    struct str database = postgres_parameter(startup, STR("database"));
    if (!database.len) database = postgres_parameter(startup, STR("user"));
    str_copy(self->database, sizeof self->database, database);
    struct gate_txn child;
    gate_open_child(&child, self->tunnel, self->tunnel->task, STR("CONNECT"), database);
    judge_startup(self, startup, &child);
    enum step step =
        gate_admit(&child, NULL) ? go_on(self, authenticate) : postgres_refuse(self, &child);
    gate_close(&child);
    if (step == STEP_AGAIN)
        postgres_write_startup(&self->server->out, startup,
                               self->is_read_only ? STR("default_transaction_read_only\0on\0")
                                                  : STR(""));
    queue_drop(&self->client->in, size);
    return step;
}

/* The server closes once it has acted, which some clients wait for. */
static enum step await_cancelled(struct door *door) {
    struct door_postgres *self = self_of(door);
    queue_free(&self->server->in);
    return self->server->ended ? STEP_CLOSE : await(self, self->server);
}

static enum step shake_with_client(struct door *door) {
    struct door_postgres *self = self_of(door);
    struct worker *worker = self->tunnel->worker;
    if (self->client_wants_tls && stream_backlog(self->client)) return await(self, NULL);
    if (self->client_wants_tls &&
        !stream_start_tls(self->client, tls_to_client(worker->generation->tls, &worker->leaves,
                                                      &self->tunnel->request.host))) {
        gate_fail(self->tunnel, REASON_OUT_OF_MEMORY, 0, "no certificate could be made");
        return STEP_DROP;
    }
    self->client_wants_tls = false;
    enum progress progress = stream_handshake(self->client);
    if (progress == PROGRESS_DONE) return go_on(self, read_opening);
    if (progress == PROGRESS_PENDING)
        return task_is_due(self->tunnel->task) ? STEP_DROP : STEP_WAIT;
    gate_fail(self->tunnel, REASON_CLIENT_TLS, 0, tls_take_fault());
    return STEP_DROP;
}

/* Clients show no error that comes in place of the answer to their request for TLS. So a failure
 * waits for their next message. */
static enum step answer_client(struct door_postgres *self) {
    if (!self->client_wants_tls) return go_on(self, read_opening);
    self->client_wants_tls = self->server_has_tls || gate_has_failed(self->tunnel);
    queue_add(&self->client->out, self->client_wants_tls ? STR("S") : STR("N"));
    return go_on(self, self->client_wants_tls ? shake_with_client : read_opening);
}

static enum step shake_with_server(struct door *door) {
    struct door_postgres *self = self_of(door);
    enum progress progress = stream_handshake(self->server);
    if (progress == PROGRESS_PENDING && !task_is_due(self->tunnel->task)) return STEP_WAIT;
    if (progress == PROGRESS_PENDING) return postgres_fail(self, REASON_UPSTREAM_TIMEOUT, NULL);
    if (progress == PROGRESS_FAILED) {
        const char *fault = tls_take_fault(), *distrust = tls_certificate_fault(self->server->tls);
        gate_fail(self->tunnel, distrust ? REASON_UPSTREAM_CERTIFICATE : REASON_UPSTREAM_TLS, 0,
                  distrust ? distrust : fault);
        self->server->broken = true;
    }
    return answer_client(self);
}

static enum step await_tls_answer(struct door *door) {
    struct door_postgres *self = self_of(door);
    if (!queue_len(&self->server->in)) return await(self, self->server);
    bool agrees = queue_view(&self->server->in).ptr[0] == 'S';
    queue_drop(&self->server->in, 1);
    self->server_has_tls = agrees;
    if (!agrees && self->credential)
        gate_fail(self->tunnel, REASON_UPSTREAM_TLS, 0,
                  "the server has no TLS, so the password was not sent");
    if (!agrees) return answer_client(self);
    SSL *tls = tls_to_origin(self->tunnel->generation->tls, &self->tunnel->request.host, false);
    tls_offer_no_protocol(tls);
    return stream_start_tls(self->server, tls) ? go_on(self, shake_with_server)
                                               : postgres_fail(self, REASON_OUT_OF_MEMORY, NULL);
}

static enum step ask_server_for_tls(struct door_postgres *self) {
    self->has_tried_tls = true;
    postgres_write_tls_request(&self->server->out);
    return go_on(self, await_tls_answer);
}

static enum step read_opening(struct door *door) {
    struct door_postgres *self = self_of(door);
    struct str in = queue_view(&self->client->in), rest = in;
    struct postgres_startup startup;
    if (tls_hello_starts(in))
        return postgres_fail(self, REASON_BAD_REQUEST,
                             "TLS must be asked for first, as with sslnegotiation=postgres");
    enum parse result =
        stream_backlog(self->client) ? PARSE_MORE : postgres_parse_startup(&rest, &startup);
    if (result == PARSE_MORE) return await(self, self->client);
    if (gate_has_failed(self->tunnel)) return postgres_refuse(self, self->tunnel);
    if (result != PARSE_OK || (startup.kind == POSTGRES_TLS && self->has_tried_tls))
        return postgres_fail(self, REASON_BAD_REQUEST, "this is no startup message of protocol 3");
    size_t size = in.len - rest.len;
    if (startup.kind == POSTGRES_GSS || startup.kind == POSTGRES_TLS) {
        queue_drop(&self->client->in, size);
        if ((self->client_wants_tls = startup.kind == POSTGRES_TLS))
            return ask_server_for_tls(self);
        queue_add(&self->client->out,
                  STR("N")); /* GSSAPI's encryption would hide the statements. */
        return STEP_AGAIN;
    }
    if (self->credential && !self->has_tried_tls) return ask_server_for_tls(self);
    if (startup.kind == POSTGRES_STARTUP) return log_in(self, &startup, size);
    queue_move(&self->server->out, &self->client->in, size);
    gate_note(self->tunnel, "a request to cancel a statement");
    return go_on(self, await_cancelled);
}

static void door_free(struct door *door) {
    struct door_postgres *self = self_of(door);
    statement_check_free(self->check);
    if (self->login) offload_free(&self->login->job);
    free(self);
}

enum parse door_postgres_sniff(struct str first) {
    bool is_offered;
    if (!str_starts(STR("\x16\x03"), str_first(first, 2))) return postgres_sniff(first);
    /* Since version 17 a server takes TLS at once, from a client that names its protocol. */
    enum parse result = tls_hello_offers(first, STR("postgresql"), &is_offered);
    if (result == PARSE_MORE) return result;
    return result == PARSE_OK && !is_offered ? PARSE_BAD : PARSE_OK;
}

struct door *door_postgres_new(struct session *session, struct gate_txn *tunnel,
                               struct stream *server) {
    const struct profile *profile = tunnel->client->profile;
    struct door_postgres *self = malloc(sizeof *self);
    if (!self) return NULL;
    gate_assert_admitted(tunnel);
    *self = (struct door_postgres){
        .door = {session, read_opening, door_free},
        .tunnel = tunnel,
        .client = session->client,
        .server = server,
        .is_read_only = policy_treats_sql_write(profile).action == ACTION_DENY,
        .credential = policy_postgres_login(profile, &tunnel->request, STR(""))};
    task_wake_in(tunnel->task, tunnel->worker->limits->connect_timeout_ms);
    return &self->door;
}
