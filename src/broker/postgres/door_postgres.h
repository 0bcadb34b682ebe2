/* The door for PostgreSQL's protocol, inside a tunnel that has its grant and its connection. It
 * logs in for the client where a credential says so, and judges each statement. */
#pragma once

#include "broker/gate/gate.h"
#include "proto/postgres.h"

/* Whether a client's first bytes could reach a PostgreSQL server as its protocol. There is an
 * answer within TLS_HELLO_MAX bytes. */
enum parse door_postgres_sniff(struct str first);
/* Borrows the server's stream. NULL: no memory. */
MUST_USE struct door *door_postgres_new(struct session *session, struct gate_txn *tunnel,
                                        struct stream *server);

/* The rest is for the files of this folder. */
struct door_postgres {
    struct door door;
    struct gate_txn *tunnel;
    struct stream *client, *server;
    bool is_read_only; /* Writes are refused, so the server is told to refuse them too. */

    /* login.c */
    bool has_tried_tls, client_wants_tls;
    bool server_has_tls; /* Its stream may have TLS that ends at a parent proxy. */
    const struct credential *credential;
    struct postgres_login *login;
    char database[POSTGRES_NAME_SIZE];

    /* relay.c */
    size_t client_left, server_left; /* Bytes of the present message that have yet to pass. */
    bool drops_rest;                 /* Those of the client's are of a refused message. */
    struct statement_check *check;
    /* Sets of SQL_ODD_*: what the server last reported, and all that it has reported or been sent.
     */
    unsigned odd_now, odd_ever;
    /* A round ends with a Query, a Sync or a FunctionCall, and its answer with ReadyForQuery. */
    uint64_t sent_rounds, ready_count;
    bool is_round_open; /* Something has been run since the last one ended. */
};

enum step postgres_relay(struct door *door);
/* Sends the refusal of the tunnel or of a child as a fatal error, and closes. */
enum step postgres_refuse(struct door_postgres *self, const struct gate_txn *refused);
enum step postgres_fail(struct door_postgres *self, enum reason reason, const char *detail);
