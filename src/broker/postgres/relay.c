/* Passes messages both ways after the login. Only those that carry SQL, errors and settings are
 * held until they are whole. The others, rows and COPY data among them, stream through. */
#include "base/budget.h"
#include "broker/gate/quota.h"
#include "broker/postgres/door_postgres.h"
#include "broker/postgres/statement_check.h"
#include "proto/postgres.h"
#include "sql/setting.h"

#define READ_AHEAD MIB                /* Past a message that is being judged. */
#define SERVER_MESSAGE_MAX (32 * KIB) /* A longer one is not looked into. */

static void count_message(struct door_postgres *self, const struct stream *from, char type) {
    if (from == self->server) {
        self->ready_count += type == 'Z';
    } else if (char_in(type, "QSFBE")) {
        self->is_round_open = char_in(type, "BE");
        self->sent_rounds += !self->is_round_open;
    }
}

/* Moves what has come of the present message and of the following ones, up to one of those types.
 * False: a length is not valid. */
static bool pass_others(struct door_postgres *self, struct stream *from, const char *types,
                        bool *changed) {
    struct stream *to = from == self->client ? self->server : self->client;
    size_t *left = from == self->client ? &self->client_left : &self->server_left;
    struct str in = queue_view(&from->in), rest = in;
    struct postgres_message message;
    enum parse result = PARSE_OK;
    for (;;) {
        size_t len = MIN(*left, rest.len);
        rest = str_skip(rest, len);
        if ((*left -= len) || (result = postgres_peek(rest, &message)) != PARSE_OK ||
            char_in(message.type, types))
            break;
        *left = message.size;
        count_message(self, from, message.type);
    }
    if (rest.len < in.len) queue_move(&to->out, &from->in, in.len - rest.len);
    *changed |= rest.len < in.len;
    return result != PARSE_BAD;
}

/* The server reports a setting only by the end of a round, and the login is the first. Until then,
 * a RESET or a ROLLBACK may have brought back any value that the session has had. A round that is
 * never answered, as a Sync during COPY is not, only leaves the session in doubt. */
static unsigned odd_lexing(const struct door_postgres *self) {
    if (!self->ready_count) return SQL_ODD_STRINGS | SQL_ODD_ENCODING;
    return self->ready_count > self->sent_rounds && !self->is_round_open ? self->odd_now
                                                                         : self->odd_ever;
}

static bool may_be_misread(const struct door_postgres *self, struct str sql) {
    unsigned odd = odd_lexing(self);
    for (size_t i = 0; odd & SQL_ODD_ENCODING && i < sql.len; i++)
        if (sql.ptr[i] & 0x80) return true;
    return odd & SQL_ODD_STRINGS && str_has(sql, '\\');
}

static struct statement_check *start_check(struct door_postgres *self,
                                           const struct postgres_message *message) {
    struct sql_operation operation = {"UNPARSED", .writes = "it cannot be parsed",
                                      .is_unparsed = true};
    struct str sql;
    if (message->type == 'F')
        operation =
            (struct sql_operation){"FUNCTION", .writes = "it calls a function by its number"};
    else if (message->size - POSTGRES_HEADER > SQL_READ_MAX)
        return statement_check_text(self->tunnel, str_first(message->body, SQL_READ_MAX), SQL_CUT);
    else if (postgres_read_sql(message, &sql))
        return statement_check_text(self->tunnel, sql,
                                    may_be_misread(self, sql) ? SQL_AMBIGUOUS : SQL_WHOLE);
    return statement_check_one(self->tunnel, &operation);
}

/* Judges the message at the start of the client's queue. */
static enum progress judge(struct door_postgres *self, const struct postgres_message *message) {
    if (!self->check && message->type != 'F' && message->body.len < SQL_READ_MAX &&
        !postgres_is_whole(message))
        return PROGRESS_PENDING;
    if (!self->check && !(self->check = start_check(self, message))) {
        gate_fail(self->tunnel, REASON_OUT_OF_MEMORY, 0, NULL);
        return PROGRESS_FAILED;
    }
    AUTO(buf_free) struct buf refusal = buf_with_limit(8 * KIB);
    enum progress progress = statement_check_poll(self->check, self->database, &refusal);
    if (progress == PROGRESS_PENDING) return progress;
    if (progress == PROGRESS_DONE) self->odd_ever |= statement_check_odd_lexing(self->check);
    count_message(self, self->client, message->type);
    statement_check_free(self->check);
    self->check = NULL;
    self->client_left = message->size;
    if ((self->drops_rest = progress == PROGRESS_FAILED))
        postgres_write_refused(&self->server->out, message, str_trim(buf_view(&refusal)));
    return PROGRESS_DONE;
}

static void drop_refused(struct door_postgres *self, bool *changed) {
    size_t len = MIN(self->client_left, queue_len(&self->client->in));
    queue_drop(&self->client->in, len);
    self->drops_rest = (self->client_left -= len) > 0;
    *changed |= len > 0;
}

/* Statements are judged one to a turn, so that a long pipeline holds up no other connection. */
static void pass_to_server(struct door_postgres *self, bool *changed) {
    struct stream *client = self->client;
    struct postgres_message message;
    if (stream_backlog(self->server)) return;
    size_t held = queue_len(&client->in);
    bool has_header =
        !self->client_left && postgres_peek(queue_view(&client->in), &message) == PARSE_OK;
    bool wants_more = !has_header || (!postgres_is_whole(&message) && !self->check);
    if (wants_more && held > QUEUE_BLOCK && budget_is_spent())
        gate_fail(self->tunnel, REASON_LIMIT_EXCEEDED, 0, budget_spent);
    /* While a person thinks, the client may leave, and must not use the approval up. */
    if (wants_more || (self->check && held < MIN(message.size, SQL_READ_MAX) + READ_AHEAD))
        *changed |= stream_fill(client);
    for (bool has_judged = false; !gate_has_failed(self->tunnel); has_judged = *changed = true) {
        if (self->drops_rest) drop_refused(self, changed);
        if (self->drops_rest) return;
        if (!pass_others(self, client, "QPF", changed))
            gate_fail(self->tunnel, REASON_BAD_REQUEST, 0, "a message's length is not valid");
        else if (has_judged || self->client_left ||
                 postgres_peek(queue_view(&client->in), &message) != PARSE_OK ||
                 judge(self, &message) != PROGRESS_DONE)
            return;
    }
}

static void read_setting(struct door_postgres *self, struct str body) {
    struct str name, value;
    if (!postgres_take_parameter(&body, &name, &value)) return;
    self->odd_now &= ~sql_setting_of_lexing(name);
    self->odd_now |= sql_setting_changes_lexing(name, value);
    self->odd_ever |= self->odd_now;
    if (self->is_read_only && str_eq(name, STR("default_transaction_read_only")) &&
        sql_setting_fault(name, value))
        gate_fail(self->tunnel, REASON_STATEMENT_DENIED, 0, "a function made the session writable");
}

static void pass_to_client(struct door_postgres *self, bool *changed) {
    struct stream *server = self->server;
    struct postgres_message message;
    if (stream_backlog(self->client)) return;
    *changed |= stream_fill(server);
    while (!gate_has_failed(self->tunnel)) {
        if (!pass_others(self, server, "ES", changed))
            gate_fail(self->tunnel, REASON_UPSTREAM_BAD_REPLY, 0,
                      "a message's length is not valid");
        if (self->server_left || postgres_peek(queue_view(&server->in), &message) != PARSE_OK)
            return;
        bool is_read = message.size <= SERVER_MESSAGE_MAX;
        if (is_read && !postgres_is_whole(&message)) return;
        if (is_read && message.type == 'S') read_setting(self, message.body);
        if (is_read && message.type == 'E' &&
            postgres_restore_refusal(&self->client->out, message.body))
            queue_drop(&server->in, message.size);
        else if (!gate_has_failed(self->tunnel)) self->server_left = message.size;
        *changed = true;
    }
}

enum step postgres_relay(struct door *door) {
    struct door_postgres *self = CONTAINER_OF(door, struct door_postgres, door);
    struct stream *client = self->client, *server = self->server;
    const struct limits *limits = self->tunnel->worker->limits;
    bool changed = false;
    pass_to_client(self, &changed);
    pass_to_server(self, &changed);
    if (client->out.failed || server->out.failed) {
        gate_fail(self->tunnel, REASON_OUT_OF_MEMORY, 0, NULL);
        return STEP_DROP;
    }
    if (gate_has_failed(self->tunnel) || !quota_spend(self->tunnel, server->sent))
        return postgres_refuse(self, self->tunnel);
    changed |= stream_flush(server);
    changed |= stream_flush(client);
    if (client->broken ||
        (client->ended && self->check && statement_check_waits_for_person(self->check)))
        return STEP_DROP;
    if (changed) {
        task_wake_in(self->tunnel->task, MAX(limits->idle_timeout_ms, limits->stream_timeout_ms));
        return STEP_AGAIN;
    }
    if (server->ended && !stream_backlog(client)) return STEP_CLOSE;
    if (client->ended && !self->check && stream_shutdown(server, true)) return STEP_AGAIN;
    if (!task_is_due(self->tunnel->task)) return STEP_WAIT;
    gate_note(self->tunnel, "closed after limits.stream_timeout");
    return STEP_DROP;
}
