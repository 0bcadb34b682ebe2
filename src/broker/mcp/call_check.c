#include "broker/mcp/call_check.h"

#include <assert.h>
#include <stdlib.h>

#include "broker/mcp/pin_lookup.h"
#include "broker/mcp/text_job.h"
#include "policy/mcp_rule.h"
#include "secret/search.h"

#define OUTLINED_MAX (4 * MCP_BATCH_MAX) /* Of requests, and of responses. */

struct call {
    struct mcp_message message;
    struct treatment treatment; /* By the rules, if it calls a tool. */
    struct gate_txn txn;
};

/* What the text holds, and what the rules say about it. It may be found on another thread. */
struct reading {
    struct text_job job;
    bool is_stdio, is_ruled, is_cut;
    struct http_head *mirrors; /* A copy of the Mcp- headers, or NULL if there are none. */

    struct call *calls;
    size_t count;
    const char *fault; /* Of the whole text. */
    bool has_too_many, has_bad_header, lacks_memory;
    struct str cancelled_id;
    struct buf outline;
    int outlined_counts[2]; /* By whether they have a method. */
};

struct call_check {
    struct reading reading;
    const struct gate_txn *parent;
    enum { CHECK_TEXT, CHECK_PINS, CHECK_SECRETS, CHECK_ANSWERS } step;
    struct pin_lookup *pins;
    struct scanner *scanner;
    struct str unscanned;
    size_t count; /* 0 until the text is read. */
    struct call *calls;
};

static bool is_stdio(const struct call_check *check) { return !check->parent->request.head; }

static void add_call(struct reading *reading, const struct mcp_message *message) {
    struct call *grown = reallocarray(reading->calls, reading->count + 1, sizeof *grown);
    reading->lacks_memory |= !grown;
    if (!grown) return;
    reading->calls = grown;
    grown[reading->count++] = (struct call){*message};
}

static void add_to_outline(struct reading *reading, const struct mcp_message *message) {
    struct buf *outline = &reading->outline;
    int *count = &reading->outlined_counts[message->has_method];
    if (*count == OUTLINED_MAX || !message->id.len || message->id.len > KIB ||
        json_view_check(message->id) != JSON_FORM_SOUND)
        return;
    ++*count;
    buf_add(outline, outline->len > 1 ? STR(",{\"id\":") : STR("{\"id\":"));
    buf_add(outline, message->id);
    if (message->calls_tool) buf_add(outline, STR(",\"method\":\"tools/call\""));
    else if (message->has_method) buf_add(outline, STR(",\"method\":\"other\""));
    buf_add_char(outline, '}');
}

/* Other JSON-RPC is left out, unless rules apply and it could be taken for MCP. */
static void find_calls(struct reading *reading) {
    struct mcp_reader reader = mcp_reader_of(reading->job.text);
    struct mcp_message message;
    bool is_all_mcp = reading->is_stdio || reading->mirrors;
    if (reader.is_batch) buf_add_char(&reading->outline, '[');
    for (struct str object; mcp_take(&reader, &object);) {
        mcp_read(object, &message);
        add_to_outline(reading, &message);
        if (!is_all_mcp && !message.is_mcp && !(reading->is_ruled && message.hides_method))
            continue;
        if (json_view_is(object, '[')) message.fault = "a batch holds a batch";
        reading->has_too_many = reading->count == MCP_BATCH_MAX;
        if (!reading->has_too_many) add_call(reading, &message);
    }
    if (reader.is_batch) buf_add_char(&reading->outline, ']');
    reading->lacks_memory |= reading->outline.failed;
}

static const char *find_fault(struct reading *reading) {
    struct str text = reading->job.text;
    if (reading->has_too_many) return "a batch has over 64 messages";
    if (reading->is_cut) return MCP_TOO_LONG;
    if (!reading->count && !reading->is_ruled) return NULL;
    enum json_form form = json_view_check(text);
    if (form == JSON_FORM_INVALID) return "it is not one JSON value in UTF-8, at most 256 deep";
    if (form == JSON_FORM_REPEATS_KEY && reading->count) return "a key is repeated";
    if (reading->is_stdio && str_has(str_trim(text), '\r'))
        return "it has a carriage return, at which some servers end a message";
    for (size_t i = 0; i < reading->count; i++) {
        const struct mcp_message *message = &reading->calls[i].message;
        if (message->fault) return message->fault;
        reading->has_bad_header = reading->mirrors && !mcp_headers_agree(reading->mirrors, message);
        if (reading->has_bad_header) return "an Mcp- header disagrees with the body";
    }
    return NULL;
}

static void read_text(struct text_job *job) {
    struct reading *reading = CONTAINER_OF(job, struct reading, job);
    find_calls(reading);
    reading->fault = find_fault(reading);
    if (reading->fault && !reading->count) add_call(reading, &(struct mcp_message){0});
    for (size_t i = 0; i < reading->count; i++) {
        const struct mcp_message *message = &reading->calls[i].message;
        if (message->calls_tool)
            reading->calls[i].treatment = policy_treats_tool_call(
                job->profile, &job->server, str_of(message->name), message->arguments);
        else if (!i && strcmp(message->method, "notifications/cancelled") == 0)
            reading->cancelled_id = json_view_get(message->params, STR("requestId"), &(bool){true});
    }
    free(reading->mirrors);
    reading->mirrors = NULL;
}

static void release(struct text_job *job) {
    struct call_check *check = CONTAINER_OF(job, struct call_check, reading.job);
    free(check->reading.mirrors);
    free(check->reading.calls);
    buf_free(&check->reading.outline);
    free(check);
}

static void apply_fault(struct gate_txn *child, const char *fault, enum reason reason) {
    const struct profile *profile = child->client->profile;
    struct treatment treatment = policy_treats_unreadable_mcp(profile, &child->request, reason);
    /* The question about a tool's name is a rule too. */
    if (profile->is_agent && !profile->reports_only && reason == REASON_BAD_REQUEST)
        treatment = (struct treatment){ACTION_DENY, verdict_block(reason, NULL)};
    if (treatment.action == ACTION_ALLOW) gate_note(child, fault);
    gate_apply(child, treatment.action, treatment.refusal, &(struct risk){.what = fault});
}

/* Refusals come first, so that nobody is asked about what could not be sent anyway. */
static void apply_denials(struct call_check *check) {
    for (size_t i = 0; i < check->count && !call_check_refused(check); i++) {
        struct call *call = &check->calls[i];
        if (call->message.calls_tool && call->treatment.action != ACTION_ASK)
            gate_apply(&call->txn, call->treatment.action, call->treatment.refusal,
                       &(struct risk){.what = "the rules refuse this call"});
    }
}

static void raise_questions(struct call *call, bool is_remote) {
    const struct profile *profile = call->txn.client->profile;
    struct str tool = str_of(call->message.name);
    bool asks = call->treatment.action == ACTION_ASK;
    struct risk risk = {CATEGORY_REMOTE_DESTRUCTIVE, "a call of a tool that deletes", tool,
                        .is_of_tool = true, .shown = call->message.arguments};
    if (is_remote && profile->is_agent && risk_names_destruction(tool) &&
        !(asks && policy_treats(profile, &call->txn.request, &risk).action == ACTION_ASK))
        gate_raise(&call->txn, &risk);
    risk.what = "a call that a person must approve";
    if (asks) gate_apply(&call->txn, ACTION_ASK, call->treatment.refusal, &risk);
}

static void open_calls(struct call_check *check) {
    for (size_t i = 0; i < check->count; i++) {
        const struct mcp_message *message = &check->calls[i].message;
        struct str other = check->reading.fault ? STR("unreadable") : STR("response");
        gate_open_child(&check->calls[i].txn, check->parent, check->parent->task,
                        message->method[0] ? str_of(message->method) : other,
                        str_of(message->name));
    }
}

static struct str copy_to(char **room, struct str text) {
    struct str copy = {text.len ? memcpy(*room, text.ptr, text.len) : *room, text.len};
    *room += text.len;
    return copy;
}

/* The reading may outlast the request. NULL: no memory. */
static struct http_head *copy_mirrors(const struct http_head *head) {
    size_t size = 0;
    for (size_t i = 0; i < head->count; i++)
        if (str_istarts(head->fields[i].name, STR("Mcp-")))
            size += head->fields[i].name.len + head->fields[i].value.len;
    char *room;
    struct http_head *copy = http_head_new(head->count, size, &room);
    for (size_t i = 0; copy && i < head->count; i++) {
        if (!str_istarts(head->fields[i].name, STR("Mcp-"))) continue;
        copy->fields[copy->count].name = copy_to(&room, head->fields[i].name);
        copy->fields[copy->count++].value = copy_to(&room, head->fields[i].value);
    }
    return copy;
}

struct call_check *call_check_new(const struct gate_txn *parent, struct buf *text, bool is_cut) {
    const struct http_head *head = parent->request.head;
    struct call_check *check = malloc(sizeof *check);
    if (!check) return NULL;
    *check = (struct call_check){
        {{read_text, release},
         .is_stdio = !head,
         .is_ruled = policy_covers_mcp(parent->client->profile, &parent->request),
         .is_cut = is_cut,
         .outline = buf_with_limit(MIB)},
        parent,
        .unscanned = buf_view(text)};
    if ((!head || !mcp_has_header(head) || (check->reading.mirrors = copy_mirrors(head))) &&
        text_job_start(&check->reading.job, text, parent))
        return check;
    release(&check->reading.job);
    return NULL;
}

enum progress call_check_read(struct call_check *check) {
    struct reading *reading = &check->reading;
    if (!text_job_is_done(&reading->job)) return PROGRESS_PENDING;
    if (reading->lacks_memory) return PROGRESS_FAILED;
    check->step = CHECK_PINS;
    check->calls = reading->calls;
    check->count = reading->count;
    open_calls(check);
    /* Over stdio, all that is sent must have been searched for secrets. */
    if (reading->is_cut && is_stdio(check))
        gate_fail(&check->calls[0].txn, REASON_LIMIT_EXCEEDED, 0, reading->fault);
    else if (reading->fault)
        apply_fault(&check->calls[0].txn, reading->fault,
                    reading->is_cut || reading->has_too_many ? REASON_LIMIT_EXCEEDED
                                                             : REASON_BAD_REQUEST);
    apply_denials(check);
    return PROGRESS_DONE;
}

const struct mcp_message *call_check_first(const struct call_check *check) {
    return check->count ? &check->calls[0].message : NULL;
}

struct str call_check_outline(const struct call_check *check) {
    return buf_view(&check->reading.outline);
}

struct str call_check_cancelled_id(const struct call_check *check) {
    return check->reading.cancelled_id;
}

bool call_check_lists_tools(const struct call_check *check) {
    for (size_t i = 0; i < check->count; i++)
        if (str_ieq(str_of(check->calls[i].message.method), STR("tools/list"))) return true;
    return false;
}

/* False: no pin needs a lookup. */
static bool start_pins(struct call_check *check) {
    const struct gate_txn *parent = check->parent;
    bool is_needed = false;
    if (policy_treats_changed_tool(parent->client->profile, &parent->request).action ==
        ACTION_ALLOW)
        return false;
    for (size_t i = 0; i < check->count; i++)
        is_needed |= check->calls[i].message.calls_tool &&
                     !pin_lookup_is_cached(parent, str_of(check->calls[i].message.name));
    if (!is_needed) return false;
    struct pin_query *query = pin_query_new(host_view(&parent->request.host), check->count);
    for (size_t i = 0; query && i < check->count; i++)
        str_copy(query->items[i].tool, PIN_NAME_SIZE, str_of(check->calls[i].message.name));
    check->pins = pin_lookup_start(parent, query);
    return true;
}

/* False: it is pending. */
static bool check_pins(struct call_check *check) {
    const struct pin_query *query = NULL;
    if (!check->pins && !start_pins(check)) return true;
    enum progress progress = pin_lookup_poll(check->pins, &query);
    if (progress == PROGRESS_FAILED)
        gate_fail(&check->calls[0].txn, REASON_AUDIT_UNAVAILABLE, 0, "the pins could not be read");
    for (size_t i = 0; query && i < check->count; i++)
        if (check->calls[i].message.calls_tool)
            pin_apply(&check->calls[i].txn, &query->items[i], false);
    return progress != PROGRESS_PENDING;
}

/* False: it needs another turn. */
static bool check_secrets(struct call_check *check) {
    struct gate_txn *txn = &check->calls[0].txn;
    const struct profile *profile = txn->client->profile;
    if (!is_stdio(check) ||
        policy_confirms(profile, &txn->request, CATEGORY_SENSITIVE_EGRESS) == ACTION_ALLOW)
        return true;
    if (!check->scanner &&
        !(check->scanner = secrets_scanner_new(&txn->generation->config->secrets))) {
        gate_fail(txn, REASON_OUT_OF_MEMORY, 0, NULL);
        return true;
    }
    check->unscanned = str_skip(
        check->unscanned, scanner_feed(check->scanner, str_first(check->unscanned, QUEUE_BLOCK)));
    if (check->unscanned.len) {
        task_wake(txn->task);
        return false;
    }
    scanner_pause(check->scanner);
    const struct findings *findings = scanner_findings(check->scanner);
    for (size_t i = 0; i < findings->count; i++) {
        struct risk risk =
            risk_of_finding(profile, &txn->request, &findings->items[i], false, STR(""));
        gate_raise(txn, &risk);
    }
    return true;
}

enum progress call_check_poll(struct call_check *check) {
    if (!check->count) return PROGRESS_DONE;
    if (check->step == CHECK_PINS && !call_check_refused(check)) {
        if (!check_pins(check)) return PROGRESS_PENDING;
        check->step = CHECK_SECRETS;
    }
    if (check->step == CHECK_SECRETS && !call_check_refused(check)) {
        if (!check_secrets(check)) return PROGRESS_PENDING;
        for (size_t i = 0; i < check->count && !call_check_refused(check); i++)
            if (check->calls[i].message.calls_tool)
                raise_questions(&check->calls[i], !is_stdio(check));
        check->step = CHECK_ANSWERS;
    }
    /* Each is polled, so that all questions are stored before the first refusal is given. */
    bool is_pending = false;
    struct gate_txn *children[MCP_BATCH_MAX];
    for (size_t i = 0; i < check->count; i++) {
        children[i] = &check->calls[i].txn;
        is_pending |= gate_await(children[i]) == PROGRESS_PENDING;
    }
    const struct gate_txn *refused = call_check_refused(check);
    if (is_pending && (!refused || refused->answer == ANSWER_UNANSWERED)) return PROGRESS_PENDING;
    if (refused && !is_pending) gate_share_questions(children, check->count);
    return refused ? PROGRESS_FAILED : PROGRESS_DONE;
}

bool call_check_waits_for_person(const struct call_check *check) {
    for (size_t i = 0; i < check->count; i++)
        if (gate_waits_for_person(&check->calls[i].txn)) return true;
    return false;
}

bool call_check_admit(struct call_check *check) {
    assert(check->step != CHECK_TEXT);
    for (size_t i = 0; i < check->count; i++)
        if (!gate_admit(&check->calls[i].txn, NULL)) return false;
    return true;
}

const struct gate_txn *call_check_refused(const struct call_check *check) {
    for (size_t i = 0; i < check->count; i++)
        if (gate_has_failed(&check->calls[i].txn)) return &check->calls[i].txn;
    return NULL;
}

int call_check_error_code(const struct call_check *check) {
    const struct gate_txn *refused = call_check_refused(check);
    return refused && check->reading.has_bad_header && refused->detail == check->reading.fault
               ? MCP_ERROR_HEADER_MISMATCH
               : MCP_ERROR_REFUSED;
}

void call_check_free(struct call_check *check) {
    if (!check) return;
    const struct gate_txn *refused =
        gate_has_failed(check->parent) ? check->parent : call_check_refused(check);
    /* What went down with another has no record that says it was allowed. */
    for (size_t i = 0; refused && i < check->count; i++)
        if (!check->calls[i].txn.position) gate_adopt_refusal(&check->calls[i].txn, refused);
    for (size_t i = 0; i < check->count; i++) gate_close(&check->calls[i].txn);
    pin_lookup_free(check->pins);
    scanner_free(check->scanner);
    text_job_free(&check->reading.job);
}
