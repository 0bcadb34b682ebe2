/* HTTP/1 heads and bodies. Each stream is also read split at every offset, and byte by byte. */
#include "../fuzz/http1_feed.h"
#include "support.h"

#define GET "GET / HTTP/1.1\r\nHost: a\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define KEEP "Connection: keep-alive\r\n\r\n"
#define CLOSE "Connection: close\r\n\r\n"

/* passed is what would be passed on, or NULL if that is of no interest. */
static void check_stream(struct str stream, const char *method, enum parse wanted,
                         const char *passed) {
    for (size_t first = 0; first <= stream.len + 1; first++) {
        AUTO(buf_free) struct buf out = buf_with_limit(MIB);
        enum parse result = first > stream.len
                                ? feed_stream(stream, method, 1, 1, &out)
                                : feed_stream(stream, method, first, stream.len, &out);
        check(result == wanted, "\"%.*s\" split at %zu gave %d", STR_ARG(stream), first, result);
        if (passed) check_text(buf_view(&out), passed);
    }
}

static struct http_head *request_of(const char *text) {
    struct http_head *head = NULL;
    struct str in = str_of(text);
    check(http1_parse_request(&(struct http1_parser){.limit = KIB}, &in, &head) == PARSE_OK, "%s",
          text);
    return head;
}

TEST(a_request_is_written_afresh_without_its_hop_by_hop_fields) {
    static const struct {
        const char *stream, *passed;
    } rows[] = {
        {"\r\n" GET "\r\n" GET "\r\n", GET "\r\n" GET "\r\n"},
        {"GET /@a%2fb/../?%zz HTTP/1.0\r\nhOST:a\r\n\r\n",
         "GET /@a%2fb/../?%zz HTTP/1.1\r\nHost: a\r\n\r\n"},
        {GET "x-A: \t1 \r\nX-B:\r\nx-A: \xff\r\n\r\n", GET "x-A: 1\r\nX-B: \r\nx-A: \xff\r\n\r\n"},
        {GET
         "X-Hop: 1\r\nConnection: x-hop, close\r\nKeep-Alive: 5\r\nProxy-Connection: close\r\n"
         "Proxy-Authorization: Bearer t\r\nUpgrade: h2c\r\nHTTP2-Settings: x\r\nTE: gzip\r\n\r\n",
         GET "\r\n"},
        {POST "Connection: content-length, host\r\nContent-Length: 02\r\n\r\nhi" GET "\r\n",
         POST "Content-Length: 2\r\n\r\nhi" GET "\r\n"},
        {POST "Content-Length: 0\r\n\r\n", POST "Content-Length: 0\r\n\r\n"},
        {GET "TE: gzip, trailers\r\n\r\n", GET "TE: trailers\r\nConnection: TE\r\n\r\n"},
        {GET "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n\r\n",
         GET "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"},
        {GET "Upgrade: websocket\r\n\r\n", GET "\r\n"},
        {POST "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n", POST "\r\n"},
    };
    EACH (row, rows) check_stream(str_of(row->stream), NULL, PARSE_OK, row->passed);
}

TEST(an_ambiguous_request_is_refused_and_nothing_of_it_passes) {
    static const char *const rows[] = {
        POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
        POST "Content-Length: 1, 1\r\n\r\n",
        POST "Content-Length: 1\r\n" CHUNKED "\r\n",
        POST CHUNKED "Content-Length: 0\r\n\r\n",
        POST "Content-Length: +1\r\n\r\n",
        POST "Content-Length: -1\r\n\r\n",
        POST "Content-Length: 0x1\r\n\r\n",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 9223372036854775808\r\n\r\n",
        POST "Content-Length: 18446744073709551617\r\n\r\n",
        POST "Content-Length : 1\r\n\r\n",
        POST "Transfer-Encoding\t: chunked\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        POST "Transfer-Encoding: identity\r\n\r\n",
        POST "Transfer-Encoding: \vchunked\r\n\r\n",
        POST CHUNKED CHUNKED "\r\n",
        "POST / HTTP/1.0\r\n" CHUNKED "\r\n",
        GET "A: 1\r\n folded\r\n\r\n",
        GET "A: 1\r\n\tB: 2\r\n\r\n",
        GET "Host: b\r\n\r\n",
        GET "A: 1\nB: 2\r\n\r\n",
        GET "A: 1\rB: 2\r\n\r\n",
        GET "\n",
        GET "no colon\r\n\r\n",
        GET ": 1\r\n\r\n",
        "GET  / HTTP/1.1\r\n\r\n",
        "GET /a b HTTP/1.1\r\n\r\n",
        "GET /\t HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1 \r\n\r\n",
        "GET / http/1.1\r\n\r\n",
        "GET /\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\n",
        "\x16\x03\x01",
    };
    EACH (row, rows) check_stream(str_of(*row), NULL, PARSE_BAD, "");
    check_stream(STR(GET "A: 1\0\r\n\r\n"), NULL, PARSE_BAD, "");
}

TEST(a_head_may_fill_the_limit_and_no_more) {
    for (size_t over = 0; over < 2; over++) {
        AUTO(buf_free) struct buf head = buf_with_limit(KIB);
        buf_add(&head, STR(GET "A: "));
        while (head.len < FEED_HEAD_LIMIT + over - 4) buf_add_char(&head, 'x');
        buf_add(&head, STR("\r\n\r\n"));
        check_stream(buf_view(&head), NULL, over ? PARSE_TOO_LONG : PARSE_OK,
                     over ? "" : head.data);
    }
}

TEST(a_head_with_too_many_lines_is_too_long) {
    AUTO(buf_free) struct buf text = buf_with_limit(MIB);
    buf_add(&text, STR(GET));
    for (size_t i = 0; i < HTTP_FIELDS_MAX; i++) buf_add(&text, STR("A: 1\r\n"));
    buf_add(&text, STR("\r\n"));
    struct str in = buf_view(&text);
    struct http_head *head;
    assert_int_equal(http1_parse_request(&(struct http1_parser){.limit = MIB}, &in, &head),
                     PARSE_TOO_LONG);
    assert_int_equal(in.len, text.len);
}

TEST(persistence_follows_the_version_and_the_connection_field) {
    static const struct {
        const char *text;
        bool keep_alive;
    } rows[] = {
        {GET "\r\n", true},
        {GET CLOSE, false},
        {GET "Proxy-Connection: Close\r\n\r\n", false},
        {"GET / HTTP/1.0\r\n\r\n", false},
        {"GET / HTTP/1.0\r\n" KEEP, true},
    };
    EACH (row, rows) {
        struct http_head *head = request_of(row->text);
        bool keep_alive = head->keep_alive;
        free(head);
        check(keep_alive == row->keep_alive, "%s", row->text);
    }
}

TEST(an_empty_path_is_filled_in_and_an_extra_field_added) {
    static const struct {
        const char *method, *target, *line;
    } rows[] = {{"GET", "", "GET / "}, {"GET", "?q", "GET /?q "}, {"OPTIONS", "", "OPTIONS * "}};
    EACH (row, rows) {
        struct http_head *head = request_of(GET "Proxy-Authorization: Bearer t\r\n\r\n");
        head->method = str_of(row->method);
        head->target = str_of(row->target);
        AUTO(queue_free) struct queue out = {0};
        http1_write_request(&out, head);
        free(head);
        struct str written = queue_view(&out);
        assert_true(str_take_prefix(&written, str_of(row->line)));
        check_text(written, "HTTP/1.1\r\nHost: a\r\n\r\n");
    }
}

TEST(chunks_give_their_content_and_trailers) {
    static const struct {
        const char *stream, *passed;
    } rows[] = {
        {POST CHUNKED "\r\n0\r\n\r\n" GET "\r\n", POST CHUNKED "\r\n0\r\n\r\n" GET "\r\n"},
        {POST CHUNKED "\r\n2;a=\"b\"\r\nhi\r\n00A ;x\r\n0\r\n\r\nabcde\r\n0\r\n\r\n",
         POST CHUNKED "\r\nhi0\r\n\r\nabcde0\r\n\r\n"},
        {POST CHUNKED "\r\n0\r\nSum: 1\r\nContent-Length: 9\r\nHost: b\r\n\r\n" GET "\r\n",
         POST CHUNKED "\r\n0\r\nSum: 1\r\n\r\n" GET "\r\n"},
    };
    EACH (row, rows) check_stream(str_of(row->stream), NULL, PARSE_OK, row->passed);
}

TEST(a_badly_framed_chunk_is_refused) {
    static const char *const rows[] = {"\r\n",
                                       "2\nhi",
                                       "+2\r\n",
                                       "-2\r\n",
                                       " 2\r\n",
                                       "0x2\r\n",
                                       "2 2\r\n",
                                       "2;a\rb\r\n",
                                       "2;a\nb\r\n",
                                       "8000000000000000\r\n",
                                       "10000000000000002\r\n",
                                       "2\r\nhi!",
                                       "2\r\nhi\n",
                                       "2\r\nhi\rx",
                                       "0\r\n\n",
                                       "0\r\nA : 1\r\n\r\n",
                                       "0\r\nA: 1\r\n 2\r\n\r\n"};
    EACH (row, rows) {
        AUTO(buf_free) struct buf stream = buf_with_limit(KIB);
        buf_printf(&stream, POST CHUNKED "\r\n%s", *row);
        check_stream(buf_view(&stream), NULL, PARSE_BAD, NULL);
    }
}

TEST(a_body_that_is_cut_short_never_looks_whole) {
    static const char *const bodies[] = {"Content-Length: 3\r\n\r\nabc",
                                         CHUNKED "\r\n1\r\na\r\n0\r\nA: 1\r\n\r\n"};
    EACH (body, bodies) {
        AUTO(buf_free) struct buf stream = buf_with_limit(KIB);
        buf_printf(&stream, OK "%s", *body);
        for (size_t len = 1; len < stream.len; len++)
            check_stream(str_first(buf_view(&stream), len), "GET", PARSE_MORE, NULL);
    }
}

TEST(a_body_of_length_zero_is_done_at_once) {
    struct http1_body body;
    http1_body_start(&body, FRAMING_LENGTH, 0);
    assert_int_equal(body.state, BODY_DONE);
}

TEST(taking_no_content_leaves_a_body_as_it_was) {
    struct http1_body body;
    http1_body_start(&body, FRAMING_CHUNKED, HTTP_NO_LENGTH);
    http1_body_took(&body, 0);
    assert_int_equal(body.state, BODY_CHUNK_SIZE);
}

TEST(a_reply_is_framed_by_its_status_its_method_and_its_fields) {
    static const struct {
        const char *method, *stream, *passed;
        enum parse result;
    } rows[] = {
        {"GET", OK "Content-Length: 2\r\n\r\nhi", OK "Content-Length: 2\r\n" KEEP "hi", PARSE_OK},
        {"HEAD", OK "Content-Length: 7\r\n\r\n", OK "Content-Length: 7\r\n" KEEP, PARSE_OK},
        {"HEAD", OK CHUNKED "\r\n", OK KEEP, PARSE_OK},
        {"GET", OK "\r\nto the end", OK CLOSE "to the end", PARSE_MORE},
        {"GET", "HTTP/1.1 204 \r\nContent-Length: 7\r\n\r\n", "HTTP/1.1 204 \r\n" KEEP, PARSE_OK},
        {"GET", "HTTP/1.1 304\r\nContent-Length: 7\r\n\r\n",
         "HTTP/1.1 304 \r\nContent-Length: 7\r\n" KEEP, PARSE_OK},
        {"PUT", "HTTP/1.1 100 Continue\r\n\r\n" OK "Content-Length: 0\r\n\r\n",
         "HTTP/1.1 100 Continue\r\n\r\n" OK "Content-Length: 0\r\n" KEEP, PARSE_OK},
        {"GET", "HTTP/1.1 101 S\r\nUpgrade: websocket\r\n\r\nframes",
         "HTTP/1.1 101 S\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\nframes", PARSE_MORE},
    };
    EACH (row, rows) check_stream(str_of(row->stream), row->method, row->result, row->passed);
}

TEST(a_reply_gets_the_repairs_that_the_rfc_allows) {
    static const struct {
        const char *stream, *passed;
    } rows[] = {
        {"HTTP/1.0 200 OK\nContent-Length: 0\n\n", OK "Content-Length: 0\r\n" CLOSE},
        {OK "A : 1\r\n 2\r\nContent-Length: 0\r\n\r\n",
         OK "A: 1   2\r\nContent-Length: 0\r\n" KEEP},
        {OK "Content-Length: 1, 1\r\nContent-Length: 1\r\n\r\na",
         OK "Content-Length: 1\r\n" KEEP "a"},
        {OK "Content-Length: 9\r\n" CHUNKED "\r\n0\r\n\r\n", OK CHUNKED CLOSE "0\r\n\r\n"},
    };
    EACH (row, rows) check_stream(str_of(row->stream), "GET", PARSE_OK, row->passed);
}

TEST(a_reply_beyond_repair_is_refused) {
    static const char *const rows[] = {"SSH-2.0",
                                       "HTTP/2 200\r\n\r\n",
                                       "HTTP/1.1 20 OK\r\n\r\n",
                                       "HTTP/1.1 099 OK\r\n\r\n",
                                       "HTTP/1.1 200 O\rK\r\n\r\n",
                                       OK "Content-Length: 1, 2\r\n\r\n",
                                       OK "Content-Length: -1\r\n\r\n",
                                       OK "Transfer-Encoding: gzip\r\n\r\n",
                                       OK "A: 1\r2\r\n\r\n",
                                       OK "\rContent-Length: 0\r\n\r\n"};
    EACH (row, rows) check_stream(str_of(*row), "GET", PARSE_BAD, "");
}

static void check_sniff(struct str in, enum parse wanted) {
    check(http1_sniff(in) == wanted, "%.40s", in.ptr);
    for (size_t len = 0; len < in.len; len++) {
        enum parse early = http1_sniff(str_first(in, len));
        check(early == PARSE_MORE || early == wanted, "%zu bytes of %.40s", len, in.ptr);
    }
}

TEST(sniffing_never_changes_its_mind) {
    check_sniff(STR(GET), PARSE_OK);
    check_sniff(STR("GET / HT"), PARSE_MORE);
    check_sniff(STR("SSH-2.0-OpenSSH_9.2\r\n"), PARSE_BAD);
    check_sniff(STR("PRI * HTTP/2.0\r\n"), PARSE_BAD);
    check_sniff(STR("\x01\x02 / HTTP/1.1\r\n"), PARSE_BAD);
    AUTO(buf_free) struct buf line = buf_with_limit(MIB);
    buf_printf(&line, "GET /%05000d\r\n", 0);
    check_sniff(buf_view(&line), PARSE_OK);
}

TEST(a_control_character_is_seen_at_any_place_in_a_value) {
    char value[50];
    for (size_t len = 1; len <= sizeof value; len++)
        for (size_t at = 0; at < len; at++)
            for (int byte = 0; byte < 256; byte++) {
                memset(value, 'a', len);
                value[at] = (char)byte;
                assert_int_equal(http_is_field_value((struct str){value, len}),
                                 byte == '\t' || (byte >= ' ' && byte != 0x7f));
            }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_written_afresh_without_its_hop_by_hop_fields),
        cmocka_unit_test(an_ambiguous_request_is_refused_and_nothing_of_it_passes),
        cmocka_unit_test(a_head_may_fill_the_limit_and_no_more),
        cmocka_unit_test(a_head_with_too_many_lines_is_too_long),
        cmocka_unit_test(persistence_follows_the_version_and_the_connection_field),
        cmocka_unit_test(an_empty_path_is_filled_in_and_an_extra_field_added),
        cmocka_unit_test(chunks_give_their_content_and_trailers),
        cmocka_unit_test(a_badly_framed_chunk_is_refused),
        cmocka_unit_test(a_body_that_is_cut_short_never_looks_whole),
        cmocka_unit_test(a_body_of_length_zero_is_done_at_once),
        cmocka_unit_test(taking_no_content_leaves_a_body_as_it_was),
        cmocka_unit_test(a_reply_is_framed_by_its_status_its_method_and_its_fields),
        cmocka_unit_test(a_reply_gets_the_repairs_that_the_rfc_allows),
        cmocka_unit_test(a_reply_beyond_repair_is_refused),
        cmocka_unit_test(a_control_character_is_seen_at_any_place_in_a_value),
        cmocka_unit_test(sniffing_never_changes_its_mind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
