/* The administrator's side of the fleet's questions and grants. The nodes' questions go into the
 * administrator's store, where the usual commands answer them. That store alone says who gets a
 * one-time approval, so NATS cannot give one out twice. These calls block. */
#pragma once

#include "fleet/roster.h"

#define GRANTS_DIGEST_SIZE 17

/* It starts zeroed, but for the store. */
struct fleet_queue {
    struct store *store;
    char digest[GRANTS_DIGEST_SIZE]; /* Of the grants, as of the last fleet_queue_refresh. */
    struct {
        struct reporter **items;
        size_t count;
    } reporters;
    struct table by_id;
    json_t *reporter_counts; /* By the id of a question: how many reporters ask it. */
    struct arena arena;
};

/* Takes a node's verified report, and adds to the reply its answers and, unless it has them, its
 * grants. */
MUST_USE bool fleet_queue_serve(struct fleet_queue *queue, const struct member *member,
                                const json_t *report, json_t *reply, struct error *err);
/* Whether anything was answered, revoked or has expired since the last call. */
bool fleet_queue_refresh(struct fleet_queue *queue);
/* Forgets the clients of nodes that have been silent so long, and the ids of old questions. */
MUST_USE bool fleet_queue_tidy(struct fleet_queue *queue, uint64_t silent_ms, struct error *err);
void fleet_queue_free(struct fleet_queue *queue);
