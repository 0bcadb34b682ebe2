/* A reply is one JSON text, or a stream of events that each hold one. An event is kept only until
 * its end has come, before which no client could use it. */
#include <stdlib.h>

#include "base/budget.h"
#include "broker/mcp/list_check.h"
#include "broker/mcp/mcp_http.h"
#include "proto/mcp.h"
#include "proto/sse.h"

struct mcp_reply {
    struct filter filter;
    struct gate_txn *txn;
    enum { REPLY_UNREAD, REPLY_JSON, REPLY_EVENTS } form;
    struct sse_splitter splitter;
    struct buf unit, data; /* The body or one event, and that event's data. */
    struct list_check *check;
    struct buf ready;
    size_t passed; /* Of that. */
};

static bool fail(struct mcp_reply *self, enum reason reason, const char *detail) {
    gate_fail(self->txn, reason, 0, detail);
    return false;
}

static bool see_reply(struct filter *filter, struct http_head **reply) {
    struct mcp_reply *self = CONTAINER_OF(filter, struct mcp_reply, filter);
    const struct request *request = &self->txn->request;
    struct http_head *head = *reply;
    if (head->status / 100 != 2 || head->framing == FRAMING_NONE || !head->content_length)
        return true;
    size_t type_count = 0;
    bool is_compressed = false;
    for (size_t i = 0; i < head->count; i++) {
        type_count += str_ieq(head->fields[i].name, STR("Content-Type"));
        is_compressed |= str_ieq(head->fields[i].name, STR("Content-Encoding")) &&
                         !str_ieq(head->fields[i].value, STR("identity"));
    }
    struct str type = http_value(head, STR("Content-Type"));
    bool says_events = str_ifind(type, STR("text/event-stream")) != SIZE_MAX,
         says_json = str_ifind(type, STR("json")) != SIZE_MAX;
    if (is_compressed || type_count > 1 || (says_events && says_json))
        return !list_check_pins(self->txn) ||
               fail(self, REASON_UPSTREAM_BAD_REPLY,
                    "it is compressed unasked or has two types, so pins cannot be checked");
    /* Clients do not look at the type of the stream that they asked for. */
    if (says_events || str_ieq(request_header(request, STR("Accept")), STR("text/event-stream")))
        self->form = REPLY_EVENTS;
    else if (says_json || str_eq(request->method, STR("POST"))) self->form = REPLY_JSON;
    else return true;
    head->content_length = HTTP_NO_LENGTH;
    if (head->framing == FRAMING_LENGTH) head->framing = FRAMING_CHUNKED;
    return true;
}

/* True: the unit is whole. */
static bool gather(struct mcp_reply *self, struct message *in) {
    struct str piece = queue_view(&in->body);
    bool is_whole = false;
    if (self->form == REPLY_EVENTS) piece.len = sse_split(&self->splitter, piece, &is_whole);
    buf_add(&self->unit, piece);
    if (piece.len) queue_drop(&in->body, piece.len);
    return is_whole || (in->ended && !queue_len(&in->body) && self->unit.len);
}

static bool begin_check(struct mcp_reply *self) {
    if (self->form == REPLY_EVENTS) sse_read_data(&self->data, buf_view(&self->unit));
    struct buf *text = self->form == REPLY_EVENTS ? &self->data : &self->unit;
    return !self->data.failed && list_check_new(&self->check, self->txn, text);
}

/* Makes the unit, or what stands in for it, ready to go on. */
static enum progress end_check(struct mcp_reply *self) {
    struct str text = buf_view(&self->unit);
    enum progress progress = self->check ? list_check_poll(self->check, &text) : PROGRESS_DONE;
    if (progress != PROGRESS_DONE) return progress;
    if (list_check_rewrites(self->check) && self->form == REPLY_EVENTS)
        sse_write_with_data(&self->ready, buf_view(&self->unit), text);
    else buf_add(&self->ready, text);
    list_check_free(self->check);
    self->check = NULL;
    buf_free(&self->unit);
    buf_free(&self->data);
    return self->ready.failed ? PROGRESS_FAILED : PROGRESS_DONE;
}

/* True: nothing is left to pass on. */
static bool pass_ready(struct mcp_reply *self) {
    if (!filter_pass_kept(&self->filter, buf_view(&self->ready), &self->passed)) return false;
    buf_free(&self->ready);
    self->passed = 0;
    return true;
}

static void drop_all(struct mcp_reply *self) {
    list_check_free(self->check);
    self->check = NULL;
    buf_free(&self->unit);
    buf_free(&self->data);
    buf_free(&self->ready);
    filter_hold(&self->filter, 0);
}

/* A rewrite has two more copies: the tools to pin, and the list to pass on. */
static void take_room(struct mcp_reply *self) {
    size_t size = self->unit.len * (list_check_rewrites(self->check) ? 3 : 1) + self->data.len +
                  self->ready.len;
    if (filter_hold(&self->filter, size)) return;
    fail(self, REASON_LIMIT_EXCEEDED, budget_spent);
    drop_all(self);
}

static enum filter_state pump(struct filter *filter, struct message *in) {
    struct mcp_reply *self = CONTAINER_OF(filter, struct mcp_reply, filter);
    if (self->form == REPLY_UNREAD) {
        filter_pass(filter, in, SIZE_MAX);
        return FILTER_PASSES;
    }
    if (gate_has_failed(self->txn)) return FILTER_FAILED;
    enum progress progress = PROGRESS_DONE;
    while (progress == PROGRESS_DONE && pass_ready(self)) {
        bool is_new = !self->check;
        if (is_new && (!gather(self, in) || self->unit.failed)) {
            if (!self->unit.failed) filter_pass_end(filter, in);
            break;
        }
        progress = !is_new || begin_check(self) ? end_check(self) : PROGRESS_FAILED;
    }
    if (self->unit.failed) fail(self, REASON_LIMIT_EXCEEDED, "the server's message is over 64 MiB");
    if (progress == PROGRESS_FAILED || filter->out.body.failed)
        fail(self, REASON_OUT_OF_MEMORY, NULL);
    take_room(self);
    if (gate_has_failed(self->txn)) return FILTER_FAILED;
    return progress == PROGRESS_PENDING ? FILTER_HOLDS : FILTER_PASSES;
}

static void reply_free(struct filter *filter) {
    struct mcp_reply *self = CONTAINER_OF(filter, struct mcp_reply, filter);
    drop_all(self);
    free(self);
}

struct filter *mcp_reply_filter_new(struct gate_txn *txn) {
    struct mcp_reply *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (struct mcp_reply){{pump, see_reply, reply_free},
                               txn,
                               .unit = buf_with_limit(MCP_REPLY_MAX),
                               .data = buf_with_limit(MCP_REPLY_MAX),
                               .ready = buf_with_limit(2 * MCP_REPLY_MAX)};
    return &self->filter;
}
