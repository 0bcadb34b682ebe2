/* The broker: worker threads that take connections from listeners and serve them. */
#pragma once

#include "broker/desk.h"
#include "config/config.h"
#include "net/tls.h"
#include "store/recorder.h"

struct session;
struct worker;

/* A socket that the workers watch. With neither function it takes a proxy's clients. */
struct listener {
    int fd;
    struct endpoint endpoint; /* Port 0 if it is not on this machine's own network. */
    /* Makes the first door of an accepted connection. NULL: close it. */
    struct door *(*open)(struct session *session, const struct listener *listener);
    /* For a socket that takes messages, not connections: handles one. False: none waits. */
    bool (*receive)(struct worker *worker, const struct listener *listener);
    void *context;
};

struct listeners {
    struct listener *items;
    size_t count;
};

/* The caller fills the first part, and keeps all of it until the broker has stopped. */
struct broker {
    const struct config *config;
    struct tls *tls;
    struct recorder *recorder; /* Each worker writes to the lane of its number. */
    struct desk *desk;
    unsigned worker_count;
    struct listeners listeners;
    struct client anonymous; /* Who a client is when no token is asked for. */
    bool wants_tokens;
    const char *source, *run; /* For the records. run may be NULL. */
    /* May be NULL. Workers show it each record that refuses. */
    void (*on_refusal)(void *context, const struct record *record);
    void *refusal_context;

    struct endpoints endpoints;
    struct worker *workers;
    _Atomic uint64_t connection_count;
    _Atomic bool was_asked; /* Something has come to the gate. */
    struct arena arena;
};

/* Call broker_stop after a failure too. */
MUST_USE bool broker_start(struct broker *broker, struct error *err);
/* Ends every connection and records its outcome. */
void broker_stop(struct broker *broker);
