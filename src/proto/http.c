#include "proto/http.h"

#include <stdlib.h>

struct http_head *http_head_new(size_t fields, size_t text_size, char **text) {
    struct http_head *head = malloc(sizeof *head + fields * sizeof head->fields[0] + text_size);
    if (!head) return NULL;
    *head = (struct http_head){.content_length = HTTP_NO_LENGTH};
    *text = (char *)&head->fields[fields];
    return head;
}

const struct http_field *http_find(const struct http_head *head, struct str name) {
    for (size_t i = 0; i < head->count; i++)
        if (str_ieq(head->fields[i].name, name)) return &head->fields[i];
    return NULL;
}

struct str http_value(const struct http_head *head, struct str name) {
    const struct http_field *field = http_find(head, name);
    return field ? field->value : STR("");
}

void http_remove(struct http_head *head, struct str name) {
    size_t kept = 0;
    for (size_t i = 0; i < head->count; i++)
        if (!str_ieq(head->fields[i].name, name)) head->fields[kept++] = head->fields[i];
    head->count = kept;
}

static bool offers_http3(struct http_field field) {
    if (!str_ieq(field.name, STR("alt-svc"))) return false;
    while (field.value.len) {
        struct str offer = str_trim(str_take(&field.value, ','));
        if (str_istarts(offer, STR("h3")) || str_istarts(offer, STR("quic"))) return true;
    }
    return false;
}

void http_drop_http3_offers(struct http_head *head) {
    size_t kept = 0;
    for (size_t i = 0; i < head->count; i++)
        if (!offers_http3(head->fields[i])) head->fields[kept++] = head->fields[i];
    head->count = kept;
}

bool http_is_token(struct str text) {
    static const bool is_token_char[256] = {
        ['0' ... '9'] = 1,  ['A' ... 'Z'] = 1, ['a' ... 'z'] = 1, ['!'] = 1,
        ['#' ... '\''] = 1, ['*'] = 1,         ['+'] = 1,         ['-'] = 1,
        ['.'] = 1,          ['^' ... '`'] = 1, ['|'] = 1,         ['~'] = 1};
    for (size_t i = 0; i < text.len; i++)
        if (!is_token_char[(unsigned char)text.ptr[i]]) return false;
    return text.len > 0;
}

/* It has no branch, so for a constant length the compiler tests all the bytes at once. */
static inline bool has_control(const char *text, size_t len) {
    unsigned char found = 0;
    for (size_t i = 0; i < len; i++) {
        unsigned char byte = (unsigned char)text[i];
        found |= ((byte < ' ') & (byte != '\t')) | (byte == 0x7f);
    }
    return found;
}

bool http_is_field_value(struct str text) {
    enum { STEP = 16 };
    if (text.len < STEP) return !has_control(text.ptr, text.len);
    for (size_t at = 0; at + STEP < text.len; at += STEP)
        if (has_control(text.ptr + at, STEP)) return false;
    return !has_control(text.ptr + text.len - STEP, STEP);
}

bool http_is_hop_by_hop(struct str name) {
    return str_ieq(name, STR("connection")) || str_ieq(name, STR("content-length")) ||
           str_ieq(name, STR("host")) || str_ieq(name, STR("keep-alive")) ||
           str_ieq(name, STR("proxy-authenticate")) ||
           str_ieq(name, STR("proxy-authentication-info")) ||
           str_ieq(name, STR("proxy-authorization")) || str_ieq(name, STR("proxy-connection")) ||
           str_ieq(name, STR("te")) || str_ieq(name, STR("transfer-encoding")) ||
           str_ieq(name, STR("upgrade")) || str_ieq(name, STR("http2-settings"));
}

bool http_list_has(struct str list, struct str item) {
    while (list.len)
        if (str_ieq(str_trim(str_take(&list, ',')), item)) return true;
    return false;
}

bool http_is_idempotent(struct str method) {
    return str_in(method, "GET HEAD OPTIONS PUT DELETE TRACE");
}

const char *http_phrase(uint16_t status) {
    static const struct {
        uint16_t status;
        const char *text;
    } phrases[] = {{100, "Continue"},
                   {200, "OK"},
                   {201, "Created"},
                   {202, "Accepted"},
                   {204, "No Content"},
                   {206, "Partial Content"},
                   {301, "Moved Permanently"},
                   {302, "Found"},
                   {303, "See Other"},
                   {304, "Not Modified"},
                   {307, "Temporary Redirect"},
                   {308, "Permanent Redirect"},
                   {400, "Bad Request"},
                   {401, "Unauthorized"},
                   {403, "Forbidden"},
                   {404, "Not Found"},
                   {405, "Method Not Allowed"},
                   {409, "Conflict"},
                   {410, "Gone"},
                   {413, "Content Too Large"},
                   {422, "Unprocessable Content"},
                   {429, "Too Many Requests"},
                   {500, "Internal Server Error"},
                   {502, "Bad Gateway"},
                   {503, "Service Unavailable"},
                   {504, "Gateway Timeout"}};
    for (size_t i = 0; i < COUNT(phrases); i++)
        if (phrases[i].status == status) return phrases[i].text;
    return "";
}
