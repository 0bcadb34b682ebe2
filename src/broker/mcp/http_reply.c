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
    struct buf unit; /* The body, or one event. */
    struct list_check *check;
    bool is_ready;
    struct str ready; /* The unit, or what the check has put in its place. */
    size_t passed;    /* Of that. */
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

static void drop_check(struct mcp_reply *self) {
    list_check_free(self->check);
    self->check = NULL;
}

static void drop_unit(struct mcp_reply *self) {
    drop_check(self);
    buf_free(&self->unit);
    self->is_ready = false;
    self->passed = 0;
}

static bool begin_check(struct mcp_reply *self) {
    return list_check_new(&self->check, self->txn, &self->unit, self->form == REPLY_EVENTS);
}

/* Makes the unit, or what stands in for it, ready to go on. */
static enum progress end_check(struct mcp_reply *self) {
    self->ready = buf_view(&self->unit);
    enum progress progress =
        self->check ? list_check_poll(self->check, &self->ready) : PROGRESS_DONE;
    if (!(self->is_ready = progress == PROGRESS_DONE)) return progress;
    if (list_check_rewrites(self->check)) buf_free(&self->unit);
    else drop_check(self);
    return progress;
}

/* True: nothing is left to pass on. */
static bool pass_ready(struct mcp_reply *self) {
    if (self->is_ready && filter_pass_kept(&self->filter, self->ready, &self->passed))
        drop_unit(self);
    return !self->is_ready;
}

/* A check copies an event's data. A rewrite has two copies at a time beside the unit, of that, of
 * the tools to pin and of the list to pass on. */
static void take_room(struct mcp_reply *self) {
    size_t copies =
        list_check_rewrites(self->check) ? 2 : self->check && self->form == REPLY_EVENTS;
    if (filter_hold(&self->filter,
                    self->is_ready ? self->ready.len : self->unit.len * (1 + copies)))
        return;
    fail(self, REASON_LIMIT_EXCEEDED, budget_spent);
    drop_unit(self);
    filter_hold(&self->filter, 0);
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
    drop_unit(self);
    free(self);
}

struct filter *mcp_reply_filter_new(struct gate_txn *txn) {
    struct mcp_reply *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (struct mcp_reply){
        {pump, see_reply, reply_free}, txn, .unit = buf_with_limit(MCP_REPLY_MAX)};
    return &self->filter;
}
