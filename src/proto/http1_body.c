#include "proto/http1_body.h"

#define CHUNK_LINE_MAX (4 * KIB)

void http1_body_start(struct http1_body *body, enum http_framing framing, uint64_t length) {
    *body = (struct http1_body){.framing = framing, .state = BODY_DATA, .remaining = length};
    if (framing == FRAMING_NONE || (framing == FRAMING_LENGTH && !length)) body->state = BODY_DONE;
    if (framing == FRAMING_CHUNKED) body->state = BODY_CHUNK_SIZE;
    if (framing == FRAMING_CLOSE) body->remaining = UINT64_MAX;
}

static enum parse take_chunk_end(struct http1_body *body, struct str *in) {
    if (!str_starts(STR("\r\n"), str_first(*in, 2))) return PARSE_BAD;
    if (!str_take_prefix(in, STR("\r\n"))) return PARSE_MORE;
    body->state = BODY_CHUNK_SIZE;
    return PARSE_OK;
}

/* Extensions are dropped: they concern one hop. */
static enum parse take_chunk_size(struct http1_body *body, struct str *in) {
    struct str window = str_first(*in, CHUNK_LINE_MAX), line = str_until(window, "\n");
    if (line.len == window.len) return line.len < CHUNK_LINE_MAX ? PARSE_MORE : PARSE_BAD;
    if (!str_ends(line, STR("\r"))) return PARSE_BAD;
    line.len--;
    struct str digits = str_until(line, "; \t"), rest = str_trim(str_skip(line, digits.len));
    if (!http_is_field_value(line) || (rest.len && rest.ptr[0] != ';') ||
        !str_to_number(digits, 16, INT64_MAX, &body->remaining))
        return PARSE_BAD;
    *in = str_skip(*in, line.len + 2);
    body->state = body->remaining ? BODY_DATA : BODY_TRAILERS;
    return PARSE_OK;
}

enum parse http1_body_advance(struct http1_body *body, struct http1_parser *parser, struct str *in,
                              struct http_head **trailers) {
    enum parse result = PARSE_OK;
    if (body->state == BODY_CHUNK_END) result = take_chunk_end(body, in);
    if (body->state == BODY_CHUNK_SIZE) result = take_chunk_size(body, in);
    if (result == PARSE_BAD) parser->fault = "a chunk is not framed properly";
    if (body->state != BODY_TRAILERS) return result;
    if (!str_take_prefix(in, STR("\r\n"))) result = http1_parse_trailers(parser, in, trailers);
    if (result != PARSE_OK) return result;
    parser->searched = 0;
    body->state = BODY_DONE;
    return PARSE_OK;
}

void http1_body_took(struct http1_body *body, uint64_t len) {
    body->remaining -= len;
    if (len && !body->remaining)
        body->state = body->framing == FRAMING_CHUNKED ? BODY_CHUNK_END : BODY_DONE;
}
