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

bool http_is_token(struct str text) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (!char_is_alnum(c) && c != '-' && !char_in(c, "!#$%&'*+.^_`|~")) return false;
    }
    return text.len > 0;
}

bool http_is_field_value(struct str text) {
    bool bad = false;
    for (size_t i = 0; i < text.len; i++)
        bad |= char_is_control(text.ptr[i]) && text.ptr[i] != '\t';
    return !bad;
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
