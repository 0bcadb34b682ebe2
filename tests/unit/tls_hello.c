/* The server name in a ClientHello. */
#include "proto/tls_hello.h"

#include <openssl/ssl.h>

#include "base/buf.h"
#include "support.h"

static void add_counted(struct buf *out, size_t width, struct str bytes) {
    while (width--) buf_add_char(out, (char)(bytes.len >> (8 * width)));
    buf_add(out, bytes);
}

static void add_records(struct buf *out, struct str message, size_t size) {
    for (; message.len; message = str_skip(message, size)) {
        buf_add(out, STR("\x16\x03\x01"));
        add_counted(out, 2, str_first(message, size));
    }
}

/* What OpenSSL's client writes first. */
static void add_real_hello(struct buf *out, const char *name, int version) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    BIO *sent = BIO_new(BIO_s_mem());
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), sent);
    SSL_set_max_proto_version(tls, version);
    if (name) SSL_set_tlsext_host_name(tls, name);
    assert_int_equal(SSL_get_error(tls, SSL_connect(tls)), SSL_ERROR_WANT_READ);
    char *bytes;
    size_t len = (size_t)BIO_get_mem_data(sent, &bytes);
    buf_add(out, (struct str){bytes, len});
    SSL_free(tls);
    SSL_CTX_free(context);
}

static enum parse parse_with_extensions(struct str extensions, struct host *name) {
    AUTO(buf_free) struct buf body = buf_with_limit(MIB);
    AUTO(buf_free) struct buf message = buf_with_limit(MIB);
    AUTO(buf_free) struct buf records = buf_with_limit(MIB);
    buf_printf(&body, "\3\3%032d", 0);
    buf_add(&body, STR("\0\0\2\x13\1\1\0"));
    if (extensions.len) add_counted(&body, 2, extensions);
    buf_add_char(&message, 1);
    add_counted(&message, 3, buf_view(&body));
    add_records(&records, buf_view(&message), 16 * KIB);
    return tls_hello_parse(buf_view(&records), name);
}

TEST(a_real_hello_gives_its_canonical_name_once_it_is_whole) {
    static const struct {
        const char *sent, *wanted;
        int version;
    } rows[] = {{"Example.ORG.", "example.org", TLS1_3_VERSION},
                {"a.test", "a.test", TLS1_2_VERSION},
                {NULL, "", TLS1_3_VERSION}};
    EACH (row, rows) {
        AUTO(buf_free) struct buf hello = buf_with_limit(MIB);
        struct host name;
        add_real_hello(&hello, row->sent, row->version);
        for (size_t len = 0; len < hello.len; len++)
            assert_int_equal(tls_hello_parse(str_first(buf_view(&hello), len), &name), PARSE_MORE);
        buf_add(&hello, STR("\x17\3\3 early data"));
        assert_int_equal(tls_hello_parse(buf_view(&hello), &name), PARSE_OK);
        check_text(host_view(&name), row->wanted);
    }
}

TEST(a_hello_may_be_cut_into_records_of_any_size) {
    AUTO(buf_free) struct buf hello = buf_with_limit(MIB);
    add_real_hello(&hello, "a.test", TLS1_3_VERSION);
    for (size_t size = 1; size < hello.len; size++) {
        AUTO(buf_free) struct buf records = buf_with_limit(MIB);
        struct host name;
        add_records(&records, str_skip(buf_view(&hello), 5), size);
        assert_int_equal(tls_hello_parse(buf_view(&records), &name), PARSE_OK);
        check_text(host_view(&name), "a.test");
    }
}

#define NAMES_A "\0\0\0\6\0\4\0\0\1a"

TEST(a_hello_names_one_valid_server_or_none) {
    const struct {
        const char *what;
        struct str extensions;
        enum parse result;
    } rows[] = {
        {"no extensions", STR(""), PARSE_OK},
        {"one name", STR(NAMES_A), PARSE_OK},
        {"two extensions", STR(NAMES_A NAMES_A), PARSE_BAD},
        {"two names", STR("\0\0\0\12\0\10\0\0\1a\0\0\1b"), PARSE_BAD},
        {"an empty name", STR("\0\0\0\5\0\3\0\0\0"), PARSE_BAD},
        {"another type", STR("\0\0\0\6\0\4\1\0\1a"), PARSE_BAD},
        {"a NUL", STR("\0\0\0\10\0\6\0\0\3a\0b"), PARSE_BAD},
        {"not ASCII", STR("\0\0\0\7\0\5\0\0\2ü"), PARSE_BAD},
        {"a length past the end", STR("\0\0\0\7\0\4\0\0\1a"), PARSE_BAD},
        {"a stray byte", STR(NAMES_A "\0"), PARSE_BAD},
    };
    struct host name;
    EACH (row, rows)
        check(parse_with_extensions(row->extensions, &name) == row->result, "%s", row->what);
}

TEST(other_traffic_is_not_a_hello) {
    const struct str rows[] = {STR("G"), STR("\x16\2"), STR("\x16\3\1\0\0"), STR("\x16\3\1\0\1\2"),
                               STR("\x16\3\1\0\1\1\x17")};
    struct host name;
    EACH (row, rows) check(tls_hello_parse(*row, &name) == PARSE_BAD, "row %td", row - rows);
}

TEST(a_hello_over_the_limit_is_too_long) {
    static const char padding[4 + TLS_HELLO_MAX] = {0, 21, (char)(TLS_HELLO_MAX >> 8), 0};
    struct host name;
    assert_int_equal(parse_with_extensions((struct str){padding, sizeof padding}, &name),
                     PARSE_TOO_LONG);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_hello_gives_its_canonical_name_once_it_is_whole),
        cmocka_unit_test(a_hello_may_be_cut_into_records_of_any_size),
        cmocka_unit_test(a_hello_names_one_valid_server_or_none),
        cmocka_unit_test(other_traffic_is_not_a_hello),
        cmocka_unit_test(a_hello_over_the_limit_is_too_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
