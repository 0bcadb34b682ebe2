#include "broker/mcp/pin_lookup.h"

#include <stdlib.h>

#include "base/file.h"
#include "os/thread.h"
#include "policy/mcp_rule.h"

#define CACHE_SLOTS 256

struct pin_lookup {
    struct task task, *owner;
    struct watch watch;
    int wakeup;
    struct approval_request *request;
    const struct pin_query *query;
    uint64_t epoch;
    bool is_done;
};

/* All workers share these. A slot holds the hash of a server, a tool and an epoch. */
static _Atomic uint64_t cache[CACHE_SLOTS], listing_count;

static uint64_t present_epoch(const struct gate_txn *txn) {
    return listing_count << 32 ^ txn->worker->loop.now_ms / SECOND_MS;
}

static uint64_t cache_key(struct str server, struct str tool, uint64_t epoch) {
    uint64_t parts[] = {table_hash(server), table_hash(tool), epoch};
    return table_hash((struct str){(const char *)parts, sizeof parts});
}

bool pin_lookup_is_cached(const struct gate_txn *txn, struct str tool) {
    uint64_t key = cache_key(host_view(&txn->request.host), tool, present_epoch(txn));
    return cache[key % CACHE_SLOTS] == key;
}

static void run(struct task *task) {
    struct pin_lookup *lookup = CONTAINER_OF(task, struct pin_lookup, task);
    wakeup_clear(lookup->wakeup);
    task_wake(lookup->owner);
}

struct pin_lookup *pin_lookup_start(const struct gate_txn *txn, struct pin_query *query) {
    struct pin_lookup *lookup = query ? malloc(sizeof *lookup) : NULL;
    if (lookup) {
        *lookup = (struct pin_lookup){.owner = txn->task,
                                      .wakeup = wakeup_open(),
                                      .query = query,
                                      .epoch = present_epoch(txn)};
        task_init(&lookup->task, &txn->worker->loop, run);
        if (lookup->wakeup >= 0 && watch_start(&lookup->watch, &lookup->task, lookup->wakeup))
            lookup->request =
                approval_service_check_pins(txn->worker->broker->approvals, query, lookup->wakeup);
        if (lookup->request) return lookup;
    }
    pin_lookup_free(lookup);
    pin_query_free(query);
    return NULL;
}

static void remember(const struct pin_query *query, uint64_t epoch) {
    if (query->is_listing) listing_count++;
    for (size_t i = 0; !query->is_listing && i < query->count; i++) {
        uint64_t key = cache_key(str_of(query->server), str_of(query->items[i].tool), epoch);
        if (query->items[i].state == PIN_HOLDS) cache[key % CACHE_SLOTS] = key;
    }
}

enum progress pin_lookup_poll(struct pin_lookup *lookup, const struct pin_query **query) {
    struct consultation ruling;
    if (!lookup) return PROGRESS_FAILED;
    enum answer answer = approval_request_answer(lookup->request, &ruling);
    if (answer != ANSWER_GRANTED)
        return answer == ANSWER_PENDING ? PROGRESS_PENDING : PROGRESS_FAILED;
    if (!lookup->is_done) remember(lookup->query, lookup->epoch);
    lookup->is_done = true;
    *query = lookup->query;
    return PROGRESS_DONE;
}

void pin_lookup_free(struct pin_lookup *lookup) {
    if (!lookup) return;
    approval_request_end(lookup->request, false);
    watch_stop(&lookup->watch);
    task_end(&lookup->task);
    fd_close(&lookup->wakeup);
    free(lookup);
}

void pin_apply(struct gate_txn *child, const struct pin_item *item, bool is_listing) {
    static const char *const phrases[] = {[PIN_UNLISTED] = "the server has not listed this tool",
                                          [PIN_NEW] = "a new tool",
                                          [PIN_CHANGED] = "a changed tool"};
    if (item->state == PIN_HOLDS) return;
    struct treatment treatment =
        policy_treats_changed_tool(child->client->profile, &child->request);
    gate_apply(child, treatment.action, treatment.refusal,
               &(struct risk){.what = phrases[item->state],
                              .thing = str_of(item->digest),
                              .is_of_tool = true,
                              .shown = buf_view(&item->difference),
                              .never_waits = is_listing});
}
