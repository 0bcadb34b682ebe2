#include "broker/mcp/list_check.h"

#include <stdlib.h>

#include "broker/http/refusal.h"
#include "broker/mcp/pin_lookup.h"
#include "broker/mcp/text_job.h"
#include "policy/mcp_rule.h"
#include "proto/mcp.h"
#include "proto/sse.h"

/* What the text holds, and what goes on in its place. Both may be worked out on another thread. */
struct survey {
    struct text_job job;
    bool pins, is_stdio, is_event;

    struct buf data; /* Of an event. */
    bool has_list, lacks_memory;
    const char *fault; /* Why the tools that a client would find cannot be told, or NULL. */
    struct {
        struct pin_query *query; /* NULL once it is asked. */
        size_t count;
    } lists[MCP_BATCH_MAX]; /* Only under pins. */
    size_t list_count;

    struct buf why;                    /* The refusal, after a fault. */
    bool fails_pin[PINS_A_SERVER_MAX]; /* For each tool that has a name, through all lists. */
    struct buf out;
};

struct list_check {
    struct survey survey;
    const struct gate_txn *parent;
    struct buf *text;
    enum { LIST_SURVEYING, LIST_AS_IT_IS, LIST_PINNING, LIST_REWRITTEN } state;

    size_t list_index, item_index, tool_count; /* Of the pins that have been checked. */
    struct pin_lookup *pins;
    struct gate_txn child;
    bool has_child;
};

bool list_check_pins(const struct gate_txn *parent) {
    return policy_treats_changed_tool(parent->client->profile, &parent->request).action !=
           ACTION_ALLOW;
}

static void record_refusal(const struct gate_txn *parent, enum reason reason, const char *detail,
                           struct buf *why) {
    struct gate_txn child;
    *why = buf_with_limit(8 * KIB);
    gate_open_child(&child, parent, parent->task, STR("response"), STR(""));
    gate_fail(&child, reason, 0, detail);
    refusal_describe(&child, why);
    gate_close(&child);
}

void list_check_refuse(const struct gate_txn *parent, struct str text, enum reason reason,
                       const char *detail, struct buf *out) {
    AUTO(buf_free) struct buf why = {0};
    record_refusal(parent, reason, detail, &why);
    mcp_write_refusal(out, text, true, MCP_ERROR_REFUSED, buf_view(&why));
}

static struct str json_of(const struct survey *survey) {
    return survey->is_event ? buf_view(&survey->data) : survey->job.text;
}

static size_t count_items(struct str array) {
    size_t count = 0;
    for (struct str item; json_view_take_item(&array, &item);) count++;
    return count;
}

/* False: there is no further list. */
static bool take_list(struct mcp_reader *reader, struct str *tools, bool *is_last_page,
                      bool *is_plain) {
    for (struct str object; mcp_take(reader, &object);)
        if ((*tools = mcp_listed_tools(object, is_last_page, is_plain)).len) return true;
    return false;
}

static const char *find_fault(struct survey *survey) {
    struct str json = json_of(survey);
    struct mcp_reader reader = mcp_reader_of(json);
    bool is_plain = true, is_last_page;
    size_t list_count = 0, tool_count = 0;
    for (struct str tools; take_list(&reader, &tools, &is_last_page, &is_plain); list_count++)
        tool_count += survey->pins ? count_items(tools) : 0;
    survey->has_list = list_count;
    if (!survey->has_list && !survey->pins) return NULL;
    enum json_form form = json_view_check(json);
    if (form == JSON_FORM_INVALID) return "the server's message is not one JSON value";
    if (!is_plain || (survey->has_list && form != JSON_FORM_SOUND) ||
        (survey->is_stdio && str_has(str_trim(json), '\r')))
        return "the server's message could be read in two ways";
    if (tool_count > PINS_A_SERVER_MAX) return "the server lists over 2048 tools";
    return survey->pins && list_count > MCP_BATCH_MAX ? "a batch has over 64 lists" : NULL;
}

/* False: no memory. */
static bool add_query(struct survey *survey, struct str tools, bool is_last_page) {
    struct pin_query *query =
        pin_query_new(host_view(&survey->job.server.host), count_items(tools));
    if (!query) return false;
    query->is_listing = true;
    query->is_last_page = is_last_page;
    query->count = 0;
    bool has_failed = false;
    for (struct str tool; json_view_take_item(&tools, &tool);) {
        struct pin_item *item = &query->items[query->count];
        if (!mcp_tool_name(tool, item->tool)) continue;
        query->count++;
        item->definition = buf_with_limit(tool.len + 1);
        buf_add(&item->definition, tool);
        has_failed |= item->definition.failed;
    }
    survey->lists[survey->list_count].query = query;
    survey->lists[survey->list_count++].count = query->count;
    return !has_failed;
}

static void survey_text(struct text_job *job) {
    struct survey *survey = CONTAINER_OF(job, struct survey, job);
    if (survey->is_event) sse_read_data(&survey->data, job->text);
    struct str json = json_of(survey);
    survey->lacks_memory = survey->data.failed;
    if (!str_trim(json).len || !mcp_may_be_json(json)) return;
    survey->fault = find_fault(survey);
    if (survey->fault || !survey->has_list || !survey->pins) return;
    struct mcp_reader reader = mcp_reader_of(json);
    bool is_plain = true, is_last_page;
    for (struct str tools; take_list(&reader, &tools, &is_last_page, &is_plain);)
        survey->lacks_memory |= !add_query(survey, tools, is_last_page);
}

static bool keeps_tool(const struct survey *survey, struct str tool, size_t *named_count) {
    const struct text_job *job = &survey->job;
    char name[MCP_NAME_SIZE];
    if (!mcp_tool_name(tool, name))
        return policy_treats_unreadable_mcp(job->profile, &job->server, REASON_BAD_REQUEST)
                   .action != ACTION_DENY;
    return survey->pins ? !survey->fails_pin[(*named_count)++]
                        : !policy_hides_tool(job->profile, &job->server, str_of(name));
}

static void sift(const struct survey *survey, struct buf *out) {
    struct str uncopied = json_of(survey);
    struct mcp_reader reader = mcp_reader_of(uncopied);
    bool is_plain = true, is_last_page;
    size_t named_count = 0;
    for (struct str tools; take_list(&reader, &tools, &is_last_page, &is_plain);) {
        size_t before = (size_t)(tools.ptr - uncopied.ptr), kept_count = 0;
        buf_add(out, str_first(uncopied, before + 1));
        uncopied = str_skip(uncopied, before + tools.len - 1);
        for (struct str tool; json_view_take_item(&tools, &tool);) {
            if (!keeps_tool(survey, tool, &named_count)) continue;
            if (kept_count++) buf_add_char(out, ',');
            buf_add(out, tool);
        }
    }
    buf_add(out, uncopied);
}

static void rewrite(struct text_job *job) {
    struct survey *survey = CONTAINER_OF(job, struct survey, job);
    struct buf json = buf_with_limit(job->text.len + 4 * MIB);
    if (survey->fault)
        mcp_write_refusal(&json, json_of(survey), true, MCP_ERROR_REFUSED, buf_view(&survey->why));
    else sift(survey, &json);
    buf_free(&survey->data);
    if (!survey->is_event || json.failed) {
        survey->out = json;
        return;
    }
    survey->out = buf_with_limit(2 * MCP_REPLY_MAX);
    sse_write_with_data(&survey->out, job->text, buf_view(&json));
    buf_free(&json);
}

static void release(struct text_job *job) {
    struct survey *survey = CONTAINER_OF(job, struct survey, job);
    for (size_t i = 0; i < survey->list_count; i++) pin_query_free(survey->lists[i].query);
    buf_free(&survey->data);
    buf_free(&survey->why);
    buf_free(&survey->out);
    free(CONTAINER_OF(survey, struct list_check, survey));
}

bool list_check_new(struct list_check **check, const struct gate_txn *parent, struct buf *text,
                    bool is_event) {
    *check = NULL;
    if (!policy_covers_mcp(parent->client->profile, &parent->request)) return true;
    if (!(*check = malloc(sizeof **check))) return false;
    **check = (struct list_check){{{survey_text, release},
                                   .pins = list_check_pins(parent),
                                   .is_stdio = !parent->request.head,
                                   .is_event = is_event,
                                   .data = buf_with_limit(text->len + 1)},
                                  parent,
                                  text};
    return text_job_start(&(*check)->survey.job, text, parent);
}

static void end_survey(struct list_check *check) {
    const struct gate_txn *parent = check->parent;
    const char *fault = check->survey.fault;
    /* Calls are judged whatever the list says, so only a pin is lost by passing it on. */
    bool rewrites =
        fault ? policy_treats_changed_tool(parent->client->profile, &parent->request).action ==
                    ACTION_ASK
              : check->survey.has_list;
    check->state = rewrites ? LIST_PINNING : LIST_AS_IT_IS;
    if (rewrites && fault)
        record_refusal(parent, REASON_UPSTREAM_BAD_REPLY, fault, &check->survey.why);
}

bool list_check_rewrites(const struct list_check *check) {
    return check && check->state >= LIST_PINNING;
}

/* item is NULL if the pins could not be read. PROGRESS_DONE: the tool may be listed. */
static enum progress check_pin(struct list_check *check, const struct pin_item *item) {
    const struct gate_txn *parent = check->parent;
    if (item && policy_hides_tool(parent->client->profile, &parent->request, str_of(item->tool)))
        return PROGRESS_FAILED;
    if (item && item->state == PIN_HOLDS) return PROGRESS_DONE;
    if (!check->has_child) {
        gate_open_child(&check->child, parent, parent->task, STR("tools/list"),
                        item ? str_of(item->tool) : STR(""));
        if (item) pin_apply(&check->child, item, true);
        else gate_fail(&check->child, REASON_AUDIT_UNAVAILABLE, 0, "the pins could not be read");
    }
    enum progress progress = gate_await(&check->child);
    if (progress == PROGRESS_DONE && !gate_admit(&check->child, NULL)) progress = PROGRESS_FAILED;
    if (!(check->has_child = progress == PROGRESS_PENDING)) gate_close(&check->child);
    return progress;
}

/* False: it is pending. */
static bool check_pins(struct list_check *check) {
    struct survey *survey = &check->survey;
    for (; check->list_index < survey->list_count; check->list_index++, check->item_index = 0) {
        struct pin_query **unasked = &survey->lists[check->list_index].query;
        const struct pin_query *query = NULL;
        if (*unasked) check->pins = pin_lookup_start(check->parent, *unasked);
        *unasked = NULL;
        if (pin_lookup_poll(check->pins, &query) == PROGRESS_PENDING) return false;
        for (; check->item_index < survey->lists[check->list_index].count; check->item_index++) {
            enum progress progress =
                check_pin(check, query ? &query->items[check->item_index] : NULL);
            if (progress == PROGRESS_PENDING) return false;
            survey->fails_pin[check->tool_count++] = progress == PROGRESS_FAILED;
        }
        pin_lookup_free(check->pins);
        check->pins = NULL;
    }
    return true;
}

enum progress list_check_poll(struct list_check *check, struct str *text) {
    struct survey *survey = &check->survey;
    if (!text_job_is_done(&survey->job)) return PROGRESS_PENDING;
    if (survey->lacks_memory) return PROGRESS_FAILED;
    if (check->state == LIST_SURVEYING) end_survey(check);
    if (check->state == LIST_AS_IT_IS) return PROGRESS_DONE;
    if (check->state == LIST_PINNING) {
        if (!check_pins(check)) return PROGRESS_PENDING;
        check->state = LIST_REWRITTEN;
        survey->job.read = rewrite;
        if (!text_job_start(&survey->job, check->text, check->parent)) return PROGRESS_FAILED;
        if (!text_job_is_done(&survey->job)) return PROGRESS_PENDING;
    }
    *text = buf_view(&survey->out);
    return survey->out.failed ? PROGRESS_FAILED : PROGRESS_DONE;
}

void list_check_free(struct list_check *check) {
    if (!check) return;
    if (check->has_child) gate_close(&check->child);
    pin_lookup_free(check->pins);
    text_job_free(&check->survey.job);
}
