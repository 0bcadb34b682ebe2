/* A connected socket, plain or TLS, with a queue each way. It wakes its task when the socket can do
 * more, and the task does the reads and writes. Each call that returns bool says whether anything
 * changed; after a change the task must look again, since no further wake-up may come. */
#pragma once

#include <openssl/types.h>

#include "base/queue.h"
#include "net/loop.h"

struct stream {
    struct task *task; /* May be changed. */
    struct queue in, out;
    uint64_t received, sent; /* After TLS. */

    int fd;
    bool ended;  /* Nothing more will be added to `in`. */
    bool cut;    /* It ended in an error. */
    bool ragged; /* It ended without TLS's close_notify, which many peers leave out. */
    bool broken; /* Nothing more can be sent; `out` is dropped. */
    bool shut;   /* We ended our side. */
    bool writable;
    /* Set it on a new TCP socket, where a short read shows that nothing more has come. That saves a
     * read. A Unix socket's reads also stop where a descriptor was sent. */
    bool trusts_short_reads;

    /* The rest is private, and packed since each idle tunnel has two streams. */
    bool readable : 1, is_bulk : 1;
    bool has_next_record : 1; /* Another TLS record follows at once, and may share the packet. */
    bool is_ending : 1;       /* Likewise, the FIN. */
    bool has_fed_tls : 1;     /* TLS may hold input. Asking it is slow. */
    uint32_t piped;           /* The bytes in `pipe`. */
    SSL *tls;
    SSL *outer;         /* The TLS to or from a proxy, once `tls` runs inside it. */
    struct queue early; /* What was read before TLS began. */
    struct pipe *pipe;  /* Its bytes come after `out`. */
    struct rx_coalesce *coalesce;
    uint64_t one_way_from; /* `received`, when we last sent. */
    struct watch watch;
};

/* Takes a non-blocking socket, also when it fails. */
MUST_USE struct stream *stream_new(struct task *task, int fd);
/* Safe on NULL. */
void stream_free(struct stream *stream);
/* Makes stream_free reset the connection, so that the peer cannot take the end for a clean one. */
void stream_reset(struct stream *stream);

/* Reads once, up to a block. The caller bounds `in`. */
bool stream_fill(struct stream *stream);
/* Says that a message just ended, so that the next is not taken for bulk data. */
static inline void stream_end_message(struct stream *stream) { stream->is_bulk = false; }
bool stream_flush(struct stream *stream);
/* Ends our side, once the backlog is sent. */
bool stream_shutdown(struct stream *stream, bool close_notify);
/* Flushes and then does the same, in one packet if it can. Nothing may be added afterwards. */
bool stream_finish(struct stream *stream);

static inline size_t stream_backlog(const struct stream *stream) {
    return queue_len(&stream->out) + stream->piped;
}
/* How many bytes may be added to `out`. */
static inline size_t stream_room(const struct stream *stream) {
    size_t block = queue_block();
    return stream->piped ? 0 : block - MIN(queue_len(&stream->out), block);
}

/* Whether stream_splice is possible now, and worth it. */
bool stream_can_splice(const struct stream *from, const struct stream *to);
/* Passes up to max bytes on within the kernel, and counts them in `received`. With no pipe at hand
 * it does as stream_fill. */
bool stream_splice(struct stream *from, struct stream *to, uint64_t max);

/* Starts TLS, with what `in` holds as its first bytes. Takes tls, which may be NULL for no memory.
 * A stream that has TLS already may start it once more, inside the first. */
MUST_USE bool stream_start_tls(struct stream *stream, SSL *tls);
/* After a failure, OpenSSL's error queue says why. */
enum progress stream_handshake(struct stream *stream);
