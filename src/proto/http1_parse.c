#include <stdlib.h>

#include "proto/http1.h"

/* Bounds the work of removing the fields that Connection names. */
#define CONNECTION_OPTIONS_MAX 32
#define SNIFF_MAX (4 * KIB)

enum kind { REQUEST, REPLY, TRAILERS };

/* What the hop-by-hop fields said. */
struct hop_fields {
    size_t lengths, codings, hosts;
    bool close, keep_alive, upgrade, websocket;
    struct str *options; /* It has room for CONNECTION_OPTIONS_MAX. */
    size_t option_count;
};

static enum parse fail(struct http1_parser *parser, enum parse result, const char *fault) {
    parser->fault = fault;
    return result;
}

static enum parse too_long(struct http1_parser *parser, uint16_t status, const char *fault) {
    parser->status = status;
    return fail(parser, PARSE_TOO_LONG, fault);
}

/* The length up to and including the first empty line, or 0. */
static size_t find_end(struct http1_parser *parser, struct str in) {
    while (parser->searched < in.len) {
        const char *start = in.ptr + parser->searched;
        const char *lf = memchr(start, '\n', in.len - parser->searched);
        if (!lf) break;
        size_t at = (size_t)(lf - in.ptr), before = at && lf[-1] == '\r' ? at - 1 : at;
        if (before == 0 || in.ptr[before - 1] == '\n') return at + 1;
        parser->searched = at + 1;
    }
    parser->searched = in.len;
    return 0;
}

static size_t count_lines(struct str text) {
    size_t lines = 0;
    for (; text.len; lines++) str_take(&text, '\n');
    return lines;
}

/* RFC 9112, 5.2: a proxy may replace a fold in a reply with spaces. */
static void unfold(char *text, size_t len) {
    for (char *lf = text; (lf = memchr(lf, '\n', len - 1 - (size_t)(lf - text))); lf++) {
        if (lf[1] != ' ' && lf[1] != '\t') continue;
        *lf = ' ';
        if (lf > text && lf[-1] == '\r') lf[-1] = ' ';
    }
}

static bool take_line(struct str *rest, enum kind kind, struct str *line) {
    *line = str_take(rest, '\n');
    if (!line->len || line->ptr[line->len - 1] != '\r') return kind == REPLY;
    line->len--;
    return true;
}

static bool parse_version(struct str text, struct http_head *head) {
    head->is_http10 = str_eq(text, STR("HTTP/1.0"));
    /* RFC 9110, 2.5: a later minor version reads as the latest that we know. */
    return str_take_prefix(&text, STR("HTTP/1.")) && text.len == 1 && char_is_digit(text.ptr[0]);
}

/* The functions below return what is wrong, or NULL. */

static const char *parse_request_line(struct str line, struct http_head *head) {
    head->method = str_take(&line, ' ');
    head->target = str_take(&line, ' ');
    if (!http_is_token(head->method) || head->method.len > 32) return "the method is not valid";
    if (!head->target.len || str_has(head->target, '\t') || !http_is_field_value(head->target))
        return "the target is not valid";
    return parse_version(line, head) ? NULL
                                     : "the request line does not end in HTTP/1.0 or HTTP/1.1";
}

static const char *parse_status_line(struct str line, struct http_head *head) {
    if (!parse_version(str_take(&line, ' '), head)) return "it is not HTTP/1";
    struct str code = str_take(&line, ' ');
    uint64_t status;
    if (code.len != 3 || !str_to_number(code, 10, 999, &status) || status < 100 ||
        !http_is_field_value(line))
        return "the status line is not valid";
    head->status = (uint16_t)status;
    head->phrase = line;
    return NULL;
}

static const char *note_length(struct str value, enum kind kind, struct http_head *head,
                               struct hop_fields *hop) {
    do { /* RFC 9110, 8.6: a reply may repeat one length. */
        uint64_t length;
        struct str item = kind == REPLY ? str_trim(str_take(&value, ',')) : value;
        if (!str_to_number(item, 10, INT64_MAX, &length))
            return "Content-Length is not a plain number";
        if (hop->lengths++ && (kind != REPLY || length != head->content_length))
            return "there are two Content-Length fields";
        head->content_length = length;
    } while (kind == REPLY && value.len);
    return NULL;
}

static const char *note_options(struct str list, struct hop_fields *hop) {
    while (list.len) {
        struct str option = str_trim(str_take(&list, ','));
        if (str_ieq(option, STR("close"))) hop->close = true;
        else if (str_ieq(option, STR("keep-alive"))) hop->keep_alive = true;
        else if (str_ieq(option, STR("upgrade"))) hop->upgrade = true;
        else if (hop->option_count == CONNECTION_OPTIONS_MAX)
            return "Connection names too many fields";
        else hop->options[hop->option_count++] = option;
    }
    return NULL;
}

static const char *note_hop_field(struct http_field field, enum kind kind, struct http_head *head,
                                  struct hop_fields *hop) {
    if (str_ieq(field.name, STR("content-length")))
        return note_length(field.value, kind, head, hop);
    if (str_ieq(field.name, STR("connection")) || str_ieq(field.name, STR("proxy-connection")))
        return note_options(field.value, hop);
    if (str_ieq(field.name, STR("transfer-encoding"))) {
        if (hop->codings++ || !str_ieq(field.value, STR("chunked")))
            return "Transfer-Encoding is not just \"chunked\"";
    } else if (str_ieq(field.name, STR("host"))) {
        if (hop->hosts++ && kind == REQUEST) return "there are two Host fields";
        head->authority = field.value;
    } else if (str_ieq(field.name, STR("proxy-authorization"))) {
        head->proxy_authorization = field.value;
    } else if (str_ieq(field.name, STR("upgrade"))) {
        hop->websocket |= http_list_has(field.value, STR("websocket"));
    } else if (str_ieq(field.name, STR("te"))) {
        head->accepts_trailers |= http_list_has(field.value, STR("trailers"));
    }
    return NULL;
}

static const char *parse_field(struct str line, enum kind kind, struct http_head *head,
                               struct hop_fields *hop) {
    if (line.ptr[0] == ' ' || line.ptr[0] == '\t') return "a header line is folded";
    if (!str_has(line, ':')) return "a header line has no colon";
    if (!http_is_field_value(line)) return "a header line has a control character";
    struct http_field field = {.name = str_take(&line, ':')};
    if (kind == REPLY) field.name = str_trim(field.name); /* RFC 9112, 5.1. */
    if (!http_is_token(field.name))
        return "a header name has a space or another character that it may not";
    field.value = str_trim(line);
    if (!http_is_hop_by_hop(field.name)) head->fields[head->count++] = field;
    else if (kind != TRAILERS) return note_hop_field(field, kind, head, hop);
    return NULL;
}

/* RFC 9112, 6.3 and 9.3. */
static const char *settle_connection(enum kind kind, struct http_head *head,
                                     const struct hop_fields *hop) {
    for (size_t i = 0; i < hop->option_count; i++) http_remove(head, hop->options[i]);
    head->keep_alive = !hop->close && (!head->is_http10 || hop->keep_alive);
    if (hop->codings && (hop->lengths || head->is_http10)) {
        if (kind == REQUEST)
            return hop->lengths ? "Content-Length comes with Transfer-Encoding"
                                : "HTTP/1.0 has no Transfer-Encoding";
        head->content_length = HTTP_NO_LENGTH;
        head->keep_alive = false;
    }
    if (hop->codings) head->framing = FRAMING_CHUNKED;
    else if (hop->lengths) head->framing = head->content_length ? FRAMING_LENGTH : FRAMING_NONE;
    else head->framing = kind == REPLY ? FRAMING_CLOSE : FRAMING_NONE;
    head->websocket = hop->websocket && (kind == REPLY ? head->status == 101
                                                       : hop->upgrade && !head->is_http10 &&
                                                             head->framing == FRAMING_NONE &&
                                                             str_eq(head->method, STR("GET")));
    return NULL;
}

static const char *parse_lines(struct str text, enum kind kind, struct http_head *head) {
    struct str options[CONNECTION_OPTIONS_MAX];
    struct hop_fields hop = {.options = options};
    for (bool first = kind != TRAILERS;; first = false) {
        struct str line;
        const char *fault;
        if (!take_line(&text, kind, &line)) return "a line does not end in CRLF";
        if (first)
            fault =
                kind == REQUEST ? parse_request_line(line, head) : parse_status_line(line, head);
        else if (line.len) fault = parse_field(line, kind, head, &hop);
        else return settle_connection(kind, head, &hop);
        if (fault) return fault;
    }
}

static enum parse parse_head(struct http1_parser *parser, struct str *in, enum kind kind,
                             struct http_head **out) {
    size_t len = find_end(parser, str_first(*in, parser->limit));
    if (!len && in->len < parser->limit) return PARSE_MORE;
    parser->searched = 0;
    if (!len)
        return too_long(parser, str_has(str_first(*in, parser->limit), '\n') ? 431 : 414,
                        "the head is over limits.header_bytes");
    size_t lines = count_lines(str_first(*in, len));
    if (lines > HTTP_FIELDS_MAX) return too_long(parser, 431, "the head has over 1024 lines");

    char *text;
    struct http_head *head = http_head_new(lines, len, &text);
    if (!head) return too_long(parser, 503, parse_no_memory);
    memcpy(text, in->ptr, len);
    if (kind == REPLY) unfold(text, len);
    const char *fault = parse_lines((struct str){text, len}, kind, head);
    if (fault) {
        free(head);
        return fail(parser, PARSE_BAD, fault);
    }
    *in = str_skip(*in, len);
    *out = head;
    return PARSE_OK;
}

enum parse http1_parse_request(struct http1_parser *parser, struct str *in,
                               struct http_head **head) {
    struct str rest = *in;
    if (str_eq(rest, STR("\r"))) return PARSE_MORE;
    str_take_prefix(&rest, STR("\r\n")); /* RFC 9112, 2.2: some clients send one after a body. */
    if (rest.len && rest.ptr[0] != '\r' && !http_is_token(str_first(rest, 1)))
        return fail(parser, PARSE_BAD, "this is not HTTP; the proxy's URL must start with http://");
    enum parse result = parse_head(parser, &rest, REQUEST, head);
    if (result == PARSE_OK) *in = rest;
    return result;
}

enum parse http1_parse_reply(struct http1_parser *parser, struct str *in, struct str method,
                             struct http_head **head) {
    if (!str_starts(STR("HTTP/1."), str_first(*in, 7)))
        return fail(parser, PARSE_BAD, "it is not HTTP/1");
    enum parse result = parse_head(parser, in, REPLY, head);
    if (result != PARSE_OK) return result;
    struct http_head *reply = *head;
    bool never_has_body = reply->status < 200 || reply->status == 204;
    if (never_has_body) reply->content_length = HTTP_NO_LENGTH;
    if (never_has_body || reply->status == 304 || str_eq(method, STR("HEAD")))
        reply->framing = FRAMING_NONE;
    if (reply->status == 101) reply->framing = FRAMING_CLOSE;
    if (reply->framing == FRAMING_CLOSE) reply->keep_alive = false;
    return PARSE_OK;
}

enum parse http1_parse_trailers(struct http1_parser *parser, struct str *in,
                                struct http_head **head) {
    return parse_head(parser, in, TRAILERS, head);
}

/* The answer must not depend on how the bytes were split, so more of them never change it. */
enum parse http1_sniff(struct str in) {
    struct str window = str_first(in, SNIFF_MAX), line = str_until(window, "\n");
    struct str method = str_until(line, " ");
    if (line.len && (!http_is_token(method) || method.len > 32)) return PARSE_BAD;
    if (line.len == SNIFF_MAX) return PARSE_OK; /* The parser judges a long line. */
    if (line.len == window.len) return PARSE_MORE;
    bool is_http = str_ends(line, STR(" HTTP/1.1\r")) || str_ends(line, STR(" HTTP/1.0\r"));
    return is_http ? PARSE_OK : PARSE_BAD;
}
