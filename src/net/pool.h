/* Connections to origins that wait for their next request. One thread uses a pool. */
#pragma once

#include "net/stream.h"
#include "policy/address.h"
#include "policy/request.h"

#define POOL_BUCKETS 256

struct pool {
    struct loop *loop;
    struct list buckets[POOL_BUCKETS], by_age;
    size_t count;
};

struct connection {
    struct stream *stream;
    struct ip address;
    const void *owner; /* Only the same owner gets it again. */
    enum protocol protocol;

    /* The rest is private. */
    struct host host;
    uint16_t port;
    struct pool *pool;
    struct task idle;
    struct list in_bucket, by_age;
};

void pool_init(struct pool *pool, struct loop *loop);
/* The newest connection to that origin whose address is still among the vetted ones, or NULL. */
struct connection *pool_take(struct pool *pool, const void *owner, const struct request *request,
                             const struct addresses *vetted, struct task *task);
/* Takes the connection, and closes it if it stays idle or its origin speaks. */
void pool_put(struct pool *pool, struct connection *connection);
/* Closes the owner's idle connections; with NULL, everyone's. */
void pool_drop(struct pool *pool, const void *owner);

/* Takes the stream, also when it fails. */
MUST_USE struct connection *connection_new(struct stream *stream, const struct ip *address,
                                           const void *owner, const struct request *request);
/* Safe on NULL. */
void connection_free(struct connection *connection);
