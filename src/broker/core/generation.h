/* All that a reload replaces. It never changes. A worker serves new requests under the newest that
 * it has seen, and each transaction holds the one under which it began. */
#pragma once

#include "base/list.h"
#include "broker/core/client_index.h"
#include "broker/core/quota_state.h"
#include "tls/tls.h"

/* One worker's hold. Only that worker touches it, so holding costs no shared write. */
struct generation_ref {
    struct generation *generation;
    size_t holders;
    struct list link;
    char padding[64]; /* Keeps the next worker's off this cache line. */
};

struct quota_states {
    struct quota_state **items;
    size_t count;
};

struct generation {
    const struct config *config;
    const char *policy; /* The digest of the config whose rules it has. */
    struct tls *tls;
    const struct client *anonymous; /* Who a client is when it need not say. */
    bool wants_tokens;              /* Or some other proof. */
    struct client_index clients;
    struct quota_states quotas;              /* Of its clients, once each. */
    const struct fetch_scopes *fetch_scopes; /* A run's. NULL in `serve`. */
    bool speaks_tls;
    struct ranges balancers; /* Their connections start with a PROXY header. */
    uint64_t ca_expiry_s;

    /* The rest is the broker's. */
    struct generation_ref *refs;     /* One for each worker. */
    struct generation *_Atomic next; /* The one that replaced it. */
    _Atomic unsigned worker_count;   /* Of those that have yet to leave it. */
};

/* Whether it has been replaced and nothing uses it any more, so that it may be freed. */
static inline bool generation_is_over(const struct generation *generation) {
    return !generation->worker_count;
}
