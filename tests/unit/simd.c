/* Vector instructions change nothing but the speed. Without them, both sides run the same code. */
#include "scan/simd.h"

#include "base/encoding.h"
#include "scan/base64_runs.h"
#include "scan/needle.h"
#include "scan/scanner.h"
#include "scan/unescape.h"
#include "support.h"

#define MIX "Zq8kR2vLm9Tw4Bn7Yc1Hd6Fg3Js5Pa0UeXo"
#define HELD "held secret/with+odd"
#define ROUNDS 300
_Static_assert(UNESCAPE_HELD_MAX <= BASE64_RUN_MIN, "one buffer serves both decoders");

static const char *const parts[] = {"%",           "\\",
                                    "\\n",         "\\\\",
                                    "\\\"",        "\\u00",
                                    "\\x4",        "%25",
                                    "%2",          "2B",
                                    "\r\n",        " ",
                                    "\"",          "=",
                                    "held secret", "ghp",
                                    "sk-",         "://",
                                    ":x:",         "AQ.",
                                    "-----BEGIN",  "a_long/name+of-22-bytes"};
static const char *const secrets[] = {HELD,
                                      " ghp"
                                      "_" MIX "W ",
                                      " AKIA"
                                      "Q7W2E9R4T6Y1U8I3 ",
                                      " hf"
                                      "_Zq8kR2vLm9Tw4Bn7Yc1Hd6Fg3Js5Pa0UeX ",
                                      " AQ"
                                      "." MIX MIX " ",
                                      " a://b:hunter2!@c ",
                                      " xapp"
                                      "-1-" MIX " "};

static void add_part(struct buf *text, uint64_t *seed) {
    uint64_t kind = random_next(seed) % 100, pick = random_next(seed);
    struct str secret = str_of(secrets[pick % COUNT(secrets)]);
    if (kind == 0) buf_add(text, secret);
    else if (kind == 1) base64_encode(text, secret);
    else if (kind == 2) percent_encode(text, secret);
    else if (kind < 15) buf_add(text, str_first(STR(MIX "+/-_" MIX MIX), pick % 100));
    else if (kind < 25)
        buf_add(text,
                str_first(STR("and so on, in plain words, for a while; and so on."), pick % 50));
    else if (kind < 55) buf_add_char(text, (char)pick);
    else buf_add(text, str_of(parts[pick % COUNT(parts)]));
}

/* All that the scanner's parts make of a text, one after the other. */
static void describe(struct str text, size_t step, bool has_simd, struct buf *out) {
    simd_allow(has_simd);
    struct scanner *scanner = must_have(scanner_new());
    struct unescaper unescaper = {0};
    struct base64_runs runs = {0};
    scanner_hold(scanner, STR(HELD));
    for (; text.len; text = str_skip(text, step)) {
        struct str piece = str_first(text, step);
        char *bytes = must_have(malloc(piece.len + BASE64_RUN_MIN));
        buf_add(out, (struct str){bytes, unescape(&unescaper, piece, bytes)});
        buf_add(out, (struct str){bytes, base64_runs_feed(&runs, piece, bytes)});
        free(bytes);
        assert_int_equal(scanner_feed(scanner, piece), piece.len);
        buf_add_char(out, scanner_is_unsure(scanner) ? '?' : '.');
    }
    scanner_pause(scanner);
    const struct findings *findings = scanner_findings(scanner);
    for (size_t i = 0; i < findings->count; i++) buf_add(out, str_of(findings->items[i].id));
    buf_add_char(out, (char)findings->count);
    scanner_free(scanner);
}

TEST(the_same_is_decoded_and_found_with_and_without) {
    uint64_t seed = 17;
    size_t finding_count = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO(buf_free) struct buf text = buf_with_limit(MIB);
        AUTO(buf_free) struct buf with = buf_with_limit(MIB);
        AUTO(buf_free) struct buf without = buf_with_limit(MIB);
        for (uint64_t count = random_next(&seed) % 1000; count--;) add_part(&text, &seed);
        size_t step = 100 + random_next(&seed) % 6000;
        describe(buf_view(&text), step, true, &with);
        describe(buf_view(&text), step, false, &without);
        check(str_eq(buf_view(&with), buf_view(&without)), "round %d", round);
        finding_count += (size_t)with.data[with.len - 1];
    }
    assert_true(finding_count > ROUNDS);
}

TEST(each_byte_is_a_digit_for_both_or_for_neither) {
    char text[128];
    simd_allow(true);
    for (int byte = 0; simd_is_on() && byte < 256; byte++) {
        memset(text, byte, sizeof text);
        size_t len = simd_skip_digits((struct str){text, sizeof text}, 0);
        check(len == (base64_digit((char)byte) < 0 ? 0 : sizeof text), "byte %d", byte);
    }
}

TEST(each_pair_of_bytes_is_an_escape_for_both_or_for_neither) {
    char text[256], with[sizeof text + UNESCAPE_HELD_MAX], without[sizeof with];
    for (int pair = 0; pair < 512; pair++) {
        memset(text, '0', sizeof text);
        text[10] = pair < 256 ? '%' : '\\';
        text[11] = (char)pair;
        simd_allow(true);
        size_t len = unescape(&(struct unescaper){0}, (struct str){text, sizeof text}, with);
        simd_allow(false);
        check(len == unescape(&(struct unescaper){0}, (struct str){text, sizeof text}, without) &&
                  memcmp(with, without, len) == 0,
              "pair %d", pair);
    }
}

static const struct str needles[] = {{MIX MIX, 2 * (sizeof MIX - 1)}, {HELD, sizeof HELD - 1}};
static const char *const echo_forms[] = {MIX MIX, HELD, "held%20secret\\/with+odd"};

static void check_every_place(struct str form, char filler, size_t size) {
    char text[5 * KIB];
    for (size_t at = 0; at + form.len <= size; at++) {
        struct echoes echoes = {.is_whole = true};
        memset(text, filler, size);
        memcpy(text + at, form.ptr, form.len);
        text[size] = '\0';
        assert_true(needles_mask(needles, COUNT(needles), text, size, &echoes));
        check(strspn(text + at, "*") == form.len, "%s at %zu", form.ptr, at);
    }
}

/* A long text is only sampled, and a text's last places are tried apart from the others. */
TEST(an_echo_is_masked_at_every_place_of_a_short_long_or_binary_text) {
    simd_allow(true);
    EACH (form, echo_forms) {
        check_every_place(str_of(*form), '.', strlen(*form));
        check_every_place(str_of(*form), '.', 100);
        check_every_place(str_of(*form), '.', 4 * KIB + 50);
        check_every_place(str_of(*form), (char)0xaa, 4 * KIB + 50);
    }
}

TEST(the_start_of_an_echo_is_held_at_the_end_of_binary_data) {
    char text[5 * KIB];
    EACH (form, echo_forms) {
        for (size_t len = 1; len < strlen(*form); len++) {
            struct echoes echoes = {0};
            memset(text, 0xaa, sizeof text);
            memcpy(text + sizeof text - len, *form, len);
            assert_true(needles_mask(needles, COUNT(needles), text, sizeof text, &echoes));
            check(echoes.held == len && echoes.tail == len, "%zu of %s", len, *form);
        }
    }
}

TEST(a_needle_that_is_not_ascii_is_masked_in_binary_data) {
    const struct str needle = STR("gr\xc3\xbcne Pa\xc3\x9fw\xc3\xb6rter");
    struct echoes echoes = {0};
    char text[5 * KIB];
    memset(text, 0xaa, sizeof text);
    memcpy(text + KIB, needle.ptr, needle.len);
    assert_true(needles_mask(&needle, 1, text, sizeof text, &echoes) && echoes.was_found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_same_is_decoded_and_found_with_and_without),
        IN_FOLDER(each_byte_is_a_digit_for_both_or_for_neither),
        IN_FOLDER(each_pair_of_bytes_is_an_escape_for_both_or_for_neither),
        IN_FOLDER(an_echo_is_masked_at_every_place_of_a_short_long_or_binary_text),
        IN_FOLDER(the_start_of_an_echo_is_held_at_the_end_of_binary_data),
        IN_FOLDER(a_needle_that_is_not_ascii_is_masked_in_binary_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
