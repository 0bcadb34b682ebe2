#include "net/pool.h"

#include <stdlib.h>

void pool_init(struct pool *pool, struct loop *loop) {
    pool->loop = loop;
    pool->count = pool->shared_count = 0;
    list_init(&pool->by_age);
    list_init(&pool->shared);
    list_init(&pool->openings);
    for (size_t i = 0; i < POOL_BUCKETS; i++) list_init(&pool->buckets[i]);
}

static struct list *bucket_of(struct pool *pool, const struct host *host) {
    size_t hash = 0;
    for (size_t i = 0; i < host->len; i++) hash = hash * 31 + (unsigned char)host->text[i];
    return &pool->buckets[hash % POOL_BUCKETS];
}

static void leave_pool(struct connection *connection) {
    if (!connection->pool) return;
    if (connection->sharing) connection->pool->shared_count--;
    else connection->pool->count--;
    connection->pool = NULL;
    list_remove(&connection->in_bucket);
    list_remove(&connection->by_age);
    task_forget_deadline(&connection->idle);
}

static void run_idle(struct task *task) {
    struct connection *connection = CONTAINER_OF(task, struct connection, idle);
    if (connection->pool && (task_is_due(task) || stream_fill(connection->stream)))
        connection_free(connection);
}

struct connection *connection_new(struct stream *stream, const struct ip *address,
                                  const void *owner, const struct request *request) {
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        stream_free(stream);
        return NULL;
    }
    *connection = (struct connection){.stream = stream,
                                      .address = *address,
                                      .owner = owner,
                                      .host = request->host,
                                      .port = request->port,
                                      .protocol = request->protocol};
    task_init(&connection->idle, stream->task->loop, run_idle);
    return connection;
}

void connection_free(struct connection *connection) {
    if (!connection) return;
    /* RFC 9112, 9.8: one that ends between requests says close_notify. */
    if (connection->pool && !connection->sharing) stream_shutdown(connection->stream, true);
    leave_pool(connection);
    task_end(&connection->idle);
    stream_free(connection->stream);
    free(connection);
}

static bool leads_to(const struct connection *connection, const void *owner,
                     const struct request *request, const struct addresses *vetted) {
    return connection->owner == owner && connection->port == request->port &&
           host_eq(&connection->host, &request->host) &&
           (!vetted->count || addresses_have(vetted, &connection->address));
}

bool pool_has_plain(struct pool *pool, const void *owner, const struct request *request,
                    const struct addresses *vetted) {
    LIST_EACH (at, bucket_of(pool, &request->host)) {
        const struct connection *connection = CONTAINER_OF(at, struct connection, in_bucket);
        if (connection->protocol == PROTOCOL_HTTP && leads_to(connection, owner, request, vetted))
            return true;
    }
    return false;
}

struct connection *pool_take(struct pool *pool, const void *owner, const struct request *request,
                             const struct addresses *vetted, struct task *task, unsigned kinds) {
    struct list *bucket = bucket_of(pool, &request->host);
    for (struct list *at = bucket->prev, *earlier; at != bucket; at = earlier) {
        earlier = at->prev;
        struct connection *connection = CONTAINER_OF(at, struct connection, in_bucket);
        if (connection->protocol != request->protocol ||
            !leads_to(connection, owner, request, vetted) ||
            (connection->forwards && !(kinds & POOL_FORWARDING)))
            continue;
        struct sharing *sharing = connection->sharing;
        if (sharing) {
            if ((kinds & POOL_SHARED) && !sharing->is_retired && sharing->has_room(sharing))
                return connection;
            continue;
        }
        if (stream_fill(connection->stream)) {
            connection_free(connection);
            continue;
        }
        leave_pool(connection);
        connection->stream->task = task;
        return connection;
    }
    return NULL;
}

void pool_put(struct pool *pool, struct connection *connection) {
    if (pool->count == POOL_IDLE_MAX)
        connection_free(CONTAINER_OF(pool->by_age.next, struct connection, by_age));
    pool->count++;
    connection->pool = pool;
    connection->stream->task = &connection->idle;
    list_append(bucket_of(pool, &connection->host), &connection->in_bucket);
    list_append(&pool->by_age, &connection->by_age);
    task_wake_in(&connection->idle, POOL_IDLE_MS);
    task_wake(&connection->idle);
}

void pool_share(struct pool *pool, struct connection *connection, struct sharing *sharing) {
    connection->pool = pool;
    connection->sharing = sharing;
    pool->shared_count++;
    list_append(bucket_of(pool, &connection->host), &connection->in_bucket);
    list_append(&pool->shared, &connection->by_age);
}

void pool_drop(struct pool *pool, const void *owner) {
    LIST_EACH (at, &pool->shared) {
        struct connection *connection = CONTAINER_OF(at, struct connection, by_age);
        if (!owner || connection->owner == owner) connection->sharing->close(connection->sharing);
    }
    LIST_EACH (at, &pool->by_age) {
        struct connection *connection = CONTAINER_OF(at, struct connection, by_age);
        if (!owner || connection->owner == owner) connection_free(connection);
    }
}
