#include "broker/gate/approval_set.h"

#include <stdlib.h>

#include "base/file.h"
#include "broker/gate/report.h"
#include "os/thread.h"
#include "policy/name.h"

#define ITEMS_MAX (FINDINGS_MAX + 8)

struct approval_set {
    struct task task, *owner;
    struct watch watch;
    int wakeup;
    uint64_t party;
    size_t count;
    struct item {
        struct approval_request *approval_request; /* NULL if it could not be made. */
        struct verdict verdict;
        const char *what;
    } items[ITEMS_MAX];
};

static void run(struct task *task) {
    struct approval_set *approval_set = CONTAINER_OF(task, struct approval_set, task);
    wakeup_clear(approval_set->wakeup);
    task_wake(approval_set->owner);
}

static struct approval_set *approval_set_open(struct gate_txn *txn) {
    struct approval_set *approval_set = calloc(1, sizeof *approval_set);
    if (!approval_set) return NULL;
    approval_set->owner = txn->task;
    approval_set->party = clock_steady_ns();
    task_init(&approval_set->task, &txn->worker->loop, run);
    approval_set->wakeup = wakeup_open();
    if (approval_set->wakeup >= 0 &&
        watch_start(&approval_set->watch, &approval_set->task, approval_set->wakeup))
        return approval_set;
    approval_set_free(approval_set, false);
    return NULL;
}

/* By this port the program in a run is found. 0: it is no such connection. */
static uint16_t client_port(const struct gate_txn *txn) {
    union socket_address address;
    struct endpoint peer;
    bool is_known =
        txn->worker->broker->run && txn->session &&
        getpeername(txn->session->client->fd, &address.any, &(socklen_t){sizeof address}) == 0 &&
        endpoint_from_socket(&address.any, &peer);
    return is_known ? peer.port : 0;
}

static bool ask(struct gate_txn *txn, const struct question *question,
                struct approval_request_options options, struct item item) {
    if (!txn->approval_set) txn->approval_set = approval_set_open(txn);
    struct approval_set *approval_set = txn->approval_set;
    if (!approval_set || approval_set->count == ITEMS_MAX) return false;
    options.wakeup = approval_set->wakeup;
    options.party = approval_set->party;
    options.client_port = options.may_ask ? client_port(txn) : 0;
    item.approval_request =
        approval_service_ask(txn->worker->broker->approvals, question, &options);
    approval_set->items[approval_set->count++] = item;
    return true;
}

void approval_set_ask_grant(struct gate_txn *txn, bool may_ask) {
    const struct policy_result *result = &txn->result;
    struct decision_text shown_text;
    struct question_text text;
    struct record shown = report_describe(txn, &shown_text);
    struct question question = question_for_grant(&txn->request, &shown, result, &text);
    if (ask(txn, &question, (struct approval_request_options){.may_ask = may_ask, .is_held = true},
            (struct item){.verdict = result->verdict}) ||
        !txn->approval_set)
        return;
    approval_set_free(txn->approval_set, true);
    txn->approval_set = NULL;
}

void approval_set_ask_lookup(struct gate_txn *txn) {
    struct host owner = txn->request.host;
    if (!dns_type_is_address(txn->request.record)) name_drop_service(&owner);
    struct question question = {
        .about = {.subject = str_of(txn->client->subject), .host = host_view(&owner)},
        .is_for_lookup = true};
    ask(txn, &question, (struct approval_request_options){0}, (struct item){0});
}

bool approval_set_ask_risk(struct gate_txn *txn, const struct risk *risk, struct verdict verdict) {
    struct decision_text shown_text;
    struct question_text text;
    struct record shown = report_describe(txn, &shown_text);
    struct question question = question_for_risk(&txn->request, &shown, verdict.reason, risk,
                                                 &txn->generation->config->secrets, &text);
    return ask(
        txn, &question,
        (struct approval_request_options){.may_ask = true,
                                          .may_inherit = !risk->is_held_secret && !risk->is_of_tool,
                                          .never_waits = risk->never_waits},
        (struct item){.verdict = verdict, .what = risk->what});
}

/* A denial ends the wait. Any other refusal waits for the rest, so that all are stored. */
enum progress approval_set_poll(const struct approval_set *approval_set,
                                struct approval_outcome *outcome) {
    *outcome = (struct approval_outcome){.answer = ANSWER_FAILED};
    bool is_pending = false, has_failed = !approval_set;
    size_t open_count = 0;
    for (size_t i = 0; approval_set && i < approval_set->count; i++) {
        const struct item *item = &approval_set->items[i];
        struct approval_outcome one = {.verdict = item->verdict, .what = item->what};
        one.answer = approval_request_answer(item->approval_request, &one.ruling);
        is_pending |= one.answer <= ANSWER_WAITING;
        open_count += one.answer == ANSWER_UNANSWERED;
        if (one.answer <= ANSWER_WAITING) continue;
        if (!has_failed || one.answer == ANSWER_DENIED) *outcome = one;
        has_failed |= one.answer != ANSWER_GRANTED;
    }
    outcome->open_count = open_count;
    if (is_pending && outcome->answer != ANSWER_DENIED) return PROGRESS_PENDING;
    return has_failed ? PROGRESS_FAILED : PROGRESS_DONE;
}

bool approval_set_has(const struct approval_set *approval_set, enum answer answer) {
    struct consultation ruling;
    for (size_t i = 0; approval_set && i < approval_set->count; i++)
        if (approval_request_answer(approval_set->items[i].approval_request, &ruling) == answer)
            return true;
    return false;
}

bool approval_set_is_one_time(const struct approval_set *approval_set) {
    struct consultation ruling;
    for (size_t i = 0; approval_set && i < approval_set->count; i++) {
        approval_request_answer(approval_set->items[i].approval_request, &ruling);
        if (ruling.is_spent || ruling.is_inherited) return true;
    }
    return false;
}

void approval_set_forget_refusals(struct approval_set *approval_set) {
    struct consultation ruling;
    if (approval_set && approval_set->count &&
        approval_request_answer(approval_set->items[approval_set->count - 1].approval_request,
                                &ruling) > ANSWER_REVOKED)
        approval_request_end(approval_set->items[--approval_set->count].approval_request, false);
}

void approval_set_free(struct approval_set *approval_set, bool refund) {
    for (size_t i = 0; i < approval_set->count; i++)
        approval_request_end(approval_set->items[i].approval_request, refund);
    watch_stop(&approval_set->watch);
    task_end(&approval_set->task);
    fd_close(&approval_set->wakeup);
    free(approval_set);
}
