#include "base/encoding.h"

#include <stdlib.h>
#include <unistd.h>

static const char hex_digits[] = "0123456789abcdef";

void base64_encode(struct buf *out, struct str bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; bytes.len; bytes = str_skip(bytes, 3)) {
        size_t count = MIN(bytes.len, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(unsigned char)bytes.ptr[i] << (16 - 8 * i);
        char quad[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= count; i++) quad[i] = digits[(group >> (18 - 6 * i)) & 63];
        buf_add(out, (struct str){quad, 4});
    }
}

int base64_digit(char c) {
    if (c >= 'A' && c <= 'Z') return c - 'A';
    if (c >= 'a' && c <= 'z') return c - 'a' + 26;
    if (char_is_digit(c)) return c - '0' + 52;
    if (c == '+' || c == '-') return 62;
    return c == '/' || c == '_' ? 63 : -1;
}

bool base64_decode(struct buf *out, struct str text) {
    while (text.len && text.ptr[text.len - 1] == '=') text.len--;
    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < text.len; i++) {
        int digit = base64_digit(text.ptr[i]);
        if (digit < 0) return false;
        bits = bits << 6 | (uint32_t)digit;
        held += 6;
        if (held < 8) continue;
        held -= 8;
        buf_add_char(out, (char)(bits >> held));
    }
    return text.len % 4 != 1 && !out->failed;
}

void hex_encode(char *out, struct str bytes) {
    for (size_t i = 0; i < bytes.len; i++) {
        *out++ = hex_digits[(unsigned char)bytes.ptr[i] >> 4];
        *out++ = hex_digits[bytes.ptr[i] & 15];
    }
    *out = '\0';
}

void hex_random(char *out, size_t size) {
    if (getentropy(out, size) != 0) abort(); /* Only a size over 256 fails. */
    for (size_t i = 0; i < size; i++) out[i] = hex_digits[out[i] & 15];
    out[size - 1] = '\0';
}

char percent_take(struct str *text) {
    const char *at = text->ptr;
    bool escaped = text->len >= 3 && at[0] == '%' && char_hex(at[1]) >= 0 && char_hex(at[2]) >= 0;
    *text = str_skip(*text, escaped ? 3 : 1);
    return (char)(escaped ? char_hex(at[1]) * 16 + char_hex(at[2]) : at[0]);
}

void percent_encode(struct buf *out, struct str text) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (char_is_alnum(c) || char_in(c, "-._~")) buf_add_char(out, c);
        else buf_printf(out, "%%%02X", (unsigned char)c);
    }
}
