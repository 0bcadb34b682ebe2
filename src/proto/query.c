#include "proto/query.h"

#include "base/encoding.h"

struct str query_of(struct str target) {
    str_take(&target, '?');
    return target;
}

void query_escape(struct buf *out, struct str text, const char *kept) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (char_is_alnum(c) || char_in(c, "-._~") || char_in(c, kept)) buf_add_char(out, c);
        else buf_printf(out, "%%%02X", (unsigned char)c);
    }
}

bool query_spells(struct str escaped, struct str word) {
    for (size_t i = 0; i < word.len; i++)
        if (!escaped.len || char_lower(percent_take(&escaped)) != char_lower(word.ptr[i]))
            return false;
    return !escaped.len;
}

bool query_next(struct str *rest, struct str name, struct str *value) {
    while (rest->len) {
        struct str parameter = str_take(rest, '&'), key = str_until(parameter, "=");
        size_t start = MIN(key.len + 1, parameter.len);
        *value = (struct str){parameter.ptr + start, parameter.len - start};
        if (query_spells(key, name)) return true;
    }
    return false;
}
