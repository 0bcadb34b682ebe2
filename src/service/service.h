/* A broker with its store, recorder and TLS: what every command that proxies starts. */
#pragma once

#include "audit/feed.h"
#include "broker/core/broker.h"

/* It starts zeroed. The caller fills its part of the broker and, in a run, the CA. */
struct service {
    struct ca ca;
    struct store store;
    struct broker broker;
    struct feed *feed;
    struct ephemeral *ephemeral; /* If set, the store is in its folder. */
    /* In a run, whose broker is another process: the run, subject and source of its records. */
    struct record borrower;
};

/* Shuts this process to core dumps and debuggers. */
void service_shut_memory(void);
/* Does that, then reads the secrets and checks the roots. */
MUST_USE bool service_load_secrets(struct config *config, struct error *err);
/* The CA of `serve`: the one in tls.ca, or else the state folder's. */
MUST_USE bool service_open_ca(struct ca *ca, const struct config *config, struct error *err);
/* Opens the store and the recorder, with one writer for each worker and extra_writers after them.
 */
MUST_USE bool service_open(struct service *service, const struct config *config,
                           size_t extra_writers, size_t journal_size, struct error *err);
/* Stops and frees what was started, and closes the listeners. */
void service_close(struct service *service);
/* For a process that confines itself before service_open. Opens the store, and makes and lists what
 * a broker still opens by name. Undo data, the trash and a fleet's keys are not among those. */
MUST_USE bool service_prepare_store(struct service *service, const struct config *config,
                                    struct arena *arena, struct strings *paths, struct error *err);
