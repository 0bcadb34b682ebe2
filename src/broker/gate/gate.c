#include "broker/gate/gate.h"

#undef NDEBUG /* These assertions guard the log, so no build may drop them. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/budget.h"
#include "base/text.h"
#include "broker/gate/approval_set.h"
#include "broker/gate/quota.h"
#include "broker/gate/recheck.h"
#include "broker/gate/report.h"
#include "config/parent.h"
#include "policy/claim.h"
#include "proto/parse.h"
#include "scan/host_name.h"
#include "secret/search.h"

void gate_open_own(struct gate_txn *txn, struct worker *worker, struct task *task,
                   const struct client *client, const char *backend) {
    *txn = (struct gate_txn){.worker = worker,
                             .generation = worker_acquire(worker),
                             .reloads_seen = worker->reload_count,
                             .task = task,
                             .client = client,
                             .backend = backend,
                             .findings = buf_with_limit(RECORD_TEXT_MAX),
                             .started_ms = worker->loop.now_ms};
    if (!worker->broker->was_asked) worker->broker->was_asked = true;
}

void gate_open(struct gate_txn *txn, struct session *session, struct task *task,
               const struct client *client, const char *backend) {
    gate_open_own(txn, session->worker, task, client, backend);
    txn->session = session;
    if (session->has_peer && !session->worker->broker->run) txn->peer = &session->peer;
}

void gate_open_child(struct gate_txn *txn, const struct gate_txn *parent, struct task *task,
                     struct str operation, struct str object) {
    assert(parent->state == GATE_ALLOWED || parent->state == GATE_ADMITTED);
    *txn = (struct gate_txn){.worker = parent->worker,
                             .generation = parent->generation,
                             .task = task,
                             .client = parent->client,
                             .peer = parent->peer,
                             .session = parent->session,
                             .backend = parent->backend,
                             .parent = parent,
                             .started_ms = parent->worker->loop.now_ms,
                             .request = parent->request,
                             .path_has_secret = parent->path_has_secret,
                             .name_state = parent->name_state,
                             .address = parent->address,
                             .has_address = parent->has_address,
                             .state = GATE_ALLOWED,
                             .result = {.verdict = verdict_allow(NULL)},
                             .findings = buf_with_limit(RECORD_TEXT_MAX)};
    txn->request.operation = operation;
    txn->request.object = object;
}

void gate_allow_local(struct gate_txn *txn) {
    assert(txn->state == GATE_JUDGING && txn->request.protocol == PROTOCOL_OTHER);
    txn->state = GATE_ALLOWED;
    txn->result.verdict = verdict_allow(NULL);
    txn->inner_count = 1;
}

/* False: the transaction has failed. */
static bool add_lookup(struct gate_txn *txn) {
    if (!txn->lookup) txn->lookup = malloc(sizeof *txn->lookup);
    if (txn->lookup) *txn->lookup = (struct lookup){0};
    else gate_fail(txn, REASON_OUT_OF_MEMORY, 0, NULL);
    return txn->lookup;
}

void gate_use_answer(struct gate_txn *txn, const struct addresses *answer) {
    if (!add_lookup(txn)) return;
    txn->lookup->progress = PROGRESS_DONE;
    txn->lookup->answer = *answer;
}

void gate_drop_lookup(struct gate_txn *txn) {
    lookup_cancel(txn->lookup);
    free(txn->lookup);
    txn->lookup = NULL;
}

void gate_enclose(struct gate_txn *txn, struct gate_txn *tunnel) {
    assert(txn->state == GATE_JUDGING);
    if (!tunnel->inner_count++ && gate_has_failed(tunnel)) gate_adopt_refusal(txn, tunnel);
    txn->request.granted = tunnel->request.granted;
    if (host_eq(&txn->request.host, &tunnel->request.host))
        txn->name_state = tunnel->name_state == NAME_RAISED ? NAME_SUSPECT : tunnel->name_state;
    memcpy(txn->approval, tunnel->approval, sizeof txn->approval);
    if (tunnel->lookup && tunnel->lookup->progress == PROGRESS_DONE)
        gate_use_answer(txn, &tunnel->lookup->answer);
}

/* For a transaction that ends without having been admitted. */
static void record_refusal(const struct gate_txn *txn) {
    struct worker *worker = txn->worker;
    if (thinning_is_repeat(&worker->thinning, &txn->request, worker->loop.now_ms)) return;
    if (quota_may_record(txn)) report_decision(txn, false);
}

static bool was_not_sent(const struct gate_txn *txn) {
    enum reason reason = txn->result.verdict.reason;
    return (!txn->position && !txn->inner_count) || txn->is_unreached ||
           reason == REASON_UPSTREAM_PARENT || reason == REASON_CREDENTIAL_UNAVAILABLE ||
           (gate_has_failed(txn) && txn->question_count) ||
           (txn->is_push && (txn->parent ? txn->parent : txn)->status == 401);
}

/* Whether a one-time approval that the transaction spent should serve a retry. */
static bool came_to_nothing(const struct gate_txn *txn) {
    return was_not_sent(txn) || (txn->parent && was_not_sent(txn->parent));
}

static void end_approval_set(struct gate_txn *txn) {
    if (txn->approval_set) approval_set_free(txn->approval_set, came_to_nothing(txn));
    txn->approval_set = NULL;
}

static void fail(struct gate_txn *txn, struct verdict verdict, uint16_t status,
                 const char *detail) {
    lookup_cancel(txn->lookup);
    assert(!gate_has_failed(txn));
    txn->state = GATE_FAILED;
    txn->result.verdict = verdict;
    txn->detail = detail;
    if (!txn->status) txn->status = status ? status : reason_info[verdict.reason].status;
    if (!txn->position) record_refusal(txn);
    end_approval_set(txn);
}

void gate_adopt_refusal(struct gate_txn *txn, const struct gate_txn *refused) {
    assert(gate_has_failed(refused));
    if (gate_has_failed(txn)) return;
    lookup_cancel(txn->lookup);
    txn->state = GATE_FAILED;
    txn->result = refused->result;
    txn->detail = refused->detail;
    txn->status = refused->status;
    txn->answer = refused->answer;
    txn->is_cut_off = refused->is_cut_off;
    txn->question_count = refused->question_count;
    txn->parents_text = buf_with_limit(refused->parents_text.limit);
    if (refused->parents_text.len) buf_add(&txn->parents_text, buf_view(&refused->parents_text));
    memcpy(txn->approval, refused->approval, sizeof txn->approval);
    end_approval_set(txn);
}

static bool is_unanswered(const struct gate_txn *txn) {
    return gate_has_failed(txn) && txn->answer == ANSWER_UNANSWERED;
}

void gate_share_questions(struct gate_txn *const *children, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = 0; /* Children that are alike have one question. */
        while (strcmp(children[first]->approval, children[i]->approval) != 0) first++;
        if (first == i && is_unanswered(children[i])) total += children[i]->question_count;
    }
    for (size_t i = 0; i < count; i++)
        if (is_unanswered(children[i])) children[i]->question_count = total;
}

void gate_note(struct gate_txn *txn, const char *finding) {
    for (struct str rest = buf_view(&txn->findings); rest.len;)
        if (str_eq(str_trim(str_take(&rest, ';')), str_of(finding))) return;
    buf_printf(&txn->findings, "%s%s", txn->findings.len ? "; " : "", finding);
}

bool gate_authenticate(struct gate_txn *txn, const char *cause) {
    struct verdict verdict = policy_judge_client(txn->client ? txn->client->profile : NULL);
    if (verdict_blocks(verdict) && !gate_has_failed(txn)) fail(txn, verdict, 0, cause);
    return !verdict_blocks(verdict);
}

void gate_fail(struct gate_txn *txn, enum reason reason, uint16_t status, const char *detail) {
    if (gate_has_failed(txn)) return;
    if (detail == parse_no_memory || detail == budget_spent) {
        reason = detail == budget_spent ? REASON_LIMIT_EXCEEDED : REASON_OUT_OF_MEMORY;
        status = 0;
    }
    struct verdict verdict = verdict_block(reason, NULL);
    if (reason_info[reason].class == CLASS_UPSTREAM)
        verdict.decision = txn->result.verdict.decision;
    fail(txn, verdict, status, detail);
}

void gate_fail_at_parent(struct gate_txn *txn, const struct parent_refusal *refusal,
                         struct str text) {
    if (gate_has_failed(txn)) return;
    txn->parents_text = buf_with_limit(4 * KIB);
    while (text.len) {
        text_add_printable(&txn->parents_text, str_take(&text, '\n'));
        buf_add_char(&txn->parents_text, '\n');
    }
    txn->is_unreached = true;
    if (reason_info[refusal->reason].status != 403) {
        gate_note(txn, reason_info[refusal->reason].code);
        gate_fail(txn, REASON_UPSTREAM_PARENT, 0, "it could not complete the request");
        return;
    }
    memcpy(txn->approval, refusal->approval, sizeof txn->approval);
    txn->answer = ANSWER_PENDING; /* What was answered here has no bearing on it. */
    fail(txn, verdict_block(refusal->reason, PARENT_RULE), 0, NULL);
}

static bool judge(struct gate_txn *txn) {
    struct worker *worker = txn->worker;
    const struct ranges *own = local_get(&worker->local, &worker->loop);
    if (!own) {
        gate_fail(txn, REASON_LIMIT_EXCEEDED, 0, "this machine's own addresses cannot be listed");
        return false;
    }
    policy_judge(txn->client->profile, &(struct machine){*own, worker->broker->endpoints},
                 &txn->request, txn->lookup ? &txn->lookup->answer : NULL, &txn->result);
    if (parent_resolves(txn->generation->config->parent, &txn->request))
        txn->result.needs_answer = txn->result.may_resolve = false;
    if (!txn->has_address && txn->result.vetted.count) {
        txn->has_address = true;
        txn->address = txn->result.vetted.items[0];
    }
    return true;
}

/* Polls the transaction's questions. After a refusal, *outcome says which one failed and how. */
static enum progress hear(struct gate_txn *txn, struct approval_outcome *outcome) {
    enum progress progress = approval_set_poll(txn->approval_set, outcome);
    if (progress == PROGRESS_PENDING) return progress;
    if (outcome->ruling.id[0] || progress == PROGRESS_FAILED)
        memcpy(txn->approval, outcome->ruling.id, sizeof txn->approval);
    txn->answer = outcome->answer;
    txn->is_cut_off = outcome->ruling.is_cut_off;
    txn->question_count = outcome->open_count;
    return progress;
}

/* Looks for a grant that lifts the policy result's refusal, and puts it in the request's `granted`.
 */
static enum progress find_grant(struct gate_txn *txn, bool may_ask) {
    const struct policy_result *result = &txn->result;
    struct approval_outcome outcome;
    if (txn->state != GATE_AWAITING_GRANT) approval_set_ask_grant(txn, may_ask && result->may_ask);
    enum progress progress = hear(txn, &outcome);
    txn->state = progress == PROGRESS_PENDING ? GATE_AWAITING_GRANT : GATE_JUDGING;
    if (progress != PROGRESS_DONE) return progress;
    return grant_apply(&txn->request, result, protocol_of(str_of(outcome.ruling.protocol)))
               ? PROGRESS_DONE
               : PROGRESS_FAILED;
}

/* With `raises`, each secret in the name is a risk. False: the transaction has failed. */
static bool scan_name(struct gate_txn *txn, bool raises) {
    const struct request *request = &txn->request;
    txn->name_state = NAME_CLEAN;
    if (request->host.is_ip || !host_name_has_room(host_view(&request->host))) return true;
    struct scanner *scanner = secrets_scanner_new(&txn->generation->config->secrets);
    if (!scanner) {
        gate_fail(txn, REASON_OUT_OF_MEMORY, 0, NULL);
        return false;
    }
    host_name_scan(scanner, host_view(&request->host));
    const struct findings *findings = scanner_findings(scanner);
    if (findings->count) txn->name_state = raises ? NAME_RAISED : NAME_SUSPECT;
    for (size_t i = 0; raises && i < findings->count; i++) {
        struct risk risk = risk_of_name(&findings->items[i]);
        gate_raise(txn, &risk);
    }
    scanner_free(scanner);
    return !gate_has_failed(txn);
}

/* Whether the name may go to DNS, or to a parent proxy that resolves it. */
static enum progress clear_name(struct gate_txn *txn) {
    if (txn->name_state == NAME_SUSPECT && !scan_name(txn, true)) return PROGRESS_FAILED;
    if (txn->name_state != NAME_RAISED) return PROGRESS_DONE;
    enum progress progress = gate_await(txn);
    if (progress == PROGRESS_DONE) txn->name_state = NAME_CLEARED;
    return progress;
}

/* Every name that a client gives passes here on its way to DNS. A lookup that is all that the
 * client asked for has no later record, so it gets one now. False: the transaction has failed. */
static bool resolve(struct gate_txn *txn) {
    const struct request *request = &txn->request;
    struct resolver *resolver = txn->worker->resolver;
    enum dns_type type = request->is_lookup ? request->record : DNS_A;
    if (request->is_lookup && lookup_would_leave(resolver, &request->host, type) &&
        !(txn->position = report_decision(txn, true))) {
        gate_fail(txn, REASON_AUDIT_UNAVAILABLE, 0, NULL);
        return false;
    }
    if (!add_lookup(txn)) return false;
    lookup_start(txn->lookup, resolver, &request->host, type, txn->task);
    return true;
}

/* Judges until nothing more can be learned. A refusal is left to the caller. */
static enum progress settle(struct gate_txn *txn, bool may_ask) {
    const struct policy_result *result = &txn->result;
    if (txn->name_state == NAME_UNSCANNED && !scan_name(txn, false)) return PROGRESS_FAILED;
    for (;;) {
        if (txn->lookup && txn->lookup->progress == PROGRESS_PENDING) return PROGRESS_PENDING;
        if (txn->state == GATE_JUDGING && !judge(txn)) return PROGRESS_FAILED;
        bool resolves = !txn->lookup && (result->needs_answer || result->may_resolve);
        if (resolves || (!txn->lookup && !verdict_blocks(result->verdict))) {
            enum progress progress = clear_name(txn);
            if (progress != PROGRESS_DONE) return progress;
        }
        if (resolves) {
            if (!resolve(txn)) return PROGRESS_FAILED;
            continue;
        }
        if (!verdict_blocks(result->verdict)) return PROGRESS_DONE;
        enum progress progress = result->needed_grant ? find_grant(txn, may_ask) : PROGRESS_FAILED;
        if (progress != PROGRESS_DONE) return progress;
    }
}

static const char *explain_answer(enum answer answer) {
    switch (answer) {
    case ANSWER_DENIED: return "a person denied it";
    case ANSWER_FULL: return "too many questions wait for an answer; see `postern approvals`";
    case ANSWER_FAILED: return "the question could not be stored";
    default: return NULL;
    }
}

static void allow(struct gate_txn *txn) {
    assert(!verdict_blocks(txn->result.verdict));
    txn->state = txn->position ? GATE_ADMITTED : GATE_ALLOWED;
    txn->detail = NULL;
}

enum progress gate_judge(struct gate_txn *txn) {
    if (txn->limit_hit) gate_fail(txn, REASON_LIMIT_EXCEEDED, 429, txn->limit_hit);
    if (txn->state >= GATE_ALLOWED) return gate_has_failed(txn) ? PROGRESS_FAILED : PROGRESS_DONE;
    assert(txn->client);
    enum progress progress = settle(txn, true);
    if (progress == PROGRESS_DONE) allow(txn);
    if (progress == PROGRESS_FAILED && !gate_has_failed(txn)) {
        const char *detail = txn->is_cut_off ? CUT_OFF_CAUSE : explain_answer(txn->answer);
        if (!detail && txn->result.needed_grant) detail = txn->detail;
        else if (!detail && txn->lookup) detail = txn->lookup->failure;
        fail(txn, txn->result.verdict, 0, detail);
    }
    return progress;
}

/* Puts in the request what the stored grants give its host. */
static bool has_found_grants(struct gate_txn *txn) {
    struct approval_outcome outcome;
    if (txn->state != GATE_AWAITING_GRANT) approval_set_ask_lookup(txn);
    enum progress progress = approval_set_poll(txn->approval_set, &outcome);
    txn->state = progress == PROGRESS_PENDING ? GATE_AWAITING_GRANT : GATE_JUDGING;
    if (progress == PROGRESS_PENDING) return false;
    if (progress == PROGRESS_DONE) {
        txn->request.granted.direct = protocol_of(str_of(outcome.ruling.protocol));
        txn->request.granted.host = !txn->request.granted.direct;
    }
    end_approval_set(txn);
    return true;
}

enum progress gate_judge_lookup(struct gate_txn *txn) {
    assert(txn->request.is_lookup && txn->state < GATE_ALLOWED);
    if (!txn->lookup && txn->name_state == NAME_UNSCANNED && txn->request.record &&
        !has_found_grants(txn))
        return PROGRESS_PENDING;
    enum progress progress = settle(txn, false);
    if (progress == PROGRESS_DONE) {
        allow(txn);
        const struct lookup *lookup = txn->lookup;
        if (lookup && lookup->failure && !lookup->is_empty) gate_note(txn, lookup->failure);
        else if (lookup && lookup->answer.count && !txn->result.vetted.count)
            gate_note(txn, "it was answered with a fake address");
    } else if (progress == PROGRESS_FAILED && !gate_has_failed(txn) &&
               !policy_defers_lookup(txn->client->profile, &txn->request)) {
        fail(txn, txn->result.verdict, 0, NULL);
    }
    return progress;
}

enum progress gate_judge_direct(struct gate_txn *txn, const char *cause) {
    if (gate_has_failed(txn)) return PROGRESS_FAILED;
    txn->request.is_direct = true;
    txn->detail = cause;
    if (txn->state >= GATE_ALLOWED) txn->state = GATE_JUDGING;
    if (cause) return gate_judge(txn);
    enum progress progress = settle(txn, false);
    if (progress == PROGRESS_PENDING || gate_has_failed(txn)) return progress;
    if (progress == PROGRESS_FAILED) {
        txn->request.is_direct = false;
        approval_set_forget_refusals(txn->approval_set);
        if (!judge(txn)) return progress;
    }
    if (verdict_blocks(txn->result.verdict)) fail(txn, txn->result.verdict, 0, NULL);
    else allow(txn);
    return progress;
}

/* The record has one reason: that of a rule which would have refused it or else, since people
 * search for it, that of a secret on its way out. */
static void mark_for_review(struct gate_txn *txn, struct verdict refusal) {
    if (verdict_is_lifted_rule(txn->result.verdict) || verdict_is_lifted_rule(txn->audit_verdict))
        return;
    if (txn->audit_verdict.decision == DECISION_AUDIT &&
        txn->audit_verdict.reason == category_reason(CATEGORY_SENSITIVE_EGRESS))
        return;
    txn->audit_verdict = (struct verdict){DECISION_AUDIT, refusal.reason, refusal.rule};
}

void gate_apply(struct gate_txn *txn, enum action action, struct verdict refusal,
                const struct risk *risk) {
    assert(txn->state >= GATE_ALLOWED || txn->name_state == NAME_RAISED);
    if (action == ACTION_ALLOW || gate_has_failed(txn)) return;
    txn->is_push |= risk->is_push;
    action = treatment_enforce(txn->client->profile, (struct treatment){action, refusal});
    if (action == ACTION_AUDIT) {
        mark_for_review(txn, refusal);
        gate_note(txn, risk->what);
    } else if (action != ACTION_ASK) {
        txn->approval[0] = '\0';
        fail(txn, refusal, 0, risk->what);
    } else if (!approval_set_ask_risk(txn, risk, refusal)) {
        fail(txn, refusal, 0, explain_answer(ANSWER_FAILED));
    }
}

void gate_raise(struct gate_txn *txn, const struct risk *risk) {
    struct treatment treatment = policy_treats(txn->client->profile, &txn->request, risk);
    gate_apply(txn, treatment.action, treatment.refusal, risk);
}

enum progress gate_await(struct gate_txn *txn) {
    struct approval_outcome outcome;
    if (gate_has_failed(txn)) return PROGRESS_FAILED;
    enum progress progress = txn->approval_set ? hear(txn, &outcome) : PROGRESS_DONE;
    if (progress != PROGRESS_FAILED) return progress;
    const char *detail = explain_answer(outcome.answer);
    fail(txn, outcome.verdict, 0, detail ? detail : outcome.what);
    return progress;
}

bool gate_is_one_time(const struct gate_txn *txn) {
    return approval_set_is_one_time(txn->approval_set);
}

bool gate_waits_for_person(const struct gate_txn *txn) {
    return approval_set_has(txn->approval_set, ANSWER_WAITING);
}

static bool is_refused_by_reload(struct gate_txn *txn) {
    if (txn->reloads_seen == txn->worker->reload_count || !txn->session || txn->parent ||
        txn->has_inner_door || gate_has_failed(txn))
        return false;
    txn->reloads_seen = txn->worker->reload_count;
    struct verdict verdict = recheck_verdict(txn);
    if (!verdict_blocks(verdict)) return false;
    char finding[80];
    snprintf(finding, sizeof finding, "cut by a reload, which refuses it as %s",
             reason_info[verdict.reason].code);
    gate_note(txn, finding);
    /* The log keeps the decision of a tunnel, whose bytes did pass. */
    if (protocol_is_http(txn->request.protocol)) gate_fail(txn, verdict.reason, 0, NULL);
    return true;
}

bool gate_is_revoked(struct gate_txn *txn) {
    if (is_refused_by_reload(txn)) return true;
    if (!txn->approval_set || !approval_set_has(txn->approval_set, ANSWER_REVOKED)) return false;
    if (txn->result.is_raw) gate_note(txn, "cut, as its grant was revoked or ran out");
    else gate_fail(txn, REASON_REVOKED, 0, NULL);
    return true;
}

static void show_traffic(const struct gate_txn *txn, bool has_ended) {
    const struct broker *broker = txn->worker->broker;
    if (broker->on_traffic && txn->position && !txn->parent)
        broker->on_traffic(broker->traffic_context, txn, has_ended);
}

bool gate_admit(struct gate_txn *txn, const struct http_head *head) {
    assert(txn->state >= GATE_ALLOWED);
    if (gate_has_failed(txn)) return false;
    if (txn->parent) head = txn->request.head; /* It names the credential that will carry it. */
    if (head) credential_set_choose(&txn->credentials, txn->client->profile, &txn->request, head);
    if (!txn->position) txn->position = report_decision(txn, !txn->parent);
    if (txn->session && !txn->parent && !txn->reload_waiter.task &&
        (txn->reload_waiter.task = txn->task))
        list_append(&txn->worker->reload_waiters, &txn->reload_waiter.link);
    if (txn->position) txn->state = GATE_ADMITTED;
    else gate_fail(txn, REASON_AUDIT_UNAVAILABLE, 0, NULL);
    show_traffic(txn, false);
    return txn->position;
}

void gate_assert_admitted(const struct gate_txn *txn) {
    assert(txn->state == GATE_ADMITTED && txn->position);
}

/* Whether it is in the log now. */
static bool record_end(struct gate_txn *txn) {
    if (txn->position && !txn->parent) report_outcome(txn);
    if (txn->position || gate_has_failed(txn)) return true;
    if (txn->request.is_lookup) return false; /* It did not leave. */
    if (txn->inner_count || (txn->state != GATE_ALLOWED && !txn->lookup)) return false;
    /* Nothing was sent, but the name may have gone to DNS. */
    if (!txn->detail && !txn->findings.len)
        gate_note(txn, txn->parent ? "it was not sent on"
                                   : "the client left before a request was sent on");
    record_refusal(txn);
    return true;
}

static void count_in_metrics(const struct gate_txn *txn) {
    struct worker *worker = txn->worker;
    struct verdict verdict = report_verdict(txn), own = txn->result.verdict;
    const struct client *client = txn->client ? txn->client : txn->generation->anonymous;
    if (client->quota) quota_state_count(client->quota, verdict);
    if (txn->parent && !gate_has_failed(txn)) return;
    metrics_count(&worker->metrics, verdict_is_lifted_rule(own) ? REASON_ALLOWED : own.reason,
                  worker->loop.now_ms - txn->started_ms, txn->bytes_in, txn->bytes_out);
}

void gate_close(struct gate_txn *txn) {
    struct worker *worker = txn->worker;
    end_approval_set(txn);
    show_traffic(txn, true);
    if (record_end(txn) && txn->state >= GATE_ALLOWED) count_in_metrics(txn);
    if (txn->reload_waiter.task) list_remove(&txn->reload_waiter.link);
    gate_drop_lookup(txn);
    buf_free(&txn->findings);
    buf_free(&txn->parents_text);
    if (!txn->parent) worker_release(worker, txn->generation);
}
