/* Addresses, ranges, hosts and URLs, from text and back. */
#include "proto/url.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "support.h"

TEST(every_spelling_of_a_host_becomes_the_canonical_one) {
    static const struct {
        const char *canonical, *spellings;
        bool is_ip;
    } rows[] = {
        {"127.0.0.1",
         "127.0.0.1 127.0.0.1. 127.1 127.0.1 2130706433 0x7f000001 0X7F000001 017700000001 "
         "0177.0.0.1 0x7f.0.0.0x1 0177.0x0.01 127.000.000.001 0x000000007f.1 127.0x.0x.1 "
         "::ffff:127.0.0.1 [::FFFF:7f00:1] １２７。０。０。１ ①②⑦.1",
         true},
        {"0.0.0.0", "0 0x 0x0 00 0.0", true},
        {"8.0.0.1", "010.0.0.1", true},
        {"255.255.255.255", "4294967295 255.16777215 255.255.65535", true},
        {"::1", "::1 [::1] [0:0:0:0:0:0:0:1] [::0.0.0.1]", true},
        {"2001:db8::a", "[2001:0DB8:0::A]", true},
        {"example.org", "example.org EXAMPLE.Org example.org. ｅxample。org example.org。", false},
        {"xn--bcher-kva.test", "bücher.test BÜCHER.test XN--bcher-kva.test", false},
        {"xn--fa-hia.test", "faß.test", false},
        {"_a-1.0x7f.1e1", "_A-1.0x7f.1e1", false},
    };
    EACH (row, rows) {
        EACH_WORD (spelling, row->spellings) {
            struct host host = host_of(spelling);
            check_text(host_view(&host), row->canonical);
            assert_string_equal(host.text, row->canonical);
            assert_int_equal(host.is_ip, row->is_ip);
        }
    }
}

TEST(what_is_neither_a_name_nor_an_address_is_refused) {
    struct host host;
    EACH_WORD (
        text, ". .. .a a..b a.. 1.2.3.4.. 1.2.3.4.5 256.0.0.1 1.2.3.256 1.2.65536 1.16777216 "
              "4294967296 0x100000000 18446744073709551617 08.0.0.1 1..1 a.1 a.0x1 -1.1 "
              "a/b a@b a%41 a\\b a\tb * [1.2.3.4] [::1 ::1] [] [::1%eth0] ::: a:80 a／b a：80 \xff")
        check(!host_parse(text, &host), "%.*s", STR_ARG(text));
    const struct str others[] = {{0},          STR(""),      STR("a b"),
                                 STR("a\0.b"), STR("ü\0.b"), STR("::1\0")};
    EACH (text, others) check(!host_parse(*text, &host), "%.*s", STR_ARG(*text));
}

TEST(a_label_ends_at_63_bytes_and_a_name_at_253) {
    char text[255];
    struct host host;
    memset(text, 'a', sizeof text);
    assert_true(host_parse((struct str){text, 63}, &host));
    assert_false(host_parse((struct str){text, 64}, &host));
    text[63] = text[127] = text[191] = '.';
    assert_true(host_parse((struct str){text, 253}, &host));
    assert_false(host_parse((struct str){text, 254}, &host));
    text[253] = '.';
    assert_true(host_parse((struct str){text, 254}, &host));
}

TEST(numeric_spellings_are_read_as_inet_aton_reads_them) {
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        char text[128], *at = text;
        for (uint64_t parts = 1 + random_next(&seed) % 5; parts--;) {
            uint64_t style = random_next(&seed), value = random_next(&seed) >> (30 + style % 34);
            at += snprintf(at, 24,
                           (style >> 8) % 3 == 0   ? "%ju%s"
                           : (style >> 8) % 3 == 1 ? "0%jo%s"
                                                   : "0x%jx%s",
                           (uintmax_t)value, parts ? "." : "");
        }
        struct in_addr theirs;
        struct ip ours;
        bool valid = ip_parse_loose_v4(str_of(text), &ours);
        check(valid == (inet_aton(text, &theirs) == 1), "%s", text);
        char printed[IP_TEXT_SIZE];
        if (valid) assert_string_equal(ip_format(&ours, printed), inet_ntoa(theirs));
    }
}

TEST(a_url_splits_into_protocol_authority_and_an_untouched_target) {
    static const struct {
        const char *text, *protocol, *authority, *target;
        bool has_userinfo;
    } rows[] = {
        {"http://a.test", "http", "a.test:80", ""},
        {"HTTPS://A.test./P?q#f", "https", "a.test:443", "/P?q#f"},
        {"ws://a.test:/", "http", "a.test:80", "/"},
        {"wss://a.test?x=/", "https", "a.test:443", "?x=/"},
        {"http://a.test/@scope%2fname/../%00//", "http", "a.test:80", "/@scope%2fname/../%00//"},
        {"http://[::1]:0081/", "http", "[::1]:81", "/"},
        {"http://127.1:65535", "http", "127.0.0.1:65535", ""},
        {"http://b.test:80@x@a.test/", "http", "a.test:80", "/", true},
        {"http://a.test#@b.test/", "http", "a.test:80", "#@b.test/"},
        {"ftp://a.test/f", "", "a.test", "/f"},
        {"file:///etc/hosts", "", "", "/etc/hosts"},
    };
    EACH (row, rows) {
        struct url url;
        char authority[AUTHORITY_TEXT_SIZE];
        check(url_parse(str_of(row->text), &url), "%s", row->text);
        assert_string_equal(protocol_name(url.protocol), row->protocol);
        assert_string_equal(authority_format(&url.host, url.port, authority), row->authority);
        check_text(url.target, row->target);
        assert_int_equal(url.has_userinfo, row->has_userinfo);
    }
    check_text(url_path(STR("/a?token=1#b")), "/a");
}

TEST(a_malformed_or_ambiguous_url_is_refused) {
    EACH_WORD (text, "/ a.test a.test:80 ://a 1a://a http:/a http:a http:// http:///a http://:80 "
                     "http://u@ http://a:0 http://a:65536 http://a:+80 http://a:-1 http://a:80x "
                     "http://a:80:80 http://::1 http://[::1 http://[::1]x http://[a] "
                     "http://a.test\\@b.test http://%61.test") {
        struct url url;
        check(!url_parse(text, &url), "%.*s", STR_ARG(text));
    }
}

TEST(a_range_holds_its_own_family_between_its_borders) {
    static const struct {
        const char *text, *inside, *outside;
    } rows[] = {
        {"10.16.0.0/12", "10.16.0.0 10.31.255.255 ::ffff:10.16.0.1", "10.15.255.255 10.32.0.0"},
        {"10.0.0.2/31", "10.0.0.2 10.0.0.3", "10.0.0.1 10.0.0.4"},
        {"10.0.0.1/32", "10.0.0.1", "10.0.0.0 ::10.0.0.1"},
        {"0.0.0.0/0", "0.0.0.0 255.255.255.255", ":: 2600::1"},
        {"::/0", ":: ffff::", "1.2.3.4"},
        {"fc00::/7", "fc00:: fdff::1", "fbff:: fe00::"},
    };
    EACH (row, rows) {
        struct range range;
        struct error err;
        char text[ENDPOINT_TEXT_SIZE];
        check_ok(range_parse(str_of(row->text), &range, &err), err);
        assert_string_equal(range_format(&range, text), row->text);
        EACH_WORD (word, row->inside) {
            struct ip ip = ip_of(word);
            check(range_has(&range, &ip), "%.*s", STR_ARG(word));
        }
        EACH_WORD (word, row->outside) {
            struct ip ip = ip_of(word);
            check(!range_has(&range, &ip), "%.*s", STR_ARG(word));
        }
    }
}

TEST(a_range_takes_standard_spellings_only) {
    EACH_WORD (text,
               "10/8 010.0.0.0/8 10.0.0.0/ 10.0.0.0/33 10.0.0.0/-1 10.0.0.1/8 ::/129 /8 a/8") {
        struct range range;
        struct error err;
        check(!range_parse(text, &range, &err), "%.*s", STR_ARG(text));
    }
}

TEST(an_endpoint_survives_the_trip_through_a_socket_address) {
    static const struct {
        struct endpoint endpoint;
        const char *text;
        int family;
    } rows[] = {{{IP_V4(1, 20, 100, 255), 80}, "1.20.100.255:80", AF_INET},
                {{IP_V6(0x2600, 1), 65535}, "[2600:1::]:65535", AF_INET6}};
    EACH (row, rows) {
        union socket_address address;
        struct endpoint back;
        char text[ENDPOINT_TEXT_SIZE];
        endpoint_to_socket(&row->endpoint, &address);
        assert_int_equal(address.any.sa_family, row->family);
        assert_true(endpoint_from_socket(&address.any, &back));
        assert_string_equal(endpoint_format(&back, text), row->text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_host_becomes_the_canonical_one),
        cmocka_unit_test(what_is_neither_a_name_nor_an_address_is_refused),
        cmocka_unit_test(a_label_ends_at_63_bytes_and_a_name_at_253),
        cmocka_unit_test(numeric_spellings_are_read_as_inet_aton_reads_them),
        cmocka_unit_test(a_url_splits_into_protocol_authority_and_an_untouched_target),
        cmocka_unit_test(a_malformed_or_ambiguous_url_is_refused),
        cmocka_unit_test(a_range_holds_its_own_family_between_its_borders),
        cmocka_unit_test(a_range_takes_standard_spellings_only),
        cmocka_unit_test(an_endpoint_survives_the_trip_through_a_socket_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
