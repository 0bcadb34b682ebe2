#include "proto/json_view.h"

#include <stdlib.h>

#include "base/table.h"

#define KEY_MAX 256
#define FEW_KEYS 16

static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

static struct str skip_space(struct str text) {
    size_t len = 0;
    while (len < text.len && is_space(text.ptr[len])) len++;
    return str_skip(text, len);
}

static bool take_char(struct str *rest, char c) {
    *rest = skip_space(*rest);
    if (!json_view_is(*rest, c)) return false;
    *rest = str_skip(*rest, 1);
    return true;
}

size_t json_view_string_length(struct str text) {
    for (size_t at = 1; at < text.len; at++) {
        const char *quote = memchr(text.ptr + at, '"', text.len - at);
        if (!quote) break;
        size_t backslashes = 0;
        at = (size_t)(quote - text.ptr);
        while (text.ptr[at - 1 - backslashes] == '\\') backslashes++;
        if (backslashes % 2 == 0) return at + 1;
    }
    return text.len;
}

static size_t value_length(struct str text) {
    size_t at = 0, depth = 0;
    while (at < text.len) {
        char c = text.ptr[at];
        bool closes = c == '}' || c == ']';
        if (!depth && (closes || c == ',' || is_space(c))) break;
        at += c == '"' ? json_view_string_length(str_skip(text, at)) : 1;
        depth += c == '{' || c == '[';
        depth -= closes;
        if (!depth && (closes || c == '"')) break;
    }
    return at;
}

static bool take_value(struct str *rest, struct str *value) {
    *rest = skip_space(*rest);
    *value = str_first(*rest, value_length(*rest));
    *rest = str_skip(*rest, value->len);
    return value->len;
}

bool json_view_take_item(struct str *rest, struct str *item) {
    return (take_char(rest, '[') || take_char(rest, ',')) && take_value(rest, item);
}

bool json_view_take_member(struct str *rest, struct str *key, struct str *value) {
    return (take_char(rest, '{') || take_char(rest, ',')) && take_value(rest, key) &&
           json_view_is(*key, '"') && take_char(rest, ':') && take_value(rest, value);
}

static bool take_code_unit(struct str *rest, uint64_t *unit) {
    if (rest->len < 6 || !str_starts(*rest, STR("\\u")) ||
        !str_to_number((struct str){rest->ptr + 2, 4}, 16, UINT16_MAX, unit))
        return false;
    *rest = str_skip(*rest, 6);
    return true;
}

static size_t write_utf8(uint64_t point, char out[4]) {
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t len = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = len; --i > 0; point >>= 6) out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(leads[len] | point);
    return len;
}

/* Takes one escape, or all up to the next, off the inside of a string that is not empty. */
static struct str take_piece(struct str *rest, char room[4]) {
    static const char written[] = "bfnrt", meant[] = "\b\f\n\r\t";
    const char *escape = memchr(rest->ptr, '\\', rest->len);
    uint64_t point, low;
    if (escape != rest->ptr || rest->len < 2) {
        struct str piece =
            escape > rest->ptr ? str_first(*rest, (size_t)(escape - rest->ptr)) : *rest;
        *rest = str_skip(*rest, piece.len);
        return piece;
    }
    if (!take_code_unit(rest, &point)) {
        const char *letter = escape[1] ? strchr(written, escape[1]) : NULL;
        *rest = str_skip(*rest, 2);
        return (struct str){letter ? meant + (letter - written) : escape + 1, 1};
    }
    struct str after = *rest;
    if (point >> 10 == 0x36 && take_code_unit(&after, &low) && low >> 10 == 0x37) {
        point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
        *rest = after;
    }
    return (struct str){room, write_utf8(point, room)};
}

static struct str inside(struct str string) {
    return string.len < 2 ? STR("") : (struct str){string.ptr + 1, string.len - 2};
}

bool json_view_copy_string(struct str value, char *out, size_t size, size_t *len) {
    char room[4];
    bool fits = json_view_is(value, '"');
    out[ *len = 0] = '\0';
    for (struct str rest = inside(value); fits && rest.len;) {
        struct str piece = take_piece(&rest, room);
        fits = str_copy(out + *len, size - *len, piece);
        *len = fits ? *len + piece.len : size - 1;
    }
    return fits;
}

void json_view_add_text(struct buf *out, struct str value) {
    char room[64];
    if (json_view_is(value, '"')) {
        for (struct str rest = inside(value); rest.len;) buf_add(out, take_piece(&rest, room));
    } else if (value.len && (char_is_digit(value.ptr[0]) || value.ptr[0] == '-') &&
               str_until(value, ".eE").len < value.len) {
        AUTO(buf_free) struct buf number = buf_with_limit(value.len + 1);
        buf_add(&number, value);
        out->failed |= number.failed;
        buf_printf(out, "%.15g", strtod(buf_text(&number), NULL));
    } else {
        buf_add(out, value);
    }
}

/* Go folds the long s and the Kelvin sign to ASCII, and readers in C stop at a NUL. */
static bool may_be_taken_for(struct str key, struct str name) {
    for (size_t i = 0; i < name.len; i++) {
        char c = char_lower(name.ptr[i]);
        if (key.len && char_lower(key.ptr[0]) == c) key = str_skip(key, 1);
        else if (!(c == 's' && str_take_prefix(&key, STR("\xc5\xbf"))) &&
                 !(c == 'k' && str_take_prefix(&key, STR("\xe2\x84\xaa"))))
            return false;
    }
    return !key.len || !key.ptr[0];
}

bool json_view_pick(struct str object, const struct str *names, struct str *values, size_t count) {
    bool is_plain = true;
    char room[KEY_MAX];
    for (size_t i = 0; i < count; i++) values[i] = STR("");
    for (struct str key, value; json_view_take_member(&object, &key, &value);) {
        struct str name = inside(key);
        if (str_has(name, '\\')) {
            json_view_copy_string(key, room, sizeof room, &name.len);
            name.ptr = room;
        }
        for (size_t i = 0; i < count; i++) {
            if (!may_be_taken_for(name, names[i])) continue;
            is_plain &= !values[i].len && str_eq(name, names[i]);
            values[i] = value;
        }
    }
    return is_plain;
}

struct str json_view_get(struct str object, struct str name, bool *is_plain) {
    struct str value;
    *is_plain &= json_view_pick(object, &name, &value, 1);
    return value;
}

struct checker {
    struct str rest;
    bool repeats;
    uint64_t *keys; /* The hashes of those in the objects that are open. */
    size_t key_count, key_room;
};

static bool check_string(struct str *rest) {
    uint64_t unit;
    for (size_t at = 1; at < rest->len; at++) {
        unsigned char c = (unsigned char)rest->ptr[at];
        if (c < ' ') return false;
        if (c == '"') {
            *rest = str_skip(*rest, at + 1);
            return true;
        }
        if (c != '\\') continue;
        struct str escape = str_skip(*rest, at++);
        if (escape.len < 2 ||
            !(char_in(escape.ptr[1], "\"\\/bfnrt") || take_code_unit(&escape, &unit)))
            return false;
    }
    return false;
}

static bool take_digits(struct str *rest) {
    size_t len = 0;
    while (len < rest->len && char_is_digit(rest->ptr[len])) len++;
    *rest = str_skip(*rest, len);
    return len;
}

static bool take_one_of(struct str *rest, const char *set) {
    bool has = rest->len && char_in(rest->ptr[0], set);
    *rest = str_skip(*rest, has);
    return has;
}

static bool check_number(struct str *rest) {
    take_one_of(rest, "-");
    if (!take_one_of(rest, "0") && !take_digits(rest)) return false;
    if (take_one_of(rest, ".") && !take_digits(rest)) return false;
    if (!take_one_of(rest, "eE")) return true;
    take_one_of(rest, "+-");
    return take_digits(rest);
}

static bool check_key(struct checker *checker) {
    struct str key = checker->rest = skip_space(checker->rest);
    if (!json_view_is(key, '"') || !check_string(&checker->rest)) return false;
    key.len -= checker->rest.len;
    if (checker->key_count == checker->key_room) {
        checker->key_room = MAX(2 * checker->key_room, 64);
        uint64_t *keys = reallocarray(checker->keys, checker->key_room, sizeof *keys);
        if (!keys) return false;
        checker->keys = keys;
    }
    struct buf text = buf_with_limit(key.len);
    bool has_escape = str_has(key, '\\');
    if (has_escape) json_view_add_text(&text, key);
    checker->keys[checker->key_count++] = table_hash(has_escape ? buf_view(&text) : inside(key));
    bool has_failed = text.failed;
    if (has_escape) buf_free(&text);
    return !has_failed && take_char(&checker->rest, ':');
}

static int compare_hashes(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static bool has_repeat(uint64_t *hashes, size_t count) {
    if (count > FEW_KEYS) qsort(hashes, count, sizeof *hashes, compare_hashes);
    for (size_t i = 1; i < count; i++)
        for (size_t j = count > FEW_KEYS ? i - 1 : 0; j < i; j++)
            if (hashes[i] == hashes[j]) return true;
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most JSON_VIEW_DEPTH_MAX deep. */
static bool check_value(struct checker *checker, unsigned depth) {
    struct str *rest = &checker->rest;
    bool is_object = take_char(rest, '{');
    if (!is_object && !take_char(rest, '['))
        return json_view_is(*rest, '"')
                   ? check_string(rest)
                   : str_take_prefix(rest, STR("true")) || str_take_prefix(rest, STR("false")) ||
                         str_take_prefix(rest, STR("null")) || check_number(rest);
    char closer = is_object ? '}' : ']';
    size_t first_key = checker->key_count;
    if (depth == JSON_VIEW_DEPTH_MAX) return false;
    if (take_char(rest, closer)) return true;
    do {
        if ((is_object && !check_key(checker)) || !check_value(checker, depth + 1)) return false;
    } while (take_char(rest, ','));
    if (is_object)
        checker->repeats |= has_repeat(checker->keys + first_key, checker->key_count - first_key);
    checker->key_count = first_key;
    return take_char(rest, closer);
}

enum json_form json_view_check(struct str text) {
    struct checker checker = {text};
    bool is_valid = check_value(&checker, 0) && !skip_space(checker.rest).len;
    free(checker.keys);
    if (!is_valid) return JSON_FORM_INVALID;
    return checker.repeats ? JSON_FORM_REPEATS_KEY : JSON_FORM_SOUND;
}
