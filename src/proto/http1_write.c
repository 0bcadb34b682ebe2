#include "proto/http1.h"

static void write_field(struct queue *out, struct str name, struct str value) {
    queue_add(out, name);
    queue_add(out, STR(": "));
    queue_add(out, value);
    queue_add(out, STR("\r\n"));
}

static void write_fields(struct queue *out, const struct http_head *head) {
    for (size_t i = 0; i < head->count; i++)
        write_field(out, head->fields[i].name, head->fields[i].value);
}

static void write_framing(struct queue *out, const struct http_head *head,
                          enum http_framing framing) {
    if (framing == FRAMING_CHUNKED) {
        queue_add(out, STR("Transfer-Encoding: chunked\r\n"));
    } else if (head->content_length != HTTP_NO_LENGTH) {
        queue_add(out, STR("Content-Length: "));
        queue_add_number(out, head->content_length, 10);
        queue_add(out, STR("\r\n"));
    }
    if (head->websocket) queue_add(out, STR("Upgrade: websocket\r\nConnection: Upgrade\r\n"));
}

void http1_write_request(struct queue *out, const struct http_head *head) {
    queue_add(out, head->method);
    queue_add(out, STR(" "));
    /* RFC 9112, 3.2.1 and 3.2.4: what an empty path becomes. */
    if (!head->target.len && str_eq(head->method, STR("OPTIONS"))) queue_add(out, STR("*"));
    else if (!head->target.len || char_in(head->target.ptr[0], "?#")) queue_add(out, STR("/"));
    queue_add(out, head->target);
    queue_add(out, STR(" HTTP/1.1\r\n"));
    http1_write_request_fields(out, head);
}

void http1_write_request_fields(struct queue *out, const struct http_head *head) {
    write_field(out, STR("Host"), head->authority);
    write_fields(out, head);
    write_framing(out, head, head->framing);
    if (head->accepts_trailers) queue_add(out, STR("TE: trailers\r\nConnection: TE\r\n"));
    queue_add(out, STR("\r\n"));
}

void http1_write_reply(struct queue *out, const struct http_head *head, enum http_framing framing,
                       bool keep_alive) {
    queue_add(out, STR("HTTP/1.1 "));
    queue_add_number(out, head->status, 10);
    queue_add(out, STR(" "));
    queue_add(out, head->phrase);
    queue_add(out, STR("\r\n"));
    write_fields(out, head);
    write_framing(out, head, framing);
    if (head->status >= 200)
        queue_add(out,
                  keep_alive ? STR("Connection: keep-alive\r\n") : STR("Connection: close\r\n"));
    queue_add(out, STR("\r\n"));
}

void http1_write_last_chunk(struct queue *out, const struct http_head *trailers) {
    queue_add(out, STR("0\r\n"));
    if (trailers) write_fields(out, trailers);
    queue_add(out, STR("\r\n"));
}
