/* HTTP/1 heads (RFC 9112). Requests are read strictly, since a lenient reading is how one request
 * is hidden in another. Replies get the repairs that the RFC asks of a proxy. Both are always
 * written afresh, never copied. */
#pragma once

#include "base/queue.h"
#include "proto/http.h"
#include "proto/parse.h"

struct http1_parser {
    size_t limit;      /* On a head's bytes. */
    size_t searched;   /* How much is known not to hold the head's end. Starts at zero. */
    const char *fault; /* After PARSE_BAD or PARSE_TOO_LONG: what is wrong, as a static phrase. */
    uint16_t status;   /* After PARSE_TOO_LONG, the answer to a request. */
};

/* Each takes one head off *in, which moves only on PARSE_OK. The caller frees *head. */
MUST_USE enum parse http1_parse_request(struct http1_parser *parser, struct str *in,
                                        struct http_head **head);
MUST_USE enum parse http1_parse_reply(struct http1_parser *parser, struct str *in,
                                      struct str method, struct http_head **head);
MUST_USE enum parse http1_parse_trailers(struct http1_parser *parser, struct str *in,
                                         struct http_head **head);

/* Whether a connection that starts with these bytes speaks HTTP/1. */
enum parse http1_sniff(struct str in);

/* Writes the request in origin form. */
void http1_write_request(struct queue *out, const struct http_head *head);
/* Writes all of that but its first line. */
void http1_write_request_fields(struct queue *out, const struct http_head *head);
/* Writes the reply with the framing and the persistence that this connection will have. */
void http1_write_reply(struct queue *out, const struct http_head *head, enum http_framing framing,
                       bool keep_alive);
/* Ends a chunked body. trailers may be NULL. */
void http1_write_last_chunk(struct queue *out, const struct http_head *trailers);
