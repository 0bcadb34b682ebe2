#include "secret/mask.h"

#include <stdlib.h>

#include "base/encoding.h"

#define START_LEN 4
#define FILTER_WORDS_MAX 1024

/* Each secret's first value, and the newest of those that have changed. */
struct known {
    const struct secrets *secrets;
    struct secret_version **renewed;
    size_t renewed_count;
    /* A bit for how each starts. `serve` holds every client's token, and few places in a text need
     * comparing with them all. */
    uint64_t *filter;
    size_t filter_words;
};

/* Each has a value, and perhaps a session token. */
static size_t known_count(const struct known *known) {
    return 2 * (known->renewed_count + known->secrets->count);
}

static struct str known_value(const struct known *known, size_t index) {
    size_t i = index / 2;
    if (i < known->renewed_count)
        return index % 2 ? known->renewed[i]->session_token : known->renewed[i]->value;
    const struct secret *secret = known->secrets->items[i - known->renewed_count];
    return index % 2 ? secret_session_token(secret) : secret->value;
}

/* It is the same in any letter case. */
static size_t filter_bit(const struct known *known, const char start[START_LEN]) {
    uint32_t bytes;
    memcpy(&bytes, start, sizeof bytes);
    uint32_t hash = (bytes | 0x20202020) * 0x9e3779b1;
    return (size_t)((uint64_t)hash * 64 * known->filter_words >> 32);
}

static bool filter_has(const struct known *known, const char start[START_LEN]) {
    size_t bit = filter_bit(known, start);
    return known->filter[bit / 64] >> bit % 64 & 1;
}

static void fill_filter(struct known *known, uint64_t room[FILTER_WORDS_MAX]) {
    size_t count = known_count(known);
    known->filter_words = MIN(count, FILTER_WORDS_MAX);
    known->filter = memset(room, 0, known->filter_words * sizeof *room);
    for (size_t i = 0; i < count; i++) {
        struct str secret = known_value(known, i);
        if (secret.len < SECRET_DISTINCT_MIN) continue;
        size_t bit = filter_bit(known, secret.ptr);
        room[bit / 64] |= (uint64_t)1 << bit % 64;
    }
}

static bool may_start_secret(const struct known *known, struct str text) {
    _Static_assert(SECRET_DISTINCT_MIN >= 3 * START_LEN, "so long a text decodes to a start");
    if (text.len < SECRET_DISTINCT_MIN || !known->filter_words) return false;
    if (filter_has(known, text.ptr)) return true;
    if (text.ptr[0] != '%' && text.ptr[1] != '%' && text.ptr[2] != '%' && text.ptr[3] != '%')
        return false;
    char decoded[START_LEN];
    for (size_t i = 0; i < START_LEN; i++) decoded[i] = percent_take(&text);
    return filter_has(known, decoded);
}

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

/* How much of the text's start is a secret, or 0. */
static size_t longest_secret(const struct known *known, struct str text) {
    size_t longest = 0;
    for (size_t i = 0; i < known_count(known); i++) {
        struct str rest = text, secret = known_value(known, i);
        if (secret.len > text.len || secret.len < SECRET_DISTINCT_MIN) continue;
        if (text.ptr[0] != '%' && char_lower(text.ptr[0]) != char_lower(secret.ptr[0])) continue;
        if (take_secret(&rest, secret)) longest = MAX(longest, text.len - rest.len);
    }
    return longest;
}

static void known_free(struct known *known) {
    for (size_t i = 0; i < known->renewed_count; i++) secret_version_drop(known->renewed[i]);
    free(known->renewed);
}

/* False: no memory. */
static bool hold_renewed(struct known *known) {
    const struct secrets *secrets = known->secrets;
    for (size_t i = 0; i < secrets->count; i++) {
        struct secret_version *newest = secret_hold_if_changed(secrets->items[i]);
        if (!newest) continue;
        if (!known->renewed &&
            !(known->renewed = calloc(secrets->count, sizeof(struct secret_version *)))) {
            secret_version_drop(newest);
            return false;
        }
        known->renewed[known->renewed_count++] = newest;
    }
    return true;
}

static struct str mask(const struct secrets *secrets, struct str text, bool keeps_bytes, char *out,
                       size_t size) {
    struct known known = {secrets};
    if (text.len >= SECRET_DISTINCT_MIN && !hold_renewed(&known)) text = STR(MASK);
    uint64_t filter[FILTER_WORDS_MAX];
    if (text.len >= SECRET_DISTINCT_MIN) fill_filter(&known, filter);
    size_t len = 0;
    for (size_t at = 0; at < text.len && len < size;) {
        unsigned char byte = (unsigned char)text.ptr[at];
        struct str rest = {text.ptr + at, text.len - at};
        size_t secret_len = may_start_secret(&known, rest) ? longest_secret(&known, rest) : 0;
        at += MAX(secret_len, 1);
        if (!secret_len && (keeps_bytes || (byte >= ' ' && byte < 0x7f))) {
            out[len++] = (char)byte;
            continue;
        }
        char escape[] = {'%', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
        struct str piece = secret_len ? STR(MASK) : (struct str){escape, sizeof escape};
        for (size_t i = 0; i < piece.len && len < size; i++) out[len++] = piece.ptr[i];
    }
    known_free(&known);
    return (struct str){out, len};
}

struct str mask_text(const struct secrets *secrets, struct str text, char *out, size_t size) {
    return mask(secrets, text, false, out, size);
}

struct str mask_bytes(const struct secrets *secrets, struct str text, char *out, size_t size) {
    return mask(secrets, text, true, out, size);
}
