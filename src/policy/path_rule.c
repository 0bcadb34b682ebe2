#include "policy/path_rule.h"

#include "base/encoding.h"

enum decoding { KEEP_SLASHES, DECODE_ONCE, DECODE_EAGERLY, DECODING_COUNT };
enum resolving { KEEP_DOTS, RESOLVE_THEN_MERGE, MERGE_THEN_RESOLVE, RESOLVING_COUNT };
#define READING_COUNT (DECODING_COUNT * RESOLVING_COUNT)

/* In place. An encoded slash that is kept becomes "%2F". */
static size_t decode(char *text, size_t len, bool keeps_slashes) {
    size_t done = 0;
    /* npm writes a scoped package as /@scope%2fname, and its registries read a slash there. */
    bool is_scope = len > 1 && text[1] == '@';
    for (struct str rest = {text, len}; rest.len;) {
        bool is_encoded = rest.ptr[0] == '%';
        char c = percent_take(&rest);
        bool keeps = c == '/' && is_encoded && keeps_slashes && !is_scope;
        is_scope &= c != '/' || !done;
        if (keeps) done = (size_t)((char *)mempcpy(text + done, "%2F", 3) - text);
        else text[done++] = c;
    }
    return done;
}

/* As servlet containers and Windows servers do. */
static size_t drop_parameters(char *text, size_t len) {
    size_t done = 0;
    bool is_dropping = false;
    for (size_t i = 0; i < len && text[i]; i++) {
        char c = (char)(text[i] == '\\' ? '/' : text[i]);
        is_dropping = c == ';' || (is_dropping && c != '/');
        if (!is_dropping) text[done++] = c;
    }
    return done;
}

static size_t merge_slashes(char *text, size_t len) {
    size_t done = 0;
    for (size_t i = 0; i < len; i++)
        if (text[i] != '/' || !done || text[done - 1] != '/') text[done++] = text[i];
    return done;
}

/* RFC 3986, 5.2.4. The text starts with a slash. */
static size_t resolve_dots(char *text, size_t len, bool climbs) {
    size_t done = 0;
    for (size_t at = 0; at < len;) {
        const char *slash = memchr(text + at + 1, '/', len - at - 1);
        size_t end = slash ? (size_t)(slash - text) : len;
        struct str segment = {text + at, end - at};
        bool is_up = climbs && str_eq(segment, STR("/.."));
        at = end;
        if (!is_up && !str_eq(segment, STR("/."))) {
            memmove(text + done, segment.ptr, segment.len);
            done += segment.len;
            continue;
        }
        while (is_up && done && text[--done] != '/') continue;
        if (at == len) text[done++] = '/';
    }
    return done;
}

static struct str read_as(struct str path, enum decoding decoding, enum resolving resolving,
                          char out[PATH_RULE_MAX + 1]) {
    str_take_prefix(&path, STR("/"));
    path = str_first(path, PATH_RULE_MAX);
    out[0] = '/';
    if (path.len) memcpy(out + 1, path.ptr, path.len);
    size_t len = decode(out, path.len + 1, decoding == KEEP_SLASHES);
    if (decoding == DECODE_EAGERLY)
        len = drop_parameters(out, decode(out, decode(out, len, false), false));
    if (resolving == MERGE_THEN_RESOLVE) len = merge_slashes(out, len);
    return (struct str){out, merge_slashes(out, resolve_dots(out, len, resolving != KEEP_DOTS))};
}

static bool is_plain(struct str path) {
    for (size_t i = 0; i < path.len; i++) {
        char c = path.ptr[i];
        if (c == '%' || c == '\\' || c == ';' || !c) return false;
        if (i && path.ptr[i - 1] == '/' && (c == '/' || c == '.')) return false;
    }
    return path.len && path.ptr[0] == '/';
}

struct str path_normalize(struct str path, char out[PATH_RULE_MAX + 1]) {
    path = str_skip(path, path.len - MIN(path.len, PATH_RULE_MAX));
    return is_plain(path) ? path : read_as(path, DECODE_EAGERLY, MERGE_THEN_RESOLVE, out);
}

static bool glob(struct str pattern, struct str text, bool ignores_case) {
    size_t at = 0, star = SIZE_MAX, resume = 0;
    for (size_t i = 0; i < text.len;) {
        if (at < pattern.len && pattern.ptr[at] == '*') {
            star = ++at;
            resume = i;
        } else if (at < pattern.len &&
                   (pattern.ptr[at] == text.ptr[i] ||
                    (ignores_case && char_lower(pattern.ptr[at]) == char_lower(text.ptr[i])))) {
            at++;
            i++;
        } else if (star == SIZE_MAX) {
            return false;
        } else {
            at = star;
            i = ++resume;
        }
    }
    while (at < pattern.len && pattern.ptr[at] == '*') at++;
    return at == pattern.len;
}

static bool reading_fits(const struct strings *patterns, struct str path, unsigned reading,
                         bool is_loose) {
    enum decoding decoding = reading / RESOLVING_COUNT;
    char path_text[PATH_RULE_MAX + 2], pattern_text[PATH_RULE_MAX + 1];
    path = read_as(path, decoding, reading % RESOLVING_COUNT, path_text);
    path_text[path.len] = '/';
    struct str other = {path.ptr, str_ends(path, STR("/")) ? path.len - 1 : path.len + 1};
    for (size_t i = 0; i < patterns->count; i++) {
        struct str pattern = str_of(patterns->items[i]);
        if (!is_plain(pattern)) pattern = read_as(pattern, decoding, KEEP_DOTS, pattern_text);
        if (glob(pattern, path, is_loose) || (is_loose && glob(pattern, other, true))) return true;
    }
    return false;
}

bool paths_cover(const struct strings *patterns, struct str path) {
    for (unsigned reading = is_plain(path) ? READING_COUNT : 0; reading < READING_COUNT; reading++)
        if (!reading_fits(patterns, path, reading, false)) return false;
    return path.len <= PATH_RULE_MAX && reading_fits(patterns, path, 0, false);
}

bool paths_touch(const struct strings *patterns, struct str path) {
    for (unsigned reading = is_plain(path) ? READING_COUNT - 1 : 0; reading < READING_COUNT;
         reading++)
        if (reading_fits(patterns, path, reading, true)) return true;
    return path.len > PATH_RULE_MAX;
}
