#include "config/mask.h"

#include "base/encoding.h"

/* Takes the secret off the start of *text, if it is there. */
static bool take_secret(struct str *text, struct str secret) {
    struct str rest = *text;
    if (!str_take_prefix(&rest, secret)) /* A secret may hold a "%" of its own. */
        for (size_t i = 0; i < secret.len; i++)
            if (!rest.len || char_lower(percent_take(&rest)) != char_lower(secret.ptr[i]))
                return false;
    *text = rest;
    return true;
}

static bool take_any_secret(const struct secrets *secrets, struct str *text) {
    struct str shortest_rest = *text;
    for (size_t i = 0; i < secrets->count; i++) {
        struct str secret = secrets->items[i]->value, rest = *text;
        if (secret.len > text->len || !secret_is_distinct(secrets->items[i])) continue;
        if (text->ptr[0] != '%' && char_lower(text->ptr[0]) != char_lower(secret.ptr[0])) continue;
        if (take_secret(&rest, secret) && rest.len < shortest_rest.len) shortest_rest = rest;
    }
    bool found = shortest_rest.len < text->len;
    *text = shortest_rest;
    return found;
}

struct str mask_text(const struct secrets *secrets, struct str text, char *out, size_t size) {
    size_t len = 0;
    while (text.len && len < size) {
        unsigned char byte = (unsigned char)text.ptr[0];
        char escape[] = {'%', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
        struct str piece = STR(MASK);
        if (!take_any_secret(secrets, &text)) {
            piece = byte >= ' ' && byte < 0x7f ? str_first(text, 1)
                                               : (struct str){escape, sizeof escape};
            text = str_skip(text, 1);
        }
        for (size_t i = 0; i < piece.len && len < size; i++) out[len++] = piece.ptr[i];
    }
    return (struct str){out, len};
}
