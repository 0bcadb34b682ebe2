/* A request that passes as HTTP/2 must read as the same one request once written as HTTP/1. The
 * input is a byte for "no body follows", then names and values, each ended by 0xff. */
#include "proto/http2.h"

#include "fuzz.h"
#include "proto/http1.h"

static void compare(const struct http_head *sent) {
    struct queue wire = {0};
    http1_write_request(&wire, sent);
    struct str text = queue_view(&wire);
    struct http1_parser parser = {.limit = MIB};
    struct http_head *read = NULL;
    require(http1_parse_request(&parser, &text, &read) == PARSE_OK && !text.len);
    require(str_eq(read->method, sent->method) && str_eq(read->target, sent->target));
    require(read->framing == sent->framing && read->count == sent->count && !read->websocket);
    free(read);
    queue_free(&wire);
}

static void fill(struct http2_block *block, struct str rest) {
    while (rest.len) {
        struct str name = str_take(&rest, '\xff');
        http2_block_add(block, name, str_take(&rest, '\xff'));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str input = {(const char *)data, size};
    struct http2_block block = {.limit = 16 * KIB};
    struct http_head *head;
    fill(&block, str_skip(input, 1));
    if (http2_take_request(&block, size && data[0] % 2, &head) == PARSE_OK) compare(head);
    free(head);
    fill(&block, str_skip(input, 1));
    if (http2_take_reply(&block, STR("GET"), &head) == PARSE_OK) require(head->status >= 100);
    free(head);
    queue_free_spares();
    return 0;
}
