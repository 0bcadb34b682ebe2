/* The head of an HTTP message, in no particular version. */
#pragma once

#include "base/str.h"

#define HTTP_FIELDS_MAX 1024
#define HTTP_NO_LENGTH UINT64_MAX

struct http_field {
    struct str name, value;
};

/* How a body ends. */
enum http_framing { FRAMING_NONE, FRAMING_LENGTH, FRAMING_CHUNKED, FRAMING_CLOSE };

/* One allocation, which free() releases, holds the head, its fields and their text. Whatever
 * concerns only one connection is kept apart from the fields, so that writing the fields out
 * can neither pass a hop-by-hop header on nor contradict the framing. */
struct http_head {
    struct str method, target, authority; /* Of a request. */
    struct str proxy_authorization;
    uint16_t status; /* Of a reply. */
    struct str phrase;

    enum http_framing framing;
    uint64_t content_length; /* As declared, also in a reply to HEAD; or HTTP_NO_LENGTH. */
    bool is_http10, keep_alive, accepts_trailers;
    bool websocket; /* It asks for, or agrees to, an upgrade to WebSocket. */

    size_t count;
    struct http_field fields[];
};

/* A head with room for that many fields, and for text_size bytes at *text. NULL: no memory. */
MUST_USE struct http_head *http_head_new(size_t fields, size_t text_size, char **text);
/* The first field of that name, or NULL. */
const struct http_field *http_find(const struct http_head *head, struct str name);
/* Its value, or the empty string. */
struct str http_value(const struct http_head *head, struct str name);
void http_remove(struct http_head *head, struct str name);
/* Removes each Alt-Svc that offers HTTP/3, whose UDP would go around a proxy. */
void http_drop_http3_offers(struct http_head *head);

bool http_is_token(struct str text);
bool http_is_field_value(struct str text);
/* Whether a field of this name describes the connection or the framing, not the message. */
bool http_is_hop_by_hop(struct str name);
/* Whether a comma-separated list has that item, in any letter case. */
bool http_list_has(struct str list, struct str item);
/* The usual reason phrase, or "". */
const char *http_phrase(uint16_t status);
/* RFC 9110, 9.2.2. */
bool http_is_idempotent(struct str method);
static inline bool http_is_interim(const struct http_head *reply) {
    return reply->status < 200 && reply->status != 101;
}
