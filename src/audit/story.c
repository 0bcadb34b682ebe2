#include "audit/story.h"

#include "audit/describe.h"
#include "base/table.h"

struct storytelling {
    struct arena *arena;
    struct story_page *page;
    size_t limit;
    struct table told; /* The hosts and refusals, by their text. */
};

const char *story_kind_name(enum story_kind kind) {
    static const char *const names[] = {"command", "host", "refused", "question", "file", "note"};
    return names[kind];
}

static enum story_kind kind_of(const struct record *event) {
    bool is_refused = str_eq(event->decision, STR("block"));
    if (event->approval.len && (is_refused || str_eq(event->source, STR("admin"))))
        return STORY_QUESTION;
    if (is_refused) return STORY_REFUSAL;
    if (str_eq(event->decision, STR("diagnostic"))) return STORY_NOTE;
    if (event->host.len) return STORY_HOST;
    if (str_eq(event->backend, STR("exec"))) return STORY_COMMAND;
    return str_eq(event->backend, STR("trash")) ? STORY_FILE : STORY_NOTE;
}

static void word_step(struct buf *text, enum story_kind kind, const struct record *event) {
    struct record shown = *event;
    if (kind == STORY_HOST)
        shown = (struct record){.host = event->host,
                                .port = event->port,
                                .protocol = event->protocol,
                                .credential = event->credential};
    if (kind == STORY_COMMAND) shown.detail = STR(""); /* A digest of the arguments. */
    if (kind == STORY_QUESTION) buf_printf(text, "%.*s ", STR_ARG(event->approval));
    event_describe(text, &shown);
    if (!str_eq(event->reason, STR("allowed"))) buf_printf(text, ": %.*s", STR_ARG(event->reason));
    if (event->actor.len) buf_printf(text, " by %.*s", STR_ARG(event->actor));
}

static void take_event(const struct record *event, void *arg) {
    struct storytelling *telling = arg;
    struct story_page *page = telling->page;
    enum story_kind kind = kind_of(event);
    if (page->next_seq) return;
    AUTO(buf_free) struct buf text = buf_with_limit(16 * KIB);
    word_step(&text, kind, event);
    bool is_told_once = kind == STORY_HOST || kind == STORY_REFUSAL || kind == STORY_QUESTION;
    struct story_step *step = is_told_once  ? table_get(&telling->told, buf_view(&text))
                              : page->count ? page->items[page->count - 1]
                                            : NULL;
    if (step && step->kind == kind && strcmp(step->text, buf_text(&text)) == 0) {
        step->count++;
    } else if (page->count == telling->limit) {
        page->next_seq = event->seq;
    } else {
        step = arena_alloc(telling->arena, 1, sizeof *step);
        *step = (struct story_step){kind, arena_copy(telling->arena, buf_view(&text)),
                                    event->time_ms, 1};
        ARENA_PUSH(telling->arena, page, step);
        if (is_told_once) table_must_put(&telling->told, str_of(step->text), step);
    }
}

bool story_read(struct store *store, const struct run_info *run, uint64_t first_seq, size_t limit,
                struct arena *arena, struct story_page *page, struct error *err) {
    const char *id = run->id;
    struct event_filter filter = {.run = {&id, 1}};
    struct storytelling telling = {arena, page, limit};
    struct scan scan;
    *page = (struct story_page){0};
    bool has_read = scan_start(&scan, store, &filter, err);
    scan.first = MAX(first_seq, run->seq + 1);
    while (has_read && !scan_is_done(&scan) && !page->next_seq)
        has_read = scan_step(&scan, take_event, &telling, err);
    table_free(&telling.told);
    return has_read;
}
