#include "broker/mcp/list_check.h"

#include <stdlib.h>

#include "broker/http/refusal.h"
#include "broker/mcp/pin_lookup.h"
#include "broker/mcp/text_job.h"
#include "policy/mcp_rule.h"
#include "proto/mcp.h"

#define TOOLS_A_TURN 512

/* What the text holds. It may be found on another thread. */
struct survey {
    struct text_job job;
    bool pins, is_stdio;
    bool has_list;
    const char *fault; /* Why the tools that a client would find cannot be told, or NULL. */
};

struct list_check {
    struct survey survey;
    const struct gate_txn *parent;
    enum { LIST_SURVEYING, LIST_AS_IT_IS, LIST_REWRITTEN } state;
    struct mcp_reader reader;
    struct str uncopied; /* The end of the text. */
    struct buf out;

    /* Of the list that is being gone through. */
    struct str tools; /* Those that are left. Empty between lists. */
    size_t index, kept_count;
    struct pin_lookup *pins;
    struct gate_txn child;
    bool has_child;
};

bool list_check_pins(const struct gate_txn *parent) {
    return policy_treats_changed_tool(parent->client->profile, &parent->request).action !=
           ACTION_ALLOW;
}

void list_check_refuse(const struct gate_txn *parent, struct str text, enum reason reason,
                       const char *detail, struct buf *out) {
    AUTO(buf_free) struct buf why = buf_with_limit(8 * KIB);
    struct gate_txn child;
    gate_open_child(&child, parent, parent->task, STR("response"), STR(""));
    gate_fail(&child, reason, 0, detail);
    refusal_describe(&child, &why);
    gate_close(&child);
    mcp_write_refusal(out, text, true, MCP_ERROR_REFUSED, buf_view(&why));
}

static size_t count_items(struct str array) {
    size_t count = 0;
    for (struct str item; json_view_take_item(&array, &item);) count++;
    return count;
}

static void survey_text(struct text_job *job) {
    struct survey *survey = CONTAINER_OF(job, struct survey, job);
    struct mcp_reader reader = mcp_reader_of(job->text);
    bool is_plain = true, is_last_page, is_too_long = false;
    for (struct str object; mcp_take(&reader, &object);) {
        struct str tools = mcp_listed_tools(object, &is_last_page, &is_plain);
        survey->has_list |= tools.len > 0;
        is_too_long |= count_items(tools) > PINS_A_SERVER_MAX;
    }
    if (!survey->has_list && !survey->pins) return;
    enum json_form form = json_view_check(job->text);
    if (form == JSON_FORM_INVALID) survey->fault = "the server's message is not one JSON value";
    else if (!is_plain || (survey->has_list && form != JSON_FORM_SOUND) ||
             (survey->is_stdio && str_has(str_trim(job->text), '\r')))
        survey->fault = "the server's message could be read in two ways";
    else if (is_too_long && survey->pins) survey->fault = "the server lists over 2048 tools";
}

static void release(struct text_job *job) {
    free(CONTAINER_OF(job, struct list_check, survey.job));
}

bool list_check_new(struct list_check **check, const struct gate_txn *parent, struct buf *text) {
    *check = NULL;
    if (!str_trim(buf_view(text)).len || !mcp_may_be_json(buf_view(text)) ||
        !policy_covers_mcp(parent->client->profile, &parent->request))
        return true;
    if (!(*check = malloc(sizeof **check))) return false;
    **check = (struct list_check){
        {{survey_text, release}, list_check_pins(parent), .is_stdio = !parent->request.head},
        parent,
        .out = buf_with_limit(text->len + 4 * MIB)};
    return text_job_start(&(*check)->survey.job, text, parent->task);
}

static void end_survey(struct list_check *check) {
    const struct gate_txn *parent = check->parent;
    const char *fault = check->survey.fault;
    struct str text = check->survey.job.text;
    /* Calls are judged whatever the list says, so only a pin is lost by passing it on. */
    bool rewrites =
        fault ? policy_treats_changed_tool(parent->client->profile, &parent->request).action ==
                    ACTION_ASK
              : check->survey.has_list;
    check->state = rewrites ? LIST_REWRITTEN : LIST_AS_IT_IS;
    if (rewrites && fault) {
        list_check_refuse(parent, text, REASON_UPSTREAM_BAD_REPLY, fault, &check->out);
    } else if (rewrites) {
        check->reader = mcp_reader_of(text);
        check->uncopied = text;
    }
}

bool list_check_rewrites(const struct list_check *check) {
    return check && check->state == LIST_REWRITTEN;
}

static struct pin_query *make_query(const struct gate_txn *parent, struct str tools,
                                    bool is_last_page) {
    struct pin_query *query = pin_query_new(host_view(&parent->request.host), count_items(tools));
    if (!query) return NULL;
    query->is_listing = true;
    query->is_last_page = is_last_page;
    query->count = 0;
    for (struct str tool; json_view_take_item(&tools, &tool);) {
        struct pin_item *item = &query->items[query->count];
        if (!mcp_tool_name(tool, item->tool)) continue;
        query->count++;
        item->definition = buf_with_limit(tool.len + 1);
        buf_add(&item->definition, tool);
        if (!item->definition.failed) continue;
        pin_query_free(query);
        return NULL;
    }
    return query;
}

/* False: there is no further list. */
static bool begin_list(struct list_check *check) {
    bool is_plain = true, is_last_page = true;
    for (struct str object; !check->tools.len && mcp_take(&check->reader, &object);)
        check->tools = mcp_listed_tools(object, &is_last_page, &is_plain);
    if (!check->tools.len) return false;
    size_t before = (size_t)(check->tools.ptr - check->uncopied.ptr);
    buf_add(&check->out, str_first(check->uncopied, before + 1));
    check->uncopied = str_skip(check->uncopied, before + check->tools.len - 1);
    check->index = check->kept_count = 0;
    pin_lookup_free(check->pins);
    check->pins =
        list_check_pins(check->parent)
            ? pin_lookup_start(check->parent, make_query(check->parent, check->tools, is_last_page))
            : NULL;
    return true;
}

/* PROGRESS_DONE: the tool may be listed. */
static enum progress check_pin(struct list_check *check) {
    const struct pin_query *query = NULL;
    enum progress progress = pin_lookup_poll(check->pins, &query);
    if (!query && progress == PROGRESS_PENDING) return progress;
    if (query && query->items[check->index].state == PIN_HOLDS) return PROGRESS_DONE;
    if (!check->has_child) {
        gate_open_child(&check->child, check->parent, check->parent->task, STR("tools/list"),
                        query ? str_of(query->items[check->index].tool) : STR(""));
        if (query) pin_apply(&check->child, &query->items[check->index], true);
        else gate_fail(&check->child, REASON_AUDIT_UNAVAILABLE, 0, "the pins could not be read");
    }
    progress = gate_await(&check->child);
    if (progress == PROGRESS_DONE && !gate_admit(&check->child, NULL)) progress = PROGRESS_FAILED;
    if (!(check->has_child = progress == PROGRESS_PENDING)) gate_close(&check->child);
    return progress;
}

/* False: it is pending. */
static bool sift(struct list_check *check) {
    const struct gate_txn *parent = check->parent;
    const struct profile *profile = parent->client->profile;
    char name[MCP_NAME_SIZE];
    const struct pin_query *query;
    if (pin_lookup_poll(check->pins, &query) == PROGRESS_PENDING) return false;
    size_t count = 0;
    for (struct str rest = check->tools, tool; json_view_take_item(&rest, &tool);
         check->tools = rest) {
        if (++count > TOOLS_A_TURN) {
            task_wake(parent->task);
            return false;
        }
        bool has_name = mcp_tool_name(tool, name);
        bool is_kept =
            has_name ? !policy_hides_tool(profile, &parent->request, str_of(name))
                     : policy_treats_unreadable_mcp(profile, &parent->request, REASON_BAD_REQUEST)
                               .action != ACTION_DENY;
        if (is_kept && has_name && list_check_pins(parent)) {
            enum progress progress = check_pin(check);
            if (progress == PROGRESS_PENDING) return false;
            is_kept = progress == PROGRESS_DONE;
        }
        check->index += has_name;
        if (is_kept && check->kept_count++) buf_add_char(&check->out, ',');
        if (is_kept) buf_add(&check->out, tool);
    }
    check->tools = STR("");
    return true;
}

enum progress list_check_poll(struct list_check *check, struct str *text) {
    if (!text_job_is_done(&check->survey.job)) return PROGRESS_PENDING;
    if (check->state == LIST_SURVEYING) end_survey(check);
    if (check->state == LIST_AS_IT_IS) return PROGRESS_DONE;
    while (check->tools.len || begin_list(check))
        if (!sift(check)) return PROGRESS_PENDING;
    buf_add(&check->out, check->uncopied);
    check->uncopied = STR("");
    *text = buf_view(&check->out);
    return check->out.failed ? PROGRESS_FAILED : PROGRESS_DONE;
}

void list_check_free(struct list_check *check) {
    if (!check) return;
    if (check->has_child) gate_close(&check->child);
    pin_lookup_free(check->pins);
    buf_free(&check->out);
    text_job_free(&check->survey.job);
}
