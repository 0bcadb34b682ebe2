#include "broker/gate.h"

#include "broker/report.h"

void gate_open(struct passage *passage, struct worker *worker, struct task *task,
               const struct client *client, const char *backend) {
    *passage = (struct passage){.worker = worker,
                                .task = task,
                                .client = client,
                                .backend = backend,
                                .started_ms = worker->loop.now_ms};
}

void gate_enclose(struct passage *passage, struct passage *tunnel) {
    if (!tunnel->inner_count++ && gate_has_failed(tunnel)) {
        passage->judgement = tunnel->judgement;
        passage->detail = tunnel->detail;
        passage->status = tunnel->status;
        passage->is_judged = passage->is_recorded = true;
    }
    if (!tunnel->has_lookup || tunnel->lookup.progress != PROGRESS_DONE) return;
    passage->lookup = (struct lookup){.progress = PROGRESS_DONE, .answer = tunnel->lookup.answer};
    passage->has_lookup = true;
}

static bool record_decision(struct passage *passage, bool awaits_outcome) {
    passage->is_recorded = true;
    uint64_t ticket = report_decision(passage, awaits_outcome);
    if (awaits_outcome) passage->ticket = ticket;
    return ticket;
}

static void fail(struct passage *passage, struct verdict verdict, uint16_t status,
                 const char *detail) {
    lookup_cancel(&passage->lookup);
    passage->is_judged = true;
    passage->judgement.verdict = verdict;
    passage->detail = detail;
    if (!passage->status) passage->status = status ? status : reason_info[verdict.reason].status;
    if (!passage->is_recorded) record_decision(passage, false);
}

/* Whether the origin or the network failed, after the rules had allowed the request. */
static bool is_mishap(enum reason reason) {
    return reason == REASON_UPSTREAM_UNREACHABLE || reason == REASON_UPSTREAM_TIMEOUT ||
           reason == REASON_UPSTREAM_TLS || reason == REASON_UPSTREAM_CLOSED ||
           reason == REASON_UPSTREAM_BAD_REPLY;
}

void gate_fail(struct passage *passage, enum reason reason, uint16_t status, const char *detail) {
    if (gate_has_failed(passage)) return;
    struct verdict verdict = verdict_block(reason, NULL);
    if (is_mishap(reason)) verdict.decision = passage->judgement.verdict.decision;
    fail(passage, verdict, status, detail);
}

static enum progress judge(struct passage *passage, const struct addresses *answer) {
    struct worker *worker = passage->worker;
    struct judgement *judgement = &passage->judgement;
    const struct ranges *own = local_get(&worker->local, &worker->loop);
    if (!own) {
        gate_fail(passage, REASON_LIMIT_EXCEEDED, 0,
                  "this machine's own addresses cannot be listed");
        return PROGRESS_FAILED;
    }
    policy_judge(passage->client->profile, &(struct machine){*own, worker->broker->endpoints},
                 &passage->request, answer, judgement);
    if (judgement->needs_answer) return PROGRESS_PENDING;
    passage->is_judged = true;
    passage->has_address = judgement->vetted.count;
    if (passage->has_address) passage->address = judgement->vetted.items[0];
    if (!verdict_blocks(judgement->verdict)) return PROGRESS_DONE;
    fail(passage, judgement->verdict, 0, passage->lookup.failure);
    return PROGRESS_FAILED;
}

enum progress gate_judge(struct passage *passage) {
    if (passage->is_judged) return gate_has_failed(passage) ? PROGRESS_FAILED : PROGRESS_DONE;
    if (!passage->has_lookup) {
        enum progress by_name = judge(passage, NULL);
        if (by_name != PROGRESS_PENDING) return by_name;
        passage->has_lookup = true;
        lookup_start(&passage->lookup, passage->worker->resolver, &passage->request.host,
                     passage->task);
    }
    return passage->lookup.progress == PROGRESS_PENDING ? PROGRESS_PENDING
                                                        : judge(passage, &passage->lookup.answer);
}

bool gate_admit(struct passage *passage, const struct http_head *head) {
    if (head) loan_choose(&passage->loan, passage->client->profile, &passage->request, head);
    if (record_decision(passage, true)) return true;
    gate_fail(passage, REASON_AUDIT_UNAVAILABLE, 0, NULL);
    return false;
}

void gate_close(struct passage *passage) {
    lookup_cancel(&passage->lookup);
    if (passage->ticket) {
        report_outcome(passage);
    } else if (!passage->is_recorded && !passage->inner_count &&
               (passage->is_judged || passage->has_lookup)) {
        /* Nothing was sent, but the name may have gone to DNS. */
        if (!passage->detail) passage->detail = "the client left before a request was sent on";
        record_decision(passage, false);
    }
}
