#include <stdlib.h>

#include "base/budget.h"
#include "broker/mcp/call_check.h"
#include "broker/mcp/list_check.h"
#include "broker/mcp/mcp_http.h"
#include "policy/mcp_rule.h"

#define SNIFF_MAX 256

/* How far a request is suspected of being MCP. */
enum suspicion {
    SUSPECT_NOT,
    SUSPECT_IF_SHORT, /* It is short JSON. */
    SUSPECT_BY_HEAD,  /* It has MCP's headers, or accepts what an MCP client does. */
    SUSPECT_BY_RULE,  /* What cannot be read is refused. */
};

struct mcp_request {
    struct filter filter;
    struct gate_txn *txn;
    enum suspicion suspicion;
    enum {
        REQUEST_SNIFFING,
        REQUEST_READING,
        REQUEST_PARSING,
        REQUEST_CHECKING,
        REQUEST_PASSING
    } step;
    struct buf body;
    size_t passed; /* Of the body. */
    struct call_check *check;
    bool filters_reply;
};

/* Servers differ on which of two such headers counts, and on how strictly they read it. */
static bool mentions(const struct http_head *head, struct str name, struct str word) {
    for (size_t i = 0; i < head->count; i++)
        if (str_ieq(head->fields[i].name, name) &&
            str_ifind(head->fields[i].value, word) != SIZE_MAX)
            return true;
    return false;
}

static bool accepts_events(const struct http_head *head) {
    return mentions(head, STR("Accept"), STR("text/event-stream"));
}

static bool says_json(const struct http_head *head) {
    return mentions(head, STR("Content-Type"), STR("json"));
}

static bool has_body(const struct http_head *head) {
    return head->framing != FRAMING_NONE && head->content_length && !head->websocket;
}

static bool is_encoded(const struct http_head *head) {
    for (size_t i = 0; i < head->count; i++) {
        struct str name = head->fields[i].name, value = head->fields[i].value;
        if (str_ieq(name, STR("Content-Encoding")) && value.len && !str_ieq(value, STR("identity")))
            return true;
        for (size_t at; str_ieq(name, STR("Content-Type")) &&
                        (at = str_ifind(value, STR("charset"))) != SIZE_MAX;) {
            value = str_skip(value, at + 7);
            if (!str_iin(str_trim(str_until(value, ";")), "=utf-8 =utf8 =\"utf-8\"")) return true;
        }
    }
    return false;
}

static bool looks_like_rpc(struct str start) {
    start = str_first(start, SNIFF_MAX);
    return str_find(start, STR("\"jsonrpc\"")) != SIZE_MAX ||
           str_find(start, STR("\"method\"")) != SIZE_MAX;
}

static void refuse_unreadable(struct gate_txn *txn, const char *why) {
    struct treatment treatment =
        policy_treats_unreadable_mcp(txn->client->profile, &txn->request, REASON_BAD_REQUEST);
    gate_apply(txn, treatment.action, treatment.refusal, &(struct risk){.what = why});
}

/* False: it wants more of the body to tell. */
static bool sniff(struct mcp_request *self, const struct message *in) {
    const struct http_head *head = self->txn->request.head;
    struct str start = queue_view(&in->body);
    bool is_ruled = self->suspicion == SUSPECT_BY_RULE;
    if (!start.len && !in->ended && (is_ruled || !self->filter.sender_pauses)) return false;
    bool reads;
    if (is_ruled) {
        bool says_so = says_json(head) || mcp_has_header(head);
        reads = start.len && (says_so || mcp_may_be_json(start));
        if (is_encoded(head) && (reads || !http_find(head, STR("Content-Type")))) {
            refuse_unreadable(self->txn,
                              "an mcp rule cannot read a body that is compressed or not UTF-8");
            reads = false;
        }
    } else if (self->suspicion == SUSPECT_BY_HEAD) {
        reads = (looks_like_rpc(start) || mcp_has_header(head)) && !is_encoded(head);
    } else {
        reads = looks_like_rpc(start);
    }
    self->step = reads ? REQUEST_READING : REQUEST_PASSING;
    return true;
}

/* False: it wants more of the body. */
static bool read_body(struct mcp_request *self, struct message *in) {
    struct gate_txn *txn = self->txn;
    struct str piece = str_first(queue_view(&in->body), MCP_MESSAGE_MAX - self->body.len);
    if (!filter_hold(&self->filter, self->body.len + piece.len)) {
        gate_fail(txn, REASON_LIMIT_EXCEEDED, 0, budget_spent);
        return true;
    }
    buf_add(&self->body, piece);
    if (piece.len) queue_drop(&in->body, piece.len);
    bool is_cut = queue_len(&in->body);
    if (!is_cut && !in->ended) {
        /* A client of another protocol may be waiting for the origin before it sends more. */
        if (!self->filter.sender_pauses || self->suspicion == SUSPECT_BY_RULE ||
            mcp_has_header(txn->request.head))
            return false;
        self->step = REQUEST_PASSING;
        return true;
    }
    if (self->body.failed || !(self->check = call_check_new(txn, &self->body, is_cut))) {
        gate_fail(txn, REASON_OUT_OF_MEMORY, 0, NULL);
        return true;
    }
    self->step = REQUEST_PARSING;
    return true;
}

/* False: it is pending. */
static bool parse(struct mcp_request *self) {
    struct gate_txn *txn = self->txn;
    enum progress progress = call_check_read(self->check);
    if (progress == PROGRESS_FAILED) gate_fail(txn, REASON_OUT_OF_MEMORY, 0, NULL);
    if (progress != PROGRESS_DONE) return progress == PROGRESS_FAILED;
    const struct mcp_message *first = call_check_first(self->check);
    if (first) {
        /* Until it is admitted, so that another filter's question or refusal names the call. */
        txn->request.operation = str_of(first->method);
        txn->request.object = str_of(first->name);
        self->filters_reply = self->suspicion == SUSPECT_BY_RULE &&
                              (call_check_lists_tools(self->check) || list_check_pins(txn));
    }
    self->step = REQUEST_CHECKING;
    return true;
}

static void pass(struct mcp_request *self, struct message *in) {
    struct message *out = &self->filter.out;
    if (filter_pass_kept(&self->filter, buf_view(&self->body), &self->passed))
        filter_pass(&self->filter, in, SIZE_MAX);
    if (out->body.failed || self->body.failed) gate_fail(self->txn, REASON_OUT_OF_MEMORY, 0, NULL);
}

static enum filter_state pump(struct filter *filter, struct message *in) {
    struct mcp_request *self = CONTAINER_OF(filter, struct mcp_request, filter);
    if (self->step == REQUEST_SNIFFING && !sniff(self, in)) return FILTER_WANTS_BODY;
    if (self->step == REQUEST_READING && !read_body(self, in)) return FILTER_WANTS_BODY;
    if (self->step == REQUEST_PARSING && !parse(self)) return FILTER_HOLDS;
    if (self->step == REQUEST_CHECKING) {
        enum progress progress = call_check_poll(self->check);
        if (progress == PROGRESS_PENDING) return FILTER_HOLDS;
        if (progress == PROGRESS_FAILED)
            gate_adopt_refusal(self->txn, call_check_refused(self->check));
        self->step = REQUEST_PASSING;
    }
    if (!gate_has_failed(self->txn)) pass(self, in);
    return gate_has_failed(self->txn) ? FILTER_FAILED : FILTER_PASSES;
}

static void request_free(struct filter *filter) {
    struct mcp_request *self = CONTAINER_OF(filter, struct mcp_request, filter);
    self->txn->request.operation = self->txn->request.object = STR("");
    call_check_free(self->check);
    buf_free(&self->body);
    free(self);
}

/* Where no rule applies, nothing waits for a body that would not have been waited for anyway. */
static enum suspicion suspect(const struct request *request) {
    const struct http_head *head = request->head;
    if (!has_body(head) || !str_eq(request->method, STR("POST")) || !says_json(head))
        return SUSPECT_NOT;
    if (mcp_has_header(head) || accepts_events(head)) return SUSPECT_BY_HEAD;
    return head->content_length <= QUEUE_BLOCK && !http_find(head, STR("Expect")) ? SUSPECT_IF_SHORT
                                                                                  : SUSPECT_NOT;
}

bool mcp_request_add_filter(struct filter **chain, struct gate_txn *txn,
                            struct mcp_request **request) {
    const struct http_head *head = txn->request.head;
    enum mcp_coverage coverage = policy_covers_mcp(txn->client->profile, &txn->request);
    enum suspicion suspicion = coverage ? SUSPECT_BY_RULE : suspect(&txn->request);
    if (!suspicion) return true;
    if (head->websocket && (coverage == MCP_RULED_BY_NAME ||
                            mentions(head, STR("Sec-WebSocket-Protocol"), STR("mcp"))))
        refuse_unreadable(txn, "an mcp rule cannot read a WebSocket");
    /* In the revisions before 2026-07-28, a reply may come on the stream of a GET. */
    bool opens_stream = !has_body(head) && !head->websocket && accepts_events(head);
    if (gate_has_failed(txn) || (!has_body(head) && !opens_stream)) return !gate_has_failed(txn);
    if (!(*request = malloc(sizeof **request))) {
        gate_fail(txn, REASON_OUT_OF_MEMORY, 0, NULL);
        return false;
    }
    **request = (struct mcp_request){{.pump = pump, .free = request_free},
                                     txn,
                                     suspicion,
                                     opens_stream ? REQUEST_PASSING : REQUEST_SNIFFING,
                                     buf_with_limit(MCP_MESSAGE_MAX + 1),
                                     .filters_reply = opens_stream};
    filters_add(chain, &(*request)->filter);
    return true;
}

bool mcp_request_admit(struct mcp_request *request, struct http_head *head) {
    if (!request) return true;
    struct gate_txn *txn = request->txn;
    txn->request.operation = txn->request.object = STR("");
    if (request->filters_reply) http_remove(head, STR("Accept-Encoding"));
    if (!request->check || call_check_admit(request->check)) return true;
    gate_adopt_refusal(txn, call_check_refused(request->check));
    return false;
}

bool mcp_request_add_reply_filter(const struct mcp_request *request, struct filter **chain) {
    if (!request || !request->filters_reply) return true;
    struct filter *filter = mcp_reply_filter_new(request->txn);
    if (filter) filters_add(chain, filter);
    else gate_fail(request->txn, REASON_OUT_OF_MEMORY, 0, NULL);
    return filter;
}

/* Its client reads replies from the stream of a GET, and the body of a POST only after an error. */
static bool is_of_2024(const struct request *request) {
    return !accepts_events(request->head) &&
           str_ifind(url_query(request->target), STR("session")) != SIZE_MAX;
}

/* The status is never 403, which some clients take to mean that the user must sign in. */
void mcp_request_reword_refusal(const struct mcp_request *request, struct message *reply) {
    if (!request || !request->check || !call_check_first(request->check) || !reply->head ||
        !verdict_blocks(request->txn->result.verdict))
        return;
    AUTO(buf_free) struct buf text = buf_with_limit(4 * MIB);
    struct http_head *head = reply->head;
    struct str why = queue_view(&reply->body);
    int code = call_check_error_code(request->check);
    bool answers = mcp_write_refusal(&text, call_check_outline(request->check), false, code, why);
    if (!answers) mcp_write_error(&text, code, why);
    if (text.failed) return;
    if (answers && code == MCP_ERROR_REFUSED && !is_of_2024(&request->txn->request))
        head->status = 200;
    else head->status = request->body.len == MCP_MESSAGE_MAX ? 413 : 400;
    head->content_length = text.len;
    queue_free(&reply->body);
    queue_add(&reply->body, buf_view(&text));
    for (size_t i = 0; i < head->count; i++)
        if (str_eq(head->fields[i].name, STR("Content-Type")))
            head->fields[i].value = STR("application/json");
}
