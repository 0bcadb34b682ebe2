/* Resolves names without blocking, and keeps each answer for its TTL. One thread uses it. */
#pragma once

#include "net/loop.h"
#include "policy/address.h"
#include "proto/dns.h"

struct resolver;

/* One wait for an answer. Its owner holds it, zeroed at first. */
struct lookup {
    enum progress progress;
    struct addresses answer; /* In the order in which to try them. */
    const char *failure;     /* A static phrase. */
    bool is_absent;          /* It failed because there is no such name. */
    bool is_empty;           /* It failed because the name has no record of that type. */
    struct buf reply;        /* For a type other than addresses: the server's message. */
    struct task *task;
    struct list link;
};

/* With no servers it asks the system's. Borrows them. NULL: no memory. */
MUST_USE struct resolver *resolver_new(struct loop *loop, const struct endpoints *servers);
/* Every lookup must be over or cancelled. */
void resolver_free(struct resolver *resolver);

/* The lookup may be over at once. Lookups of one name at one time share a query. Either type of
 * address finds both. */
void lookup_start(struct lookup *lookup, struct resolver *resolver, const struct host *host,
                  enum dns_type type, struct task *task);
/* Whether lookup_start would send a query now. */
bool lookup_would_leave(struct resolver *resolver, const struct host *host, enum dns_type type);
/* Safe at any time, and on NULL. It frees the reply. */
void lookup_cancel(struct lookup *lookup);
