/* Connections to origins that wait for their next request. One thread uses a pool. */
#pragma once

#include "base/clock.h"
#include "net/stream.h"
#include "policy/address.h"
#include "policy/request.h"

#define POOL_BUCKETS 256
#define POOL_IDLE_MAX 512
#define POOL_IDLE_MS (30 * SECOND_MS)

struct pool {
    struct loop *loop;
    struct list buckets[POOL_BUCKETS], by_age;
    size_t count;
    size_t shared_count;
    struct list shared;   /* They are in the buckets too. */
    struct list openings; /* Of those who are making a connection that may turn out shared. */
};

/* What drives a connection that carries many requests at once, and frees it. */
struct sharing {
    bool (*has_room)(struct sharing *sharing);
    void (*close)(struct sharing *sharing);
    bool is_retired; /* It takes no more. */
};

struct connection {
    struct stream *stream;
    struct ip address;
    const void *owner; /* Only the same owner gets it again. */
    enum protocol protocol;
    bool forwards;       /* It leads to a parent proxy, which takes requests in absolute form. */
    bool ends_at_parent; /* A parent postern reads its requests, and may refuse them. */
    struct sharing *sharing; /* NULL unless it is shared. */

    /* The rest is private. */
    struct host host;
    uint16_t port;
    struct pool *pool;
    struct task idle;
    struct list in_bucket, by_age;
};

/* The kinds of connection that not every request can use. */
enum { POOL_SHARED = 1, POOL_FORWARDING = 2 };

void pool_init(struct pool *pool, struct loop *loop);
/* The newest connection to that origin whose address is still among the vetted ones (if the
 * name was resolved here), or NULL.
 * A shared one stays in the pool. */
struct connection *pool_take(struct pool *pool, const void *owner, const struct request *request,
                             const struct addresses *vetted, struct task *task, unsigned kinds);
/* Whether a connection in plain HTTP waits for that host and port. */
bool pool_has_plain(struct pool *pool, const void *owner, const struct request *request,
                    const struct addresses *vetted);
/* Takes the connection, and closes it if it stays idle or its origin speaks. */
void pool_put(struct pool *pool, struct connection *connection);
/* Lists the connection until it is freed. */
void pool_share(struct pool *pool, struct connection *connection, struct sharing *sharing);
/* Closes the owner's idle and shared connections; with NULL, everyone's. */
void pool_drop(struct pool *pool, const void *owner);

/* Takes the stream, also when it fails. */
MUST_USE struct connection *connection_new(struct stream *stream, const struct ip *address,
                                           const void *owner, const struct request *request);
/* Safe on NULL. */
void connection_free(struct connection *connection);
