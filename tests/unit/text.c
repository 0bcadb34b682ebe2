/* Views, encodings, units and errors. */
#include "base/text.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/units.h"
#include "secret/mask.h"
#include "support.h"

TEST(views_are_cut_and_searched_within_their_length) {
    struct str rest = str_first(STR("a,,b,c"), 4);
    assert_int_equal(str_find(rest, STR("c")), SIZE_MAX);
    assert_int_equal(str_ifind(rest, STR(",B")), 2);
    check_text(str_after_last(rest, ','), "b");
    check_text(str_take(&rest, ','), "a");
    check_text(str_take(&rest, ','), "");
    check_text(str_take(&rest, ','), "b");
    assert_int_equal(rest.len, 0);
    check_text(str_until(STR("a#b?c"), "?#"), "a");
    check_text(str_trim(STR("\t a b\r\n")), "a b");
    assert_true(str_iin(STR("Two"), "one two") && !str_in(STR("tw"), "one two"));
    assert_int_equal(str_distance(STR("Kitten"), STR("sitting")), 3);
    char small[3];
    assert_false(str_copy(small, sizeof small, STR("abc")));
    assert_string_equal(small, "ab");
}

TEST(a_zeroed_view_is_the_empty_string) {
    struct str none = {0};
    assert_true(str_eq(none, STR("")) && str_starts(STR("a"), none) && str_ends(STR("a"), none));
    assert_false(str_has(none, 'a'));
    assert_int_equal(str_find(none, none), SIZE_MAX);
    check_text(str_trim(str_until(str_after_last(str_take(&none, ','), ','), ",")), "");
}

TEST(a_number_is_digits_alone_up_to_its_limit) {
    uint64_t number = 0;
    assert_true(str_to_number(STR("18446744073709551615"), 10, UINT64_MAX, &number));
    assert_int_equal(number, UINT64_MAX);
    assert_true(str_to_number(STR("fF"), 16, 255, &number));
    assert_false(str_to_number(STR("100"), 16, 255, &number));
    assert_false(str_to_number(STR(""), 10, 255, &number));
    EACH_WORD (text, "18446744073709551616 +1 -1 0x1 1a 1.0 1\t")
        check(!str_to_number(text, 10, UINT64_MAX, &number), "%.*s", STR_ARG(text));
}

TEST(base64_goes_both_ways) {
    static const char *const rows[][2] = {
        {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}, {"\xfb\xff", "+/8="}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO(buf_free) struct buf out = buf_with_limit(KIB);
        base64_encode(&out, str_of(rows[i][0]));
        check_text(buf_view(&out), rows[i][1]);
        buf_truncate(&out, 0);
        assert_true(base64_decode(&out, str_until(str_of(rows[i][1]), "=")));
        check_text(buf_view(&out), rows[i][0]);
    }
    AUTO(buf_free) struct buf out = buf_with_limit(KIB);
    EACH_WORD (text, "Z Zg=Z Z!8=") check(!base64_decode(&out, text), "%.*s", STR_ARG(text));
}

TEST(hexadecimal_and_percent_escapes_take_any_byte) {
    char text[9];
    hex_encode(text, STR("\0\x7f\x80\xff"));
    assert_string_equal(text, "007f80ff");
    hex_random(text, sizeof text);
    assert_int_equal(strspn(text, "0123456789abcdef"), 8);
    AUTO(buf_free) struct buf out = buf_with_limit(KIB);
    for (struct str rest = STR("%2F%ff%zz%4"); rest.len;) buf_add_char(&out, percent_take(&rest));
    check_text(buf_view(&out), "/\xff%zz%4");
}

TEST(utf16_becomes_utf8_unless_it_is_broken) {
    AUTO(buf_free) struct buf out = buf_with_limit(KIB);
    assert_true(text_decode_file(&out, STR("\xff\xfe\xfc\0\xac\x20\x3d\xd8\0\xde")));
    check_text(buf_view(&out), "ü€\xf0\x9f\x98\x80");
    const struct str broken[] = {STR("\xff\xfex"), STR("\xff\xfe\x3d\xd8"),
                                 STR("\xff\xfe\0\xde\0\xde")};
    EACH (row, broken) assert_false(text_decode_file(&out, *row));
}

TEST(printable_text_cannot_steer_a_terminal) {
    static const struct {
        const char *text, *printed;
    } rows[] = {
        {"aü€", "aü€"},
        {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac"},
        {"\xe2\x80\x8f\xd8\x9c", "\\xe2\\x80\\x8f\\xd8\\x9c"},
        {"\xc0\xaf\xed\xa0\x80\xe2\x82", "\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82"},
    };
    EACH (row, rows) {
        AUTO(buf_free) struct buf out = buf_with_limit(KIB);
        text_add_printable(&out, str_of(row->text));
        check_text(buf_view(&out), row->printed);
    }
}

struct amount {
    const char *text;
    uint64_t value; /* 0: refused. */
};

TEST(durations_are_read_as_people_write_them) {
    static const struct amount rows[] = {{"30", 30000},
                                         {"250ms", 250},
                                         {"1.5h", 90 * MINUTE_MS},
                                         {"1h 30M", 90 * MINUTE_MS},
                                         {"90d", 90 * DAY_MS},
                                         {"1.001s", 1001},
                                         {"4.1m", 246000},
                                         {""},
                                         {"0s"},
                                         {"-1s"},
                                         {"1h30"},
                                         {"1.s"},
                                         {"1y"},
                                         {"99999999w"}};
    EACH (row, rows) {
        struct error err;
        uint64_t value = 0;
        bool valid = units_parse_duration(str_of(row->text), &value, &err);
        check(valid == (row->value > 0) && value == row->value, "%s gave %ju", row->text,
              (uintmax_t)value);
    }
}

TEST(sizes_are_read_as_people_write_them) {
    static const struct amount rows[] = {{"512", 512},
                                         {"64KiB", 65536},
                                         {"64k", 65536},
                                         {"10 GB", 10000000000},
                                         {"4.1MB", 4100000},
                                         {"0"},
                                         {"0.5"},
                                         {"KiB"},
                                         {"1e3"},
                                         {"1,000"},
                                         {"9999999TiB"}};
    EACH (row, rows) {
        struct error err;
        uint64_t value = 0;
        bool valid = units_parse_size(str_of(row->text), &value, &err);
        check(valid == (row->value > 0) && value == row->value, "%s gave %ju", row->text,
              (uintmax_t)value);
    }
}

TEST(a_time_is_written_in_rfc_3339) {
    char text[CLOCK_TEXT_SIZE];
    assert_string_equal(clock_format(951782400007, text), "2000-02-29T00:00:00.007Z");
}

TEST(an_error_gathers_context_and_never_overflows) {
    struct error err;
    assert_false(error_sys(&err, ENOENT, "cannot open %s", "a"));
    assert_false(error_wrap(&err, "line %d", 3));
    assert_false(error_hint(&err, "create it"));
    assert_string_equal(err.text, "line 3: cannot open a: No such file or directory; create it");
    for (int i = 0; i < 8; i++) error_append(&err, "%s", err.text);
    assert_int_equal(strlen(err.text), sizeof err.text - 1);
}

TEST(a_search_for_stops_reads_little_past_the_first) {
    const size_t half = 64 * KIB;
    char *text = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(text != MAP_FAILED && mprotect(text + half, half, PROT_NONE) == 0, "setting up");
    for (size_t at = 0; at < 2 * KIB; at++) {
        text[at] = ';';
        assert_int_equal(str_until((struct str){text, 2 * half}, " ;,").len, at);
        text[at] = 'x';
    }
    munmap(text, 2 * half);
}

TEST(each_of_many_secrets_is_masked_in_any_case_and_wherever_it_is_escaped) {
    AUTO(arena_free) struct arena arena = {0};
    struct secrets secrets = {0};
    for (uint64_t i = 1; i <= 2000; i++) {
        struct secret *secret = arena_alloc(&arena, 1, sizeof *secret);
        secret->value = str_of(arena_printf(&arena, "%016jx", (uintmax_t)(i * 0x9e3779b97f4a7c15)));
        ARENA_PUSH(&arena, &secrets, secret);
    }
    for (size_t i = 0; i < secrets.count; i += 7) {
        const char *value = secrets.items[i]->value.ptr;
        int at = (int)i % 6;
        char out[64], *text = arena_printf(&arena, "/a/%.*s%%%02x%s", at, value,
                                           (unsigned)value[at], value + at + 1);
        check_text(mask_text(&secrets, str_of(text), out, sizeof out), "/a/" MASK);
        text = arena_printf(&arena, "%s", value);
        for (char *each = text; *each; each++) *each = char_upper(*each);
        check_text(mask_text(&secrets, str_of(text), out, sizeof out), MASK);
    }
}

TEST(a_session_token_is_masked_like_its_key) {
    struct secret secret = {.value = STR("the-secret-access-key")}, *list = &secret;
    secret.first = secret_version_new(secret.value, STR("id"), STR("the-session-token"));
    char out[64];
    check_text(mask_text(&(struct secrets){&list, 1},
                         STR("/id/the-session-token/the-secret-access-key"), out, sizeof out),
               "/id/" MASK "/" MASK);
    secret_version_drop(secret.first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_are_cut_and_searched_within_their_length),
        cmocka_unit_test(a_zeroed_view_is_the_empty_string),
        cmocka_unit_test(a_number_is_digits_alone_up_to_its_limit),
        cmocka_unit_test(base64_goes_both_ways),
        cmocka_unit_test(hexadecimal_and_percent_escapes_take_any_byte),
        cmocka_unit_test(utf16_becomes_utf8_unless_it_is_broken),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
        cmocka_unit_test(durations_are_read_as_people_write_them),
        cmocka_unit_test(sizes_are_read_as_people_write_them),
        cmocka_unit_test(a_time_is_written_in_rfc_3339),
        cmocka_unit_test(an_error_gathers_context_and_never_overflows),
        cmocka_unit_test(a_search_for_stops_reads_little_past_the_first),
        cmocka_unit_test(each_of_many_secrets_is_masked_in_any_case_and_wherever_it_is_escaped),
        cmocka_unit_test(a_session_token_is_masked_like_its_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
