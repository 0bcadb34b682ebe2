/* A borrowed view of bytes. Letter case means ASCII case, whatever the locale. */
#pragma once

#include <string.h>

#include "base/macros.h"

/* Not NUL-terminated. A zeroed view is the empty string. */
struct str {
    const char *ptr;
    size_t len;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})
/* For "%.*s". */
#define STR_ARG(s) (int)(s).len, (s).ptr ? (s).ptr : ""

static inline struct str str_of(const char *text) {
    return text ? (struct str){text, strlen(text)} : STR("");
}
static inline struct str str_first(struct str s, size_t len) {
    return (struct str){s.ptr, MIN(len, s.len)};
}
static inline struct str str_skip(struct str s, size_t len) {
    return len < s.len ? (struct str){s.ptr + len, s.len - len} : STR("");
}
static inline bool str_eq(struct str a, struct str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}
static inline bool str_has(struct str s, char c) { return s.len && memchr(s.ptr, c, s.len); }

static inline char char_lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c + 32 : c); }
static inline char char_upper(char c) { return (char)(c >= 'a' && c <= 'z' ? c - 32 : c); }
static inline bool char_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool char_is_upper(char c) { return c >= 'A' && c <= 'Z'; }
static inline bool char_is_alpha(char c) { return char_lower(c) >= 'a' && char_lower(c) <= 'z'; }
static inline bool char_is_alnum(char c) { return char_is_digit(c) || char_is_alpha(c); }
/* Whether it can be in a variable's name. */
static inline bool char_is_word(char c) { return char_is_alnum(c) || c == '_'; }
static inline bool char_is_control(char c) { return (unsigned char)c < 0x20 || c == 0x7f; }
static inline bool char_in(char c, const char *set) { return c && strchr(set, c); }
/* The value of a hexadecimal digit, or -1. */
static inline int char_hex(char c) {
    if (char_is_digit(c)) return c - '0';
    return char_lower(c) >= 'a' && char_lower(c) <= 'f' ? char_lower(c) - 'a' + 10 : -1;
}

/* The "i" functions ignore letter case. */
static inline bool str_ieq(struct str a, struct str b) {
    if (a.len != b.len) return false;
    for (size_t i = 0; i < a.len; i++)
        if (a.ptr[i] != b.ptr[i] && char_lower(a.ptr[i]) != char_lower(b.ptr[i])) return false;
    return true;
}
static inline bool str_starts(struct str s, struct str prefix) {
    return str_eq(str_first(s, prefix.len), prefix);
}
static inline bool str_istarts(struct str s, struct str prefix) {
    return str_ieq(str_first(s, prefix.len), prefix);
}
static inline bool str_ends(struct str s, struct str suffix) {
    return s.len >= suffix.len && str_eq(str_skip(s, s.len - suffix.len), suffix);
}
/* The offset of the first needle, or SIZE_MAX. An empty needle is never found. */
size_t str_find(struct str s, struct str needle);
size_t str_ifind(struct str s, struct str needle);
/* Whether s is one of the words in a list that single spaces divide. */
bool str_in(struct str s, const char *words);
bool str_iin(struct str s, const char *words);

/* Without the spaces, tabs and line ends at both ends. */
struct str str_trim(struct str s);
/* Everything before the first of the stop characters. */
struct str str_until(struct str s, const char *stops);
/* Everything after the last separator, or all of s. */
struct str str_after_last(struct str s, char separator);
/* Takes the text before the first separator, and that separator, off *rest. */
static inline struct str str_take(struct str *rest, char separator) {
    const char *at = rest->len ? memchr(rest->ptr, separator, rest->len) : NULL;
    struct str taken = {rest->ptr, at ? (size_t)(at - rest->ptr) : rest->len};
    *rest = str_skip(*rest, taken.len + 1);
    return taken;
}
/* Takes prefix off *rest if it starts with it. */
static inline bool str_take_prefix(struct str *rest, struct str prefix) {
    if (!str_starts(*rest, prefix)) return false;
    *rest = str_skip(*rest, prefix.len);
    return true;
}

/* Reads digits alone: no sign, space or prefix. Fails above max. */
MUST_USE bool str_to_number(struct str s, unsigned base, uint64_t max, uint64_t *out);
/* Copies s and a NUL into out. Returns false if it had to be cut. */
bool str_copy(char *out, size_t size, struct str s);
/* How many single-character edits turn a into b, ignoring case. SIZE_MAX for long text. */
size_t str_distance(struct str a, struct str b);
