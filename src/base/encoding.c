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
    static const signed char values[] = {
        /* From "+" to "z". */
        62, -1, 62, -1, 63, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, -1, -1, -1, -1, -1,
        -1, -1, 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17,
        18, 19, 20, 21, 22, 23, 24, 25, -1, -1, -1, -1, 63, -1, 26, 27, 28, 29, 30, 31,
        32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51};
    return c >= '+' && c <= 'z' ? (int)values[c - '+'] : -1;
}

bool base64_decode(struct buf *out, struct str text) {
    while (text.len && text.ptr[text.len - 1] == '=') text.len--;
    char piece[3 * 64 + 3];
    int faults = 0;
    for (struct str rest = text; rest.len && faults >= 0;) {
        size_t len = 0;
        for (; rest.len && len + 3 < sizeof piece; rest = str_skip(rest, 4)) {
            uint32_t group = 0;
            for (size_t i = 0; i < 4; i++) {
                int digit = i < rest.len ? base64_digit(rest.ptr[i]) : 0;
                faults |= digit;
                group = group << 6 | (uint32_t)digit;
            }
            for (size_t i = 0; i < 3; i++) piece[len + i] = (char)(group >> (16 - 8 * i));
            len += MIN(rest.len, 4) - 1;
        }
        buf_add(out, (struct str){piece, len});
    }
    explicit_bzero(piece, sizeof piece);
    return faults >= 0 && text.len % 4 != 1 && !out->failed;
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
