/* The messages of PostgreSQL's protocol, version 3, as far as a proxy reads or writes them. */
#pragma once

#include "base/queue.h"
#include "proto/parse.h"

#define POSTGRES_HEADER 5          /* A type and a length. */
#define POSTGRES_STARTUP_MAX 10004 /* The server's own limit. */
#define POSTGRES_NAME_SIZE 64      /* The server cuts a longer name. */

/* What a client's first message is. */
enum postgres_opening { POSTGRES_STARTUP, POSTGRES_TLS, POSTGRES_GSS, POSTGRES_CANCEL };

struct postgres_startup {
    enum postgres_opening kind;
    uint32_t version;
    struct str parameters; /* Names and values, each with its NUL. */
};

/* Whether a server could take these first bytes for its protocol, in any version. */
enum parse postgres_sniff(struct str in);
/* Takes a client's first message off *in, which moves only on PARSE_OK. */
MUST_USE enum parse postgres_parse_startup(struct str *in, struct postgres_startup *startup);
bool postgres_take_parameter(struct str *parameters, struct str *name, struct str *value);
/* The last one of that name counts, as it does for the server. */
struct str postgres_parameter(const struct postgres_startup *startup, struct str name);
/* `more` holds further parameters, in the same form. */
void postgres_write_startup(struct queue *out, const struct postgres_startup *startup,
                            struct str more);
void postgres_write_tls_request(struct queue *out);

struct postgres_message {
    char type;
    size_t size;     /* With its header. */
    struct str body; /* As much of it as has come. */
};

/* Reads the header of the message at the start of `in`. */
MUST_USE enum parse postgres_peek(struct str in, struct postgres_message *message);
static inline bool postgres_is_whole(const struct postgres_message *message) {
    return POSTGRES_HEADER + message->body.len == message->size;
}
/* The SQL of a whole Query or Parse. False: it has none that ends. */
MUST_USE bool postgres_read_sql(const struct postgres_message *message, struct str *sql);

/* Writes a message whose body is the parts, one after the other. */
void postgres_write(struct queue *out, char type, const struct str *parts, size_t count);
/* severity is "ERROR" or "FATAL", and code an SQLSTATE. */
void postgres_write_error(struct queue *out, const char *severity, const char *code,
                          struct str text);

/* A refused statement is replaced by a syntax error that quotes the refusal. The server then does
 * what it does after any error, in its turn: it aborts the transaction and skips the rest of a
 * pipeline. This writes that replacement for a Query, a Parse or a FunctionCall. */
void postgres_write_refused(struct queue *out, const struct postgres_message *refused,
                            struct str text);
/* If the body of an ErrorResponse is the answer to one, writes the refusal in its place. */
bool postgres_restore_refusal(struct queue *out, struct str body);
