#include "base/str.h"

#define SEARCH_BLOCK 512

size_t str_find(struct str s, struct str needle) {
    if (needle.len == 0 || needle.len > s.len) return SIZE_MAX;
    const char *at = memmem(s.ptr, s.len, needle.ptr, needle.len);
    return at ? (size_t)(at - s.ptr) : SIZE_MAX;
}

size_t str_ifind(struct str s, struct str needle) {
    for (size_t i = 0; needle.len && i + needle.len <= s.len; i++)
        if (str_ieq((struct str){s.ptr + i, needle.len}, needle)) return i;
    return SIZE_MAX;
}

bool str_in(struct str s, const char *words) {
    for (struct str rest = str_of(words); rest.len;)
        if (str_eq(str_take(&rest, ' '), s)) return true;
    return false;
}

bool str_iin(struct str s, const char *words) {
    for (struct str rest = str_of(words); rest.len;)
        if (str_ieq(str_take(&rest, ' '), s)) return true;
    return false;
}

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

struct str str_trim(struct str s) {
    while (s.len && is_blank(s.ptr[0])) s = str_skip(s, 1);
    while (s.len && is_blank(s.ptr[s.len - 1])) s.len--;
    return s;
}

/* By blocks, so that a stop which the text lacks does not cost its whole length at each call. */
struct str str_until(struct str s, const char *stops) {
    for (size_t start = 0; start < s.len; start += SEARCH_BLOCK) {
        for (const char *stop = stops; *stop; stop++) {
            const char *at = memchr(s.ptr + start, *stop, MIN(s.len - start, SEARCH_BLOCK));
            if (at) s.len = (size_t)(at - s.ptr);
        }
    }
    return s;
}

struct str str_after_last(struct str s, char separator) {
    const char *at = s.len ? memrchr(s.ptr, separator, s.len) : NULL;
    return at ? str_skip(s, (size_t)(at - s.ptr) + 1) : s;
}

bool str_to_number(struct str s, unsigned base, uint64_t max, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < s.len; i++) {
        int digit = char_hex(s.ptr[i]);
        if (digit < 0 || (unsigned)digit >= base) return false;
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, (unsigned)digit, &value))
            return false;
    }
    if (s.len == 0 || value > max) return false;
    *out = value;
    return true;
}

bool str_copy(char *out, size_t size, struct str s) {
    size_t len = MIN(s.len, size - 1);
    if (len) memmove(out, s.ptr, len);
    out[len] = '\0';
    return len == s.len;
}

size_t str_distance(struct str a, struct str b) {
    size_t row[65];
    if (a.len >= COUNT(row) || b.len >= COUNT(row)) return SIZE_MAX;
    for (size_t j = 0; j <= b.len; j++) row[j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b.len; j++) {
            size_t replace = diagonal + (char_lower(a.ptr[i - 1]) != char_lower(b.ptr[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b.len];
}
