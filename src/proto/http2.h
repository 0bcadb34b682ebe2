/* HTTP/2 heads (RFC 9113, 8), from fields that HPACK has decoded. Whatever passes here can be
 * written as HTTP/1 without changing its meaning. */
#pragma once

#include "base/queue.h"
#include "proto/http.h"
#include "proto/parse.h"

/* The fields of one header block, as they arrive. It starts zeroed but for its limit. */
struct http2_block {
    size_t limit;      /* On the list's size, as RFC 9113, 6.5.2 counts it. */
    const char *fault; /* After PARSE_BAD or PARSE_TOO_LONG: what is wrong, as a static phrase. */

    /* The rest is private. */
    const char *refusal;
    struct queue fields;
    size_t count, size;
};

void http2_block_add(struct http2_block *block, struct str name, struct str value);
/* Drops what it has and gets, and makes taking it fail with that fault. */
void http2_block_refuse(struct http2_block *block, const char *why);
void http2_block_clear(struct http2_block *block);

/* Each empties the block. `ends` says that no body follows. The caller frees *head. */
MUST_USE enum parse http2_take_request(struct http2_block *block, bool ends,
                                       struct http_head **head);
MUST_USE enum parse http2_take_reply(struct http2_block *block, struct str method,
                                     struct http_head **head);
MUST_USE enum parse http2_take_trailers(struct http2_block *block, struct http_head **head);
