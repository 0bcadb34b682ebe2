#include "base/crc32.h"

#include <zlib.h>

static uint32_t by_table(uint32_t start, struct str bytes) {
    return bytes.len ? (uint32_t)crc32_z(start, (const Bytef *)bytes.ptr, bytes.len) : start;
}

#if defined __x86_64__ && __has_include(<sys/platform/x86.h>)

#include <immintrin.h>
#include <sys/platform/x86.h>

#define BLOCK sizeof(__m128i)

/* Folds whole blocks into one that has the same CRC, by carry-less multiplication. */
__attribute__((target("pclmul"))) static uint32_t by_folding(uint32_t start, struct str blocks) {
    /* x^96 and x^160 modulo the polynomial, with their bits in reverse and moved up by one. */
    const __m128i factors = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0);
    __m128i sum = _mm_loadu_si128((const void *)blocks.ptr) ^ _mm_cvtsi32_si128((int)~start);
    for (size_t at = BLOCK; at < blocks.len; at += BLOCK)
        sum = _mm_clmulepi64_si128(sum, factors, 0x00) ^ _mm_clmulepi64_si128(sum, factors, 0x11) ^
              _mm_loadu_si128((const void *)(blocks.ptr + at));
    return by_table(UINT32_MAX, (struct str){(const char *)&sum, BLOCK});
}

uint32_t crc32_of(uint32_t start, struct str bytes) {
    if (bytes.len < BLOCK || !CPU_FEATURE_ACTIVE(PCLMULQDQ)) return by_table(start, bytes);
    size_t odd = bytes.len % BLOCK;
    return by_folding(by_table(start, str_first(bytes, odd)), str_skip(bytes, odd));
}

#else

uint32_t crc32_of(uint32_t start, struct str bytes) { return by_table(start, bytes); }

#endif
