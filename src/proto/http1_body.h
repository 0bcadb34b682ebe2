/* Finds the content of an HTTP/1 body between its framing. */
#pragma once

#include "proto/http1.h"

struct http1_body {
    enum { BODY_DONE, BODY_DATA, BODY_CHUNK_END, BODY_CHUNK_SIZE, BODY_TRAILERS } state;
    enum http_framing framing;
    uint64_t remaining; /* In BODY_DATA: how many of the next bytes are content. */
};

void http1_body_start(struct http1_body *body, enum http_framing framing, uint64_t length);
/* Takes framing off *in, also when it returns PARSE_MORE. After PARSE_OK the state is BODY_DATA or
 * BODY_DONE. If the body ends in trailers, the caller gets them in *trailers and frees them. */
MUST_USE enum parse http1_body_advance(struct http1_body *body, struct http1_parser *parser,
                                       struct str *in, struct http_head **trailers);
/* Notes that the caller took len bytes of content, at most `remaining`. */
void http1_body_took(struct http1_body *body, uint64_t len);
