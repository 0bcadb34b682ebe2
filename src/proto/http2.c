#include "proto/http2.h"

#include <stdlib.h>

#define FIELD_OVERHEAD 32

enum kind { REQUEST, REPLY, TRAILERS };

/* In the block, this comes before each field's text. */
struct lengths {
    uint32_t name, value;
};

static bool is_too_long(const struct http2_block *block) {
    return block->size > block->limit || block->count > HTTP_FIELDS_MAX || block->fields.failed ||
           block->refusal;
}

void http2_block_add(struct http2_block *block, struct str name, struct str value) {
    block->count++;
    block->size += name.len + value.len + FIELD_OVERHEAD;
    if (is_too_long(block)) return;
    struct lengths lengths = {(uint32_t)name.len, (uint32_t)value.len};
    queue_add(&block->fields, (struct str){(const char *)&lengths, sizeof lengths});
    queue_add(&block->fields, name);
    queue_add(&block->fields, value);
}

void http2_block_refuse(struct http2_block *block, const char *why) {
    queue_free(&block->fields);
    block->refusal = why;
}

void http2_block_clear(struct http2_block *block) {
    queue_free(&block->fields);
    block->count = block->size = 0;
    block->refusal = NULL;
}

static struct http_field take_field(struct str *rest) {
    struct lengths lengths;
    memcpy(&lengths, rest->ptr, sizeof lengths);
    const char *name = rest->ptr + sizeof lengths;
    *rest = str_skip(*rest, sizeof lengths + lengths.name + lengths.value);
    return (struct http_field){{name, lengths.name}, {name + lengths.name, lengths.value}};
}

/* The functions below return what is wrong, or NULL. */

static const char *note_authority(struct str value, struct http_head *head) {
    if (head->authority.len && !str_ieq(head->authority, value))
        return "Host and :authority differ";
    head->authority = value;
    return NULL;
}

static const char *note_pseudo(struct http_field field, enum kind kind, struct http_head *head) {
    uint64_t status;
    if (kind == REPLY && str_eq(field.name, STR(":status"))) {
        if (!str_to_number(field.value, 10, 999, &status)) return ":status is not valid";
        head->status = (uint16_t)status;
        return NULL;
    }
    if (kind != REQUEST) return "a pseudo-header is out of place";
    if (str_eq(field.name, STR(":authority"))) return note_authority(field.value, head);
    if (str_eq(field.name, STR(":scheme")))
        return str_ieq(field.value, STR("https")) ? NULL : ":scheme is not https";
    if (str_eq(field.name, STR(":method"))) head->method = field.value;
    else if (str_eq(field.name, STR(":path"))) head->target = field.value;
    else return "a pseudo-header is not known";
    return NULL;
}

static const char *note_field(struct http_field field, enum kind kind, struct http_head *head) {
    if (!http_is_field_value(field.value)) return "a header has a control character";
    if (str_starts(field.name, STR(":"))) return note_pseudo(field, kind, head);
    if (!http_is_token(field.name))
        return "a header name has a space or another character that it may not";
    field.value = str_trim(field.value);
    if (!http_is_hop_by_hop(field.name)) {
        head->fields[head->count++] = field;
    } else if (kind != TRAILERS && str_ieq(field.name, STR("content-length"))) {
        if (head->content_length != HTTP_NO_LENGTH) return "there are two Content-Length fields";
        if (!str_to_number(field.value, 10, INT64_MAX, &head->content_length))
            return "Content-Length is not a plain number";
    } else if (kind == REQUEST && str_ieq(field.name, STR("host"))) {
        return note_authority(field.value, head);
    } else if (str_ieq(field.name, STR("te"))) {
        head->accepts_trailers = http_list_has(field.value, STR("trailers"));
    }
    return NULL;
}

/* RFC 9113, 8.2.3: HTTP/1 has one Cookie field. Its text goes to `out`. */
static void join_cookies(struct http_head *head, char *out) {
    struct http_field *first = NULL;
    size_t kept = 0, len = 0;
    for (size_t i = 0; i < head->count; i++) {
        struct http_field field = head->fields[i];
        bool is_cookie = str_ieq(field.name, STR("cookie"));
        if (!is_cookie || !first) head->fields[kept++] = field;
        if (!is_cookie) continue;
        if (first) {
            out[len++] = ';';
            out[len++] = ' ';
        } else {
            first = &head->fields[kept - 1];
        }
        memcpy(out + len, field.value.ptr, field.value.len);
        len += field.value.len;
        first->value = (struct str){out, len};
    }
    head->count = kept;
}

static const char *settle_request(struct http_head *head, bool ends) {
    struct str target = head->target;
    if (!http_is_token(head->method) || head->method.len > 32) return "the method is not valid";
    if (str_eq(head->method, STR("CONNECT"))) return "a tunnel cannot hold another";
    if ((!str_starts(target, STR("/")) && !str_eq(target, STR("*"))) || str_has(target, ' ') ||
        str_has(target, '\t'))
        return "the target is not valid";
    if (head->content_length != HTTP_NO_LENGTH) {
        if (ends && head->content_length) return "the body is shorter than Content-Length";
        head->framing = head->content_length ? FRAMING_LENGTH : FRAMING_NONE;
    } else if (!ends) {
        head->framing = FRAMING_CHUNKED;
    } else if (str_in(head->method, "POST PUT PATCH")) {
        head->content_length = 0; /* RFC 9110, 8.6: an HTTP/1 origin may insist on it. */
    }
    return NULL;
}

static const char *settle_reply(struct http_head *head, struct str method) {
    if (head->status < 100 || head->status == 101) return ":status is not valid";
    head->phrase = str_of(http_phrase(head->status));
    bool never_has_body = head->status < 200 || head->status == 204;
    if (never_has_body) head->content_length = HTTP_NO_LENGTH;
    if (!never_has_body && head->status != 304 && head->content_length &&
        !str_eq(method, STR("HEAD")))
        head->framing = head->content_length == HTTP_NO_LENGTH ? FRAMING_CHUNKED : FRAMING_LENGTH;
    return NULL;
}

static enum parse conclude(struct http2_block *block, const char *fault, struct http_head **head) {
    block->fault = fault;
    if (!fault) return PARSE_OK;
    free(*head);
    *head = NULL;
    return PARSE_BAD;
}

static enum parse take(struct http2_block *block, enum kind kind, struct http_head **head) {
    struct str rest = queue_view(&block->fields);
    char *text = NULL;
    const char *why_not = block->refusal ? block->refusal
                          : is_too_long(block) && !block->fields.failed
                              ? "the head is over limits.header_bytes or has over 1024 fields"
                              : parse_no_memory;
    /* The second half is for joined cookies. */
    *head = is_too_long(block)
                ? NULL
                : http_head_new(block->count, kind == REQUEST ? 2 * rest.len : rest.len, &text);
    if (*head) memcpy(text, rest.ptr, rest.len);
    http2_block_clear(block);
    if (!*head) {
        block->fault = why_not;
        return PARSE_TOO_LONG;
    }
    char *spare = text + rest.len;
    const char *fault = NULL;
    for (rest.ptr = text; rest.len && !fault;) fault = note_field(take_field(&rest), kind, *head);
    if (kind == REQUEST) join_cookies(*head, spare);
    return conclude(block, fault, head);
}

enum parse http2_take_request(struct http2_block *block, bool ends, struct http_head **head) {
    enum parse result = take(block, REQUEST, head);
    return result == PARSE_OK ? conclude(block, settle_request(*head, ends), head) : result;
}

enum parse http2_take_reply(struct http2_block *block, struct str method, struct http_head **head) {
    enum parse result = take(block, REPLY, head);
    return result == PARSE_OK ? conclude(block, settle_reply(*head, method), head) : result;
}

enum parse http2_take_trailers(struct http2_block *block, struct http_head **head) {
    return take(block, TRAILERS, head);
}
