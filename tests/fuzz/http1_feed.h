/* Feeds a stream to the HTTP/1 parsers in pieces, as a connection would, and writes down what they
 * made of it. The fuzz target and the unit tests share this. */
#pragma once

#include <stdlib.h>

#include "base/buf.h"
#include "proto/http1_body.h"

#define FEED_HEAD_LIMIT 512

struct feed {
    const char *method; /* That the replies answer. NULL: the stream holds requests. */
    struct http1_parser parser;
    struct http1_body body;
    struct buf *out;
};

static inline void feed_note(struct feed *feed, struct queue *written) {
    buf_add(feed->out, queue_view(written));
    queue_free(written);
}

static inline enum parse feed_head(struct feed *feed, struct str *in) {
    struct http_head *head;
    enum parse result = feed->method
                            ? http1_parse_reply(&feed->parser, in, str_of(feed->method), &head)
                            : http1_parse_request(&feed->parser, in, &head);
    if (result != PARSE_OK) return result;
    struct queue written = {0};
    if (feed->method) http1_write_reply(&written, head, head->framing, head->keep_alive);
    else http1_write_request(&written, head);
    feed_note(feed, &written);
    http1_body_start(&feed->body, head->framing, head->content_length);
    free(head);
    return PARSE_OK;
}

static inline enum parse feed_step(struct feed *feed, struct str *in) {
    if (feed->body.state == BODY_DONE) return feed_head(feed, in);
    if (feed->body.state == BODY_DATA) {
        struct str content = str_first(*in, (size_t)MIN(feed->body.remaining, in->len));
        if (!content.len) return PARSE_MORE;
        buf_add(feed->out, content);
        *in = str_skip(*in, content.len);
        http1_body_took(&feed->body, content.len);
        return PARSE_OK;
    }
    struct http_head *trailers = NULL;
    enum parse result = http1_body_advance(&feed->body, &feed->parser, in, &trailers);
    if (feed->body.state == BODY_DONE) {
        struct queue written = {0};
        http1_write_last_chunk(&written, trailers);
        feed_note(feed, &written);
    }
    free(trailers);
    return result;
}

/* The first piece has `first` bytes and each later one `step`. *out gets each head as it would be
 * passed on, the content, and each last chunk. PARSE_OK: the stream ended between two messages. */
static inline enum parse feed_stream(struct str stream, const char *method, size_t first,
                                     size_t step, struct buf *out) {
    struct feed feed = {method, {.limit = FEED_HEAD_LIMIT}, {.state = BODY_DONE}, out};
    size_t taken = 0;
    for (size_t arrived = MIN(first, stream.len);; arrived = MIN(arrived + step, stream.len)) {
        struct str in = str_skip(str_first(stream, arrived), taken);
        enum parse result = PARSE_OK;
        while (result == PARSE_OK) result = feed_step(&feed, &in);
        taken = arrived - in.len;
        if (result != PARSE_MORE) {
            if (!feed.parser.fault) abort();
            return result;
        }
        if (arrived == stream.len)
            return feed.body.state == BODY_DONE && !in.len ? PARSE_OK : PARSE_MORE;
    }
}
