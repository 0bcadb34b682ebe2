/* The broker: worker threads that take connections from listeners and serve them. */
#pragma once

#include "approval/service.h"
#include "audit/recorder.h"
#include "broker/core/generation.h"

#define STRANGER_BUCKETS 4096

struct session;
struct worker;

/* A socket that the workers watch. It has one of the two functions. */
struct listener {
    int fd;
    struct endpoint endpoint; /* Port 0 if it is not on this machine's own network. */
    /* Makes the first door of an accepted connection. NULL: close it. */
    struct door *(*open)(struct session *session, const struct listener *listener);
    /* For a socket that takes messages, not connections: handles one. False: none waits, or
     * errno tells of a lack of descriptors or memory, and the listener then rests for a while. */
    bool (*receive)(struct worker *worker, const struct listener *listener);
    void *context;
    bool is_proxy; /* It takes a proxy's clients, and tells them when the broker is full. */
    bool is_admin; /* It answers while the broker is full, or draining. */
};

struct listeners {
    struct listener *items;
    size_t count;
};

/* The caller fills the first part, and keeps all of it until the broker has stopped. */
struct gate_txn;

struct broker {
    /* Code on a worker looks at its transaction's generation, never at these. */
    struct generation *generation; /* The newest. */
    const struct config *config;   /* As it was at the start. */

    struct recorder *recorder; /* A worker's number is its writer index. */
    struct approval_service *approvals;
    unsigned worker_count;
    struct listeners listeners;
    struct address_book *address_book; /* Of a run, or NULL. */
    const char *source, *run;          /* For the records. run may be NULL. */
    /* May be NULL. Workers show it each record that refuses. */
    void (*on_refusal)(void *context, const struct record *record);
    void *refusal_context;
    /* May be NULL. Workers show it each request and tunnel as it is admitted, and as it ends. */
    void (*on_traffic)(void *context, const struct gate_txn *txn, bool has_ended);
    void *traffic_context;

    struct endpoints endpoints;
    struct worker *workers;
    _Atomic uint64_t connection_count, admin_count;
    _Atomic uint64_t *strangers; /* Connections of no known client, by a hash of their source. */
    _Atomic uint64_t reload_count, failed_reload_count;
    atomic_bool is_stale; /* The last reload failed. */
    atomic_bool is_draining, is_stopping;
    _Atomic uint64_t change_count; /* Of the changes that workers must act on. */
    _Atomic bool was_asked;        /* Something has come to the gate. */
    struct arena arena;
};

/* broker_start does this too, unless the process has lost the right by then. */
void broker_raise_file_limit(void);
/* Call broker_stop after a failure too. */
MUST_USE bool broker_start(struct broker *broker, struct error *err);
/* Returns once every worker serves new requests under it. Keep the old one until it is over. */
void broker_renew(struct broker *broker, struct generation *generation);
/* Closes the listeners, and each connection as soon as it is between requests. */
void broker_drain(struct broker *broker);
/* Ends every connection and records its outcome. */
void broker_stop(struct broker *broker);
