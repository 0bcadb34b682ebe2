/* An HTTP/2 connection, whose streams each fill one message and empty another. The door and the
 * origin side share it. A stream's window opens only as its message is emptied, so back-pressure
 * reaches the sender and holds up no other stream. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/buf.h"
#include "broker/http/message.h"
#include "proto/http2.h"

#define HTTP2_STREAMS_MAX 128

/* Its owner zeroes it and sets the first four, which it may do from on_head. */
struct http2_stream {
    struct task *task; /* Woken after each change. */
    struct message *in, *out;
    struct replay *replay; /* Gets what is sent. May be NULL. */

    bool is_cut;       /* The owner sets this to have it reset once `out` is empty. */
    bool has_head;     /* The owner sets this; a later block is the trailers. */
    bool has_sent_end; /* The peer has been told that `out` ended. */
    bool is_closed;
    uint32_t error;    /* Once it is closed: an HTTP/2 error code. */
    const char *fault; /* What the peer got wrong, as a static phrase, or NULL. */
    uint64_t moves;    /* It grows whenever a body moves. */

    /* The rest is private. */
    struct http2_link *link; /* NULL once it is closed. */
    struct list member;
    int32_t id;
    bool is_deferred;
    size_t unacknowledged, growth, passed;
};

/* Its owner zeroes it and sets the first four. */
struct http2_link {
    struct stream *wire;
    struct task *task; /* It calls http2_link_pump. */
    struct http2_block block;
    /* The block holds a head for stream id. stream is NULL if that is a new one, which a server
     * then adopts. False: reset the stream. */
    bool (*on_head)(struct http2_link *link, int32_t id, struct http2_stream *stream, bool ends);

    bool has_secrets; /* The owner sets this, so that heads are wiped from the wire's queue. */
    size_t stream_count;

    /* The rest is private. */
    nghttp2_session *session;
    struct list streams;
    bool is_server, has_failed, is_retired;
    size_t continuations, growth;
    uint64_t reset_debt_ms;
};

/* Call http2_link_close after a failure too. */
MUST_USE bool http2_link_open(struct http2_link *link, bool is_server);
/* Reads and writes what it can, and says whether anything changed. */
bool http2_link_pump(struct http2_link *link);
bool http2_link_is_over(struct http2_link *link);
/* Whether a client may start another stream now. */
bool http2_link_has_room(struct http2_link *link);
/* Tells a client to start no more streams. The link is over when the open ones are. */
void http2_link_retire(struct http2_link *link);
/* Queues a GOAWAY, and closes each stream with NGHTTP2_CONNECT_ERROR. The wire stays. */
void http2_link_close(struct http2_link *link);

void http2_stream_adopt(struct http2_stream *stream, struct http2_link *link, int32_t id);
/* Opens the stream. The last secret_count fields stay out of HPACK's table. */
MUST_USE bool http2_stream_request(struct http2_stream *stream, struct http2_link *link,
                                   const struct http_head *head, size_t secret_count);
MUST_USE bool http2_stream_reply(struct http2_stream *stream, const struct http_head *head);
/* Call it after emptying `in` or filling `out`. */
void http2_stream_pump(struct http2_stream *stream);
/* Resets it, unless it is closed. The link then never touches it again. Safe on a zeroed one. */
void http2_stream_close(struct http2_stream *stream, uint32_t error);
