/* Resolves names without blocking, and keeps each answer for its TTL. One thread uses it. */
#pragma once

#include "net/loop.h"
#include "policy/address.h"
#include "proto/host.h"

struct resolver;

/* One wait for an answer. Its owner holds it, zeroed at first. */
struct lookup {
    enum progress progress;
    struct addresses answer; /* In the order in which to try them. */
    const char *failure;     /* A static phrase. */
    struct task *task;
    struct list link;
};

/* With no servers it asks the system's. Borrows them. NULL: no memory. */
MUST_USE struct resolver *resolver_new(struct loop *loop, const struct endpoints *servers);
/* Every lookup must be over or cancelled. */
void resolver_free(struct resolver *resolver);

/* The lookup may be over at once. Lookups of one name at one time share a query. */
void lookup_start(struct lookup *lookup, struct resolver *resolver, const struct host *host,
                  struct task *task);
/* Safe at any time. */
void lookup_cancel(struct lookup *lookup);
