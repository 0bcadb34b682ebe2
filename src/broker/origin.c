#include "broker/origin.h"

#include <errno.h>

static enum progress fail(struct origin *origin, struct passage *passage, enum reason reason,
                          const char *detail) {
    gate_fail(passage, reason, 0, detail);
    origin_close(origin);
    return PROGRESS_FAILED;
}

bool origin_reuse(struct origin *origin, struct passage *passage, const void *owner) {
    origin->connection = pool_take(&passage->worker->pool, owner, &passage->request,
                                   &passage->judgement.vetted, passage->task);
    if (origin->connection) passage->address = origin->connection->address;
    return origin->is_ready = origin->connection;
}

static enum progress dial(struct origin *origin, struct passage *passage) {
    if (!origin->dial) {
        origin->deadline_ms =
            passage->task->loop->now_ms + passage->worker->limits->connect_timeout_ms;
        origin->dial = dial_start(&passage->judgement.vetted, passage->request.port, passage->task);
        if (!origin->dial) return fail(origin, passage, REASON_LIMIT_EXCEEDED, "out of memory");
    }
    if (origin->dial->progress == PROGRESS_PENDING) return PROGRESS_PENDING;
    passage->address = origin->dial->address;
    if (origin->dial->progress == PROGRESS_FAILED) {
        int failure = origin->dial->failure;
        bool is_ours = failure == EMFILE || failure == ENFILE || failure == ENOMEM;
        return fail(origin, passage, is_ours ? REASON_LIMIT_EXCEEDED : REASON_UPSTREAM_UNREACHABLE,
                    strerrordesc_np(failure));
    }
    origin->connection = connection_new(dial_take(origin->dial), &passage->address, passage->client,
                                        &passage->request);
    dial_free(origin->dial);
    origin->dial = NULL;
    if (!origin->connection ||
        (passage->request.protocol == PROTOCOL_HTTPS &&
         !stream_start_tls(origin->connection->stream,
                           tls_to_origin(passage->worker->broker->tls, &passage->request.host))))
        return fail(origin, passage, REASON_LIMIT_EXCEEDED, "out of memory");
    return PROGRESS_DONE;
}

static enum progress shake_hands(struct origin *origin, struct passage *passage) {
    struct stream *stream = origin->connection->stream;
    enum progress progress = stream->tls ? stream_handshake(stream) : PROGRESS_DONE;
    if (progress != PROGRESS_FAILED) return progress;
    const char *fault = tls_take_fault(), *distrust = tls_certificate_fault(stream->tls);
    return fail(origin, passage, distrust ? REASON_UPSTREAM_CERTIFICATE : REASON_UPSTREAM_TLS,
                distrust ? distrust : fault);
}

enum progress origin_connect(struct origin *origin, struct passage *passage) {
    if (origin->is_ready) return PROGRESS_DONE;
    enum progress progress = origin->connection ? PROGRESS_DONE : dial(origin, passage);
    if (progress == PROGRESS_DONE) progress = shake_hands(origin, passage);
    origin->is_ready = progress == PROGRESS_DONE;
    if (progress != PROGRESS_PENDING) return progress;
    task_wake_at(passage->task, origin->deadline_ms);
    if (!task_is_due(passage->task)) return PROGRESS_PENDING;
    return fail(origin, passage, REASON_UPSTREAM_TIMEOUT,
                "no connection within limits.connect_timeout");
}

void origin_release(struct origin *origin, struct passage *passage) {
    pool_put(&passage->worker->pool, origin->connection);
    *origin = (struct origin){0};
}

void origin_close(struct origin *origin) {
    dial_free(origin->dial);
    connection_free(origin->connection);
    *origin = (struct origin){0};
}
