/* The hosts that a run reached and what it was refused, each once, for the page. */
#include "audit/describe.h"
#include "audit/event_json.h"
#include "audit/tally.h"
#include "console/api.h"

static bool scan_run(struct api_call *call, const char *decision, event_fn *take, void *arg) {
    struct run_info run;
    struct scan scan;
    if (!api_find_run(call, &run)) return false;
    struct event_filter filter = {.run = {&run.id, 1}, .decision = {&decision, decision != NULL}};
    if (!scan_start(&scan, call->store, &filter, &call->err)) return false;
    scan.first = run.seq + 1;
    return scan_all(&scan, take, arg, &call->err);
}

static void count_host(const struct record *event, void *tally) {
    if (!event->actor.len && str_in(event->decision, "allow audit"))
        tally_add(tally, event->host, event);
}

bool api_hosts(struct api_call *call) {
    AUTO(tally_free) struct tally hosts = {0};
    struct api_page page;
    if (!api_page_read(call, &page) || !scan_run(call, NULL, count_host, &hosts)) return false;
    tally_sort_by_events(&hosts);
    json_t *entries = json_array();
    for (size_t i = 0; i < hosts.count; i++) {
        const struct count *host = hosts.items[i];
        if (!api_text_has(str_of(host->name), page.words) || !api_page_takes(&page)) continue;
        json_array_append_new(
            entries, json_pack("{so sI sI sI}", "host", api_text(str_of(host->name)), "count",
                               (json_int_t)host->events, "bytes_in", (json_int_t)host->bytes_in,
                               "bytes_out", (json_int_t)host->bytes_out));
    }
    return api_reply(call, api_page_json(&page, entries));
}

struct refusal {
    uint64_t count;
    uint64_t last_seq;
};

struct refusals {
    struct arena *arena;
    struct api_page page;
    struct table by_name;
    struct {
        struct refusal **items;
        size_t count;
    } shown;
};

static void count_refusal(const struct record *event, void *arg) {
    struct refusals *refusals = arg;
    if (event->actor.len) return; /* A person's own denial or revocation. */
    AUTO(buf_free) struct buf name = buf_with_limit(RECORD_MAX);
    /* One fix serves all the paths of a host. A question is about one of them. */
    struct record shown = *event;
    if (event->host.len && !event->approval.len) shown.method = shown.path = STR("");
    event_describe(&name, &shown);
    buf_printf(&name, " %.*s", STR_ARG(event->reason));
    struct refusal *refusal = table_get(&refusals->by_name, buf_view(&name));
    if (!refusal) {
        if (refusals->by_name.count == TALLY_NAMES_MAX ||
            !api_text_has(buf_view(&name), refusals->page.words))
            return;
        refusal = arena_alloc(refusals->arena, 1, sizeof *refusal);
        struct str key = {arena_copy(refusals->arena, buf_view(&name)), name.len};
        table_must_put(&refusals->by_name, key, refusal);
        if (api_page_takes(&refusals->page)) ARENA_PUSH(refusals->arena, &refusals->shown, refusal);
    }
    refusal->count++;
    refusal->last_seq = event->seq;
}

static json_t *event_as_json(const struct record *event) {
    AUTO(buf_free) struct buf text = buf_with_limit(MIB);
    event_add_json(&text, event);
    return json_loadb(buf_text(&text), text.len, JSON_ALLOW_NUL, NULL);
}

bool api_refusals(struct api_call *call) {
    struct refusals refusals = {&call->arena};
    bool has_read =
        api_page_read(call, &refusals.page) && scan_run(call, "block", count_refusal, &refusals);
    table_free(&refusals.by_name);
    if (!has_read) return false;
    json_t *entries = json_array();
    struct txn txn = txn_read(call->store);
    for (size_t i = 0; i < refusals.shown.count; i++) {
        const struct refusal *refusal = refusals.shown.items[i];
        struct record event;
        if (!audit_get(&txn, refusal->last_seq, &event)) continue;
        audit_join(&txn, audit_last_seq(&txn), &event);
        json_array_append_new(entries,
                              json_pack("{sI so so}", "count", (json_int_t)refusal->count, "event",
                                        event_as_json(&event), "fix", api_fix_json(call, &event)));
    }
    api_reply(call, api_page_json(&refusals.page, entries));
    return txn_finish(&txn, &call->err);
}
