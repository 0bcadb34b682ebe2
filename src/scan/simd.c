#include "scan/simd.h"

void simd_add_start(struct simd_starts *starts, unsigned bucket, struct str word) {
    for (size_t place = 0; place < SIMD_START_BYTES; place++) {
        uint8_t(*halves)[16] = starts->buckets[bucket / 8][place];
        unsigned byte = place < word.len ? (unsigned char)word.ptr[place] : 0;
        for (unsigned half = 0; half < 16; half++) {
            if (place >= word.len || half == (byte & 15)) halves[0][half] |= 1U << bucket % 8;
            if (place >= word.len || half == byte >> 4) halves[1][half] |= 1U << bucket % 8;
        }
    }
}

/* The C library has asked the processor already. Asking again is slow in a virtual machine. */
#if defined __x86_64__ && __has_include(<sys/platform/x86.h>)

#include <immintrin.h>
#include <stdatomic.h>
#include <sys/platform/x86.h>

#define AVX2 __attribute__((target("avx2")))
#define WIDTH sizeof(__m256i)

static _Atomic enum { UNKNOWN, OFF, ON } mode;

void simd_allow(bool is_allowed) { mode = is_allowed && CPU_FEATURE_ACTIVE(AVX2) ? ON : OFF; }

static inline bool is_on(void) {
    if (atomic_load_explicit(&mode, memory_order_relaxed) == UNKNOWN) simd_allow(true);
    return atomic_load_explicit(&mode, memory_order_relaxed) == ON;
}

AVX2 static inline __m256i load(const char *at) { return _mm256_loadu_si256((const void *)at); }
AVX2 static inline __m256i all(char c) { return _mm256_set1_epi8(c); }
AVX2 static inline __m256i equal(__m256i bytes, char c) { return _mm256_cmpeq_epi8(bytes, all(c)); }
AVX2 static inline uint32_t bits(__m256i bytes) { return (uint32_t)_mm256_movemask_epi8(bytes); }
AVX2 static inline __m256i low_halves(__m256i bytes) { return bytes & all(15); }
AVX2 static inline __m256i high_halves(__m256i bytes) {
    return _mm256_srli_epi16(bytes, 4) & all(15);
}
AVX2 static inline __m256i both_lanes(const uint8_t table[16]) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
}
AVX2 static inline __m256i look_up(const uint8_t table[16], __m256i halves) {
    return _mm256_shuffle_epi8(both_lanes(table), halves);
}
static inline size_t first_bit(uint64_t mask) { return (size_t)__builtin_ctzll(mask); }

AVX2 static size_t skip_to_start(const struct simd_starts *starts, struct str text, size_t at) {
    for (; at + WIDTH + SIMD_START_BYTES <= text.len; at += WIDTH) {
        __m256i any = all(0);
#pragma GCC unroll 4
        for (size_t group = 0; group < COUNT(starts->buckets); group++) {
            __m256i fits = all(-1);
            /* Else the compiler copies every table to the stack at each call. */
            __asm__ volatile("" : "+r"(starts));
#pragma GCC unroll 4
            for (size_t place = 0; place < SIMD_START_BYTES; place++) {
                __m256i bytes = load(text.ptr + at + place);
                fits &= look_up(starts->buckets[group][place][0], low_halves(bytes)) &
                        look_up(starts->buckets[group][place][1], high_halves(bytes));
            }
            any |= fits;
        }
        uint32_t found = ~bits(equal(any, 0));
        if (found) return at + first_bit(found);
    }
    return at;
}

AVX2 static size_t skip_to_word(struct str word, struct str text, size_t at) {
    size_t middle = word.len / 2, last = word.len - 1;
    for (; at + last + WIDTH <= text.len; at += WIDTH) {
        const char *here = text.ptr + at;
        uint32_t found =
            bits(equal(load(here), word.ptr[0]) & equal(load(here + middle), word.ptr[middle]) &
                 equal(load(here + last), word.ptr[last]));
        for (; found; found &= found - 1)
            if (memcmp(here + first_bit(found), word.ptr, word.len) == 0)
                return at + first_bit(found);
    }
    return at;
}

/* A byte is a digit if its halves share a bit. The bits are those of the rows 2x (+ - /), 3x (0-9),
 * 4x and 6x (from A or a), 5x (to Z, and _) and 7x (to z). */
AVX2 static inline uint32_t digit_bits(const char *at) {
    static const uint8_t rows[16] = {0, 0, 1, 2, 4, 8, 4, 16};
    static const uint8_t columns[16] = {26, 30, 30, 30, 30, 30, 30, 30, 30, 30, 28, 5, 4, 5, 4, 13};
    __m256i bytes = load(at);
    return ~bits(equal(look_up(rows, high_halves(bytes)) & look_up(columns, low_halves(bytes)), 0));
}

AVX2 static size_t skip_digits(struct str text, size_t at) {
    for (; at + WIDTH <= text.len; at += WIDTH) {
        uint32_t others = ~digit_bits(text.ptr + at);
        if (others) return at + first_bit(others);
    }
    return at;
}

/* From 32 digits to 24 bytes. */
AVX2 static inline void decode_block(const char *digits, char *out) {
    /* What each row of ASCII must have taken off. In row 2x that is right for "+" alone. */
    static const uint8_t offsets[16] = {0,   0,   256 + '+' - 62, 256 + '0' - 52,
                                        'A', 'A', 'a' - 26,       'a' - 26};
    static const uint8_t order[16] = {2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12};
    __m256i bytes = load(digits);
    __m256i values = _mm256_sub_epi8(bytes, look_up(offsets, high_halves(bytes)));
    values = _mm256_blendv_epi8(values, all(62), equal(bytes, '-'));
    values = _mm256_blendv_epi8(values, all(63), equal(bytes, '/') | equal(bytes, '_')) & all(63);
    __m256i pairs = _mm256_maddubs_epi16(values, _mm256_set1_epi16(0x0140));
    __m256i groups = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x00011000));
    __m256i packed = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(groups, both_lanes(order)),
                                                 _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
    _mm_storeu_si128((void *)out, _mm256_castsi256_si128(packed));
    _mm_storel_epi64((void *)(out + 16), _mm256_extracti128_si256(packed, 1));
}

AVX2 static size_t decode_digits(struct str digits, char *out) {
    size_t at = 0;
    for (; at + WIDTH <= digits.len; at += WIDTH) decode_block(digits.ptr + at, out + at / 4 * 3);
    return at / 4;
}

AVX2 static inline uint64_t wide_digit_bits(const char *at) {
    return digit_bits(at) | (uint64_t)digit_bits(at + WIDTH) << WIDTH;
}

/* Each bit that starts 16 set bits in a row. */
static inline uint64_t run_bits(uint64_t digits) {
    digits &= digits >> 1;
    digits &= digits >> 2;
    digits &= digits >> 4;
    return digits & digits >> 8;
}

/* It goes by blocks of 64 bytes, and looks into the next for the runs that reach it. */
AVX2 static size_t decode_short_runs(struct str text, size_t at, char **out) {
    if (at + 4 * WIDTH > text.len) return at;
    char *to = *out;
    size_t done = at;
    uint64_t next = wide_digit_bits(text.ptr + at), last_bit = 0;
    for (; at + 4 * WIDTH <= text.len; at += 2 * WIDTH) {
        uint64_t here = next;
        next = wide_digit_bits(text.ptr + at + 2 * WIDTH);
        uint64_t runs = run_bits(here) | run_bits(here >> WIDTH | next << WIDTH) << WIDTH;
        uint64_t starts = runs & ~(here << 1 | last_bit);
        last_bit = here >> 63;
        for (; starts; starts &= starts - 1) {
            size_t start = at + first_bit(starts);
            uint32_t others = ~digit_bits(text.ptr + start);
            *out = to;
            if (!others) return start;
            decode_block(text.ptr + start, to);
            to += first_bit(others) * 6 / 8;
            *to++ = '"';
            done = start + first_bit(others) + 1;
        }
    }
    *out = to;
    return MAX(at, done);
}

/* Each "%" or backslash before a byte that can continue an escape: one of "%/ in row 2x, a digit in
 * 3x, a hexadecimal letter in 4x or 6x, the backslash in 5x, n in 6x, or one of rtux in 7x. */
AVX2 static inline uint64_t opener_bits(const char *at) {
    static const uint8_t rows[16] = {0, 0, 1, 2, 4, 8, 16, 32};
    static const uint8_t columns[16] = {2, 22, 55, 22, 54, 55, 22, 2, 34, 2, 0, 0, 8, 0, 16, 1};
    __m256i bytes = load(at), next = load(at + 1);
    __m256i ends = equal(look_up(rows, high_halves(next)) & look_up(columns, low_halves(next)), 0);
    return bits(_mm256_andnot_si256(ends, equal(bytes, '\\') | equal(bytes, '%')));
}

AVX2 static inline void copy_wide(char *to, const char *from) {
    _mm256_storeu_si256((void *)to, load(from));
    _mm256_storeu_si256((void *)(to + WIDTH), load(from + WIDTH));
}

/* After each escape, the rest of the block is copied again to its new place. */
AVX2 static size_t unescape_pairs(struct str text, const char pairs[2][256], char **out) {
    size_t at = 0;
    char *to = *out;
    while (at + 4 * WIDTH + 1 < text.len) {
        size_t block = at;
        uint64_t opens = opener_bits(text.ptr + at) | opener_bits(text.ptr + at + WIDTH) << WIDTH;
        copy_wide(to, text.ptr + at);
        for (; opens; opens &= opens - 1) {
            size_t opener = block + first_bit(opens);
            char meant = pairs[text.ptr[opener] == '\\'][(unsigned char)text.ptr[opener + 1]];
            if (!meant) continue;
            to += opener - at;
            if (meant == SIMD_LONG_ESCAPE) {
                *out = to;
                return opener;
            }
            *to++ = meant;
            at = opener + 2;
            copy_wide(to, text.ptr + at);
        }
        size_t end = MAX(block + 2 * WIDTH, at);
        to += end - at;
        at = end;
    }
    *out = to;
    return at;
}

#define IF_ON(vector, otherwise) (is_on() ? (vector) : (otherwise))

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define IF_ON(vector, otherwise) (otherwise)

void simd_allow(bool is_allowed) {}

#endif

bool simd_is_on(void) { return IF_ON(true, false); }

size_t simd_skip_to_start(const struct simd_starts *starts, struct str text, size_t at) {
    return IF_ON(skip_to_start(starts, text, at), at);
}

size_t simd_skip_to_word(struct str word, struct str text, size_t at) {
    return IF_ON(skip_to_word(word, text, at), at);
}

size_t simd_decode_short_runs(struct str text, size_t at, char **out) {
    return IF_ON(decode_short_runs(text, at, out), at);
}

size_t simd_skip_digits(struct str text, size_t at) { return IF_ON(skip_digits(text, at), at); }

size_t simd_decode_digits(struct str digits, char *out) {
    return IF_ON(decode_digits(digits, out), 0);
}

size_t simd_unescape(struct str text, const char pairs[2][256], char **out) {
    return IF_ON(unescape_pairs(text, pairs, out), 0);
}
