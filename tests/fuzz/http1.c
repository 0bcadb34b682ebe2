/* However a stream is split, it is read the same, as requests and as replies. */
#include "fuzz.h"
#include "http1_feed.h"

static void compare_splits(struct str stream, const char *method) {
    AUTO(buf_free) struct buf whole = buf_with_limit(64 * MIB);
    enum parse wanted = feed_stream(stream, method, stream.len, 1, &whole);
    size_t chosen = stream.len ? (unsigned char)stream.ptr[stream.len - 1] : 0;
    const size_t splits[][2] = {{1, 1}, {chosen, stream.len}, {stream.len / 2, 1 + chosen % 16}};
    for (size_t i = 0; i < COUNT(splits); i++) {
        AUTO(buf_free) struct buf split = buf_with_limit(64 * MIB);
        require(feed_stream(stream, method, splits[i][0], splits[i][1], &split) == wanted);
        require(str_eq(buf_view(&split), buf_view(&whole)));
    }
}

/* An origin that reads what we write sees one request, framed as we saw it. */
static void reread_request(struct str stream) {
    struct http_head *head, *again;
    if (http1_parse_request(&(struct http1_parser){.limit = FEED_HEAD_LIMIT}, &stream, &head) !=
        PARSE_OK)
        return;
    AUTO(queue_free) struct queue written = {0};
    http1_write_request(&written, head);
    struct str in = queue_view(&written);
    require(http1_parse_request(&(struct http1_parser){.limit = MIB}, &in, &again) == PARSE_OK);
    require(!in.len && again->count == head->count && again->websocket == head->websocket);
    require(again->framing == head->framing && again->content_length == head->content_length);
    free(head);
    free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str stream = {(const char *)data, size};
    compare_splits(stream, NULL);
    compare_splits(stream, "GET");
    compare_splits(stream, "HEAD");
    reread_request(stream);
    enum parse early = http1_sniff(str_first(stream, size / 2));
    require(early == PARSE_MORE || early == http1_sniff(stream));
    return 0;
}
