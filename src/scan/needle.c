#include "scan/needle.h"

#include <stdlib.h>

#include "scan/simd.h"
#include "scan/unescape.h"

#define EARLY_MAX 8
#define ESCAPED_A_BYTE 16 /* No client escapes so deeply that a byte takes more. */
#define STEP KIB
#define FEW_PLACES 32 /* memmem takes longer to prepare than these take to try. */

#define SAMPLED_TEXT_MIN (4 * KIB)
#define SAMPLED_NEEDLE_MIN 12
#define SAMPLE_SIZE sizeof(uint32_t)
#define SAMPLE_STRIDE_MAX 64
#define SAMPLE_HASH_BITS 15

size_t needles_make(struct str secret, struct buf *text, struct str needles[NEEDLES_A_SECRET]) {
    char plain[STEP + UNESCAPE_HELD_MAX];
    size_t count = 0;
    for (bool is_form = false; !count || (count == 1 && str_has(buf_view(text), ' '));
         is_form = true) {
        struct unescaper state = {0};
        for (struct str rest = secret; rest.len; rest = str_skip(rest, STEP)) {
            size_t len = unescape(&state, str_first(rest, STEP), plain);
            for (size_t i = 0; is_form && i < len; i++)
                if (plain[i] == ' ') plain[i] = '+';
            buf_add(text, (struct str){plain, len});
        }
        count++;
    }
    explicit_bzero(plain, MIN(secret.len + UNESCAPE_HELD_MAX, sizeof plain));
    if (text->failed || !text->len) return 0;
    for (size_t i = 0; i < count; i++)
        needles[i] = (struct str){text->data + i * text->len / count, text->len / count};
    return count;
}

size_t needle_find(struct str text, struct str needle) {
    if (text.len < needle.len) return SIZE_MAX;
    size_t from = simd_skip_to_word(needle, text, 0), last = text.len - needle.len;
    if (from + FEW_PLACES <= last) {
        size_t at = str_find(str_skip(text, from), needle);
        return at == SIZE_MAX ? at : from + at;
    }
    const char *at = text.ptr + from, *end = text.ptr + last + 1;
    for (; at < end && (at = memchr(at, needle.ptr[0], (size_t)(end - at))); at++)
        if (memcmp(at, needle.ptr, needle.len) == 0) return (size_t)(at - text.ptr);
    return SIZE_MAX;
}

static size_t shortest_len(const struct str *needles, size_t count) {
    size_t shortest = SIZE_MAX;
    for (size_t i = 0; i < count; i++) shortest = MIN(shortest, needles[i].len);
    return shortest;
}

static size_t ascii_len(struct str text) {
    size_t len = 0;
    while (len < text.len && !(text.ptr[len] & 0x80)) len++;
    return len;
}

/* Where the run of ASCII starts that reaches that place. */
static size_t ascii_start(struct str text, size_t at) {
    while (at && !(text.ptr[at - 1] & 0x80)) at--;
    return at;
}

/* How much of a long text's start holds no part of an echo. Needles in ASCII stay so when escaped,
 * and get no shorter, but binary data seldom has so long a run of it. No escape spans a run's
 * start. */
static size_t binary_len(const struct str *needles, size_t count, struct str text) {
    if (text.len < SAMPLED_TEXT_MIN) return 0;
    size_t shortest = shortest_len(needles, count);
    if (!count || shortest < SAMPLED_NEEDLE_MIN) return 0;
    for (size_t i = 0; i < count; i++)
        if (ascii_len(needles[i]) < needles[i].len) return 0;
    uint64_t word;
    for (size_t at = 0; at + sizeof word <= text.len; at += shortest - sizeof word + 1) {
        memcpy(&word, text.ptr + at, sizeof word);
        if (word & 0x8080808080808080) continue;
        size_t start = ascii_start(text, at);
        if (ascii_len(str_first(str_skip(text, start), shortest)) == shortest) return start;
    }
    return ascii_start(text, text.len);
}

static uint32_t sample_at(struct str text, size_t at) {
    uint32_t sample;
    memcpy(&sample, text.ptr + at, sizeof sample);
    return sample;
}

/* A Bloom filter with two bits for each sample. */
struct samples {
    uint64_t words[(1 << SAMPLE_HASH_BITS) / 64];
};

static inline uint32_t hash_sample(uint32_t sample, bool is_second) {
    return sample * (is_second ? 0x85ebca6bU : 0x9e3779b1U) >> (32 - SAMPLE_HASH_BITS);
}

static void add_bit(struct samples *samples, uint32_t hash) {
    samples->words[hash / 64] |= 1ULL << hash % 64;
}

static inline bool has_bit(const struct samples *samples, uint32_t hash) {
    return samples->words[hash / 64] >> hash % 64 & 1;
}

/* Whether one of the needles starts at that place, or less than a stride before it. */
static bool starts_near(const struct str *needles, size_t count, struct str text, size_t at,
                        size_t stride) {
    uint32_t sample = sample_at(text, at);
    for (size_t i = 0; i < count; i++)
        for (size_t offset = 0; offset < MIN(stride, at + 1); offset++)
            if (sample_at(needles[i], offset) == sample &&
                str_starts(str_skip(text, at - offset), needles[i]))
                return true;
    return false;
}

/* A long text is searched for all needles at once, by samples so close that one falls wholly inside
 * any needle that it holds. False: it holds none. */
static bool may_hold(const struct str *needles, size_t count, struct str text) {
    if (text.len < SAMPLED_TEXT_MIN) return true;
    size_t shortest = shortest_len(needles, count);
    if (shortest < SAMPLED_NEEDLE_MIN) return true;
    size_t stride = MIN(shortest - SAMPLE_SIZE + 1, SAMPLE_STRIDE_MAX);
    struct samples known = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t offset = 0; offset < stride; offset++) {
            add_bit(&known, hash_sample(sample_at(needles[i], offset), false));
            add_bit(&known, hash_sample(sample_at(needles[i], offset), true));
        }
    }
    bool holds = false;
    for (size_t at = 0; !holds && at + SAMPLE_SIZE <= text.len; at += stride)
        holds = has_bit(&known, hash_sample(sample_at(text, at), false)) &&
                has_bit(&known, hash_sample(sample_at(text, at), true)) &&
                starts_near(needles, count, text, at, stride);
    explicit_bzero(&known, sizeof known);
    return holds;
}

size_t needle_overlap(struct str text, struct str needle) {
    const char *end = text.ptr + text.len, *at = end - MIN(text.len, needle.len - 1);
    for (; (at = memchr(at, needle.ptr[0], (size_t)(end - at))); at++)
        if (memcmp(at, needle.ptr, (size_t)(end - at)) == 0) return (size_t)(end - at);
    return 0;
}

/* Goes through a text as the unescaper does, to tell where a byte of its output came from. */
struct cursor {
    struct str text;
    bool is_escaped;
    struct unescaper state;
    size_t at, written;
};

/* How much of the text stands for so many bytes. It only goes forward. */
static size_t seek(struct cursor *cursor, size_t wanted) {
    if (!cursor->is_escaped) return wanted;
    char ignored[STEP + UNESCAPE_HELD_MAX];
    size_t most = 0;
    while (cursor->written < wanted && cursor->at < cursor->text.len) {
        size_t missing = wanted - cursor->written; /* A long step must not reach it. */
        size_t len =
            missing > UNESCAPE_HELD_MAX + 1 ? MIN(missing - UNESCAPE_HELD_MAX - 1, STEP) : 1;
        struct str piece = str_first(str_skip(cursor->text, cursor->at), len);
        cursor->written += unescape(&cursor->state, piece, ignored);
        cursor->at += piece.len;
        most = MAX(most, piece.len + UNESCAPE_HELD_MAX);
    }
    explicit_bzero(ignored, most);
    /* What only began like an escape comes out together with the byte after it. */
    return cursor->at - (MAX(cursor->written, wanted) - wanted);
}

/* Masks in the cursor's text what is found in `plain`, which is that or its unescaped form. */
static bool mask_each(struct cursor cursor, char *text, struct str plain, struct str needle) {
    size_t from = 0;
    for (size_t at; (at = needle_find(str_skip(plain, from), needle)) != SIZE_MAX;) {
        size_t start = seek(&cursor, from + at);
        from += at + needle.len;
        memset(text + start, '*', seek(&cursor, from) - start);
    }
    return from;
}

static void find_tail(struct cursor cursor, struct str plain, const struct str *needles,
                      size_t count, struct echoes *echoes) {
    if (echoes->is_whole) return;
    size_t tail = 0, held = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        size_t len = needle_overlap(plain, needles[i]);
        tail = MAX(tail, len);
        longest = MAX(longest, needles[i].len);
        if (!echoes->is_stream || len > MIN(EARLY_MAX, needles[i].len / 4)) held = MAX(held, len);
    }
    size_t most = ESCAPED_A_BYTE * longest;
    size_t tail_start = seek(&cursor, plain.len - tail),
           held_start = seek(&cursor, plain.len - held);
    echoes->tail = MAX(echoes->tail, MIN(cursor.text.len - tail_start, most));
    if (held || !echoes->is_stream)
        echoes->held = MAX(echoes->held, MIN(cursor.text.len - held_start, most));
}

static struct str unescape_all(struct str text, char *out) {
    struct unescaper state = {0};
    return (struct str){out, unescape(&state, text, out)};
}

bool needles_mask(const struct str *needles, size_t count, char *text, size_t len,
                  struct echoes *echoes) {
    if (echoes->is_whole && len < shortest_len(needles, count)) return true;
    size_t skipped = binary_len(needles, count, (struct str){text, len});
    text += skipped;
    len -= skipped;
    /* As it stands too, since a "%" or "\" before an echo can swallow its first bytes. */
    struct cursor cursor = {{text, len}};
    size_t sought = may_hold(needles, count, cursor.text) ? count : 0;
    for (size_t i = 0; i < sought; i++)
        echoes->was_found |= mask_each(cursor, text, cursor.text, needles[i]);
    find_tail(cursor, cursor.text, needles, count, echoes);
    cursor.is_escaped = str_has(cursor.text, '%') || str_has(cursor.text, '\\');
    if (!cursor.is_escaped) return true;
    char *copy = malloc(len + UNESCAPE_HELD_MAX);
    if (!copy) return false;
    struct str plain = unescape_all(cursor.text, copy);
    sought = may_hold(needles, count, plain) ? count : 0;
    for (size_t i = 0; i < sought; i++) {
        if (!mask_each(cursor, text, plain, needles[i])) continue;
        echoes->was_found = true;
        plain = unescape_all(cursor.text, copy);
    }
    find_tail(cursor, plain, needles, count, echoes);
    explicit_bzero(copy, len);
    free(copy);
    return true;
}
