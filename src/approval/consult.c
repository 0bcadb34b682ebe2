/* The asking side of approvals.h. */
#include "approval/row.h"
#include "store/ephemeral.h"
#include "store/liveness_lock.h"

#define SERIES_MS (15 * MINUTE_MS)
/* So long, the connection that a one-time approval let in can be revoked. */
#define SPENT_MS DAY_MS
/* A client that retries in a loop costs one commit in this time. */
#define REPEAT_MS 200
/* Part of a body may have left each time. */
#define REFUNDS_MAX 8

struct survey {
    struct approval grant, same; /* Each has an id if there is one. */
    size_t waiting, waiting_for_subject;
    bool lacks_fleet; /* A grant fits that cannot be used without the fleet. */
};

static bool is_tcp(const struct question *question) {
    return str_eq(question->about.protocol, STR("tcp"));
}

/* What the approval gives now. False: nothing. */
static bool read_terms(const struct approval *grant, struct grant_terms *terms) {
    const struct question *given = &grant->question;
    *terms = question_terms(given);
    terms->protocol = protocol_of(given->about.protocol);
    if (grant->scope != SCOPE_ONCE && !given->keeps_action) terms->action = STR("");
    /* Once spent, it serves only the rest of its series or of its run. */
    if (grant->state == APPROVAL_SPENT) return given->is_series || !grant->expires_ms;
    if (grant->scope != SCOPE_RUN) terms->asker = STR("");
    return grant->state == APPROVAL_GRANTED;
}

bool approval_fits(const struct approval *grant, const struct question *question) {
    struct grant_terms given, asked = question_terms(question);
    return read_terms(grant, &given) && grant_fits(&given, &asked);
}

bool approval_needs_taking(const struct approval *grant) {
    return grant->state == APPROVAL_GRANTED &&
           (grant->scope == SCOPE_ONCE ||
            (grant->scope == SCOPE_RUN && !grant->question.asker.len));
}

bool approval_asks(const struct approval *approval, const struct question *question) {
    const struct question *stored = &approval->question;
    return (approval->state == APPROVAL_WAITING || approval->state == APPROVAL_DENIED) &&
           questions_agree(stored, question) && str_eq(stored->action, question->action) &&
           str_eq(stored->about.protocol, question->about.protocol);
}

static bool needs_claiming(const struct approval *grant) {
    return approval_is_fleets(grant) && grant->custody != CUSTODY_HERE &&
           approval_needs_taking(grant);
}

/* A node that has long been cut off cannot know that the fleet has not revoked it. */
static bool has_lapsed(struct txn *txn, const struct approval *grant, uint64_t now_ms) {
    uint64_t until_ms;
    return approval_is_fleets(grant) &&
           !(txn_get_number(txn, TABLE_META, FLEET_LEASE_KEY, &until_ms) && now_ms < until_ms);
}

static bool is_cut_off(struct txn *txn) {
    uint64_t until_ms;
    return txn_get_number(txn, TABLE_META, FLEET_LEASE_KEY, &until_ms) &&
           !liveness_lock_has(txn->store, LIVENESS_FLEET);
}

/* Of the one-time approvals, one that is here already comes first. */
static int merit(const struct approval *grant) {
    if (!grant->id[0]) return 0;
    return 1 + is_tcp(&grant->question) + 2 * !needs_claiming(grant) +
           4 * !approval_needs_taking(grant);
}

static void survey(struct txn *txn, const struct question *asked, uint64_t now_ms,
                   struct survey *found) {
    *found = (struct survey){0};
    for (struct approval each = {0}; approval_next(txn, &each);) {
        const struct question *question = &each.question;
        bool agrees = questions_agree(question, asked);
        bool waits = each.state == APPROVAL_WAITING;
        if ((!agrees && !waits) || !approval_is_current(txn->store, &each, now_ms)) continue;
        found->waiting += waits;
        found->waiting_for_subject +=
            waits && str_eq(question->about.subject, asked->about.subject);
        if (!agrees) continue;
        if (approval_asks(&each, asked)) found->same = each;
        if (!approval_fits(&each, asked)) continue;
        if (has_lapsed(txn, &each, now_ms) ||
            (needs_claiming(&each) && (asked->claims_nothing || is_cut_off(txn))))
            found->lacks_fleet = true;
        else if (merit(&each) > merit(&found->grant)) found->grant = each;
    }
}

static void rule(struct consultation *ruling, enum standing standing,
                 const struct approval *approval) {
    ruling->standing = standing;
    memcpy(ruling->id, approval->id, sizeof ruling->id);
    str_copy(ruling->protocol, sizeof ruling->protocol, approval->question.about.protocol);
}

static void take(struct approval *grant, const struct question *asked, uint64_t now_ms) {
    grant->question.asker = asked->asker;
    grant->question.about.run = asked->about.run;
    grant->expires_ms = 0;
    if (grant->scope == SCOPE_RUN) return;
    grant->state = APPROVAL_SPENT;
    if (!asked->is_for_run)
        grant->expires_ms = now_ms + (grant->question.is_series ? SERIES_MS : SPENT_MS);
}

static void rule_on_lookup(struct txn *txn, const struct question *question, uint64_t now_ms,
                           struct consultation *ruling) {
    struct grant_terms given, asked = question_terms(question);
    *ruling = (struct consultation){0};
    for (struct approval each = {0}; approval_next(txn, &each);) {
        if (!read_terms(&each, &given) || !grant_opens_host(&given, &asked) ||
            !approval_is_current(txn->store, &each, now_ms) || has_lapsed(txn, &each, now_ms))
            continue;
        rule(ruling, STANDING_GRANTED, &each);
        if (!str_eq(given.reason, str_of(reason_info[grant_reason(NEEDS_HOST_GRANT)].code))) return;
        ruling->protocol[0] = '\0';
    }
}

/* Rules on the question. True: that holds only once *change is stored. */
static bool decide(struct txn *txn, const struct question *asked, enum asking asking,
                   struct consultation *ruling, struct approval *change) {
    uint64_t now_ms = clock_wall_ms();
    if (asked->is_for_lookup) {
        rule_on_lookup(txn, asked, now_ms, ruling);
        return false;
    }
    struct survey found;
    survey(txn, asked, now_ms, &found);
    *ruling = (struct consultation){.grants_given = approvals_grants_given(txn)};
    if (found.grant.id[0]) {
        *change = found.grant;
        rule(ruling, STANDING_GRANTED, change);
        if (!approval_needs_taking(change)) return false;
        if (needs_claiming(change)) {
            ruling->standing = STANDING_CLAIMING;
            change->custody = CUSTODY_CLAIMED;
            return found.grant.custody == CUSTODY_FLEET;
        }
        take(change, asked, now_ms);
        ruling->is_spent = change->state == APPROVAL_SPENT;
        return true;
    }
    ruling->is_cut_off = found.lacks_fleet;
    if (asking == ASK_NEVER) return false;
    *change = found.same;
    if (change->id[0]) {
        bool is_denied = change->state == APPROVAL_DENIED;
        bool is_fresh = change->count > 9 && change->expires_ms + REPEAT_MS > now_ms + QUESTION_MS;
        rule(ruling, is_denied ? STANDING_DENIED : STANDING_WAITING, change);
        if (is_denied || asking == ASK_AGAIN || is_fresh) return false;
    } else if (found.waiting >= QUESTIONS_MAX ||
               found.waiting_for_subject >= QUESTIONS_A_SUBJECT_MAX) {
        return false;
    }
    ruling->standing = STANDING_WAITING;
    ruling->is_new = !change->id[0];
    uint64_t first_ms = ruling->is_new ? now_ms : change->question.about.time_ms;
    change->question = *asked;
    change->question.about.time_ms = first_ms;
    change->expires_ms = now_ms + QUESTION_MS;
    change->count++;
    return true;
}

/* Two lookups by key, where deciding again would read the whole table. */
static bool still_waits(struct txn *txn, const struct consultation *ruling) {
    struct approval stored;
    return approvals_grants_given(txn) == ruling->grants_given &&
           approval_get(txn, str_of(ruling->id), &stored) && stored.state == APPROVAL_WAITING &&
           approval_is_current(txn->store, &stored, clock_wall_ms());
}

static bool peek(struct store *store, const struct question *question, struct consultation *ruling,
                 struct error *err) {
    struct approval change;
    struct txn txn = txn_read(store);
    decide(&txn, question, ASK_NEVER, ruling, &change);
    if (ruling->standing == STANDING_CLAIMING) ruling->standing = STANDING_GRANTED;
    return txn_finish(&txn, err);
}

bool approvals_peek(struct store *store, const struct question *question,
                    struct consultation *ruling, struct error *err) {
    struct store *usual = ephemeral_usual_store(store);
    return peek(store, question, ruling, err) &&
           (!usual || ruling->standing == STANDING_GRANTED || peek(usual, question, ruling, err));
}

static bool consult(struct store *store, const struct question *question, enum asking asking,
                    struct consultation *ruling, struct error *err) {
    struct approval change;
    struct txn txn = txn_read(store);
    if (!(asking == ASK_AGAIN && still_waits(&txn, ruling)) &&
        decide(&txn, question, asking, ruling, &change)) {
        txn_abort(&txn);
        txn = txn_write(store); /* Another process may have come first, so decide again. */
        if (decide(&txn, question, asking, ruling, &change)) {
            approval_put(&txn, &change);
            memcpy(ruling->id, change.id, sizeof ruling->id);
            approvals_prune(&txn, clock_wall_ms());
        }
    }
    if (ruling->standing == STANDING_WAITING) ruling->is_cut_off |= is_cut_off(&txn);
    if (txn_finish(&txn, err)) return true;
    *ruling = (struct consultation){0};
    return false;
}

bool approvals_consult(struct store *store, const struct question *question, enum asking asking,
                       struct consultation *ruling, struct error *err) {
    struct store *usual = ephemeral_usual_store(store);
    struct consultation standing = {0}, own;
    /* The run's own grant comes first, so that no standing one is spent in its place. */
    if (usual && peek(store, question, &own, err) &&
        (own.standing != STANDING_GRANTED || (question->is_for_lookup && !own.protocol[0])) &&
        consult(usual, question, ASK_NEVER, &standing, err) &&
        (standing.standing == STANDING_GRANTED || standing.standing == STANDING_CLAIMING)) {
        *ruling = standing;
        return true;
    }
    return consult(store, question, asking, ruling, err);
}

static bool refund(struct store *store, struct str id, struct error *err) {
    struct txn txn = txn_write(store);
    struct approval approval;
    if (approval_get(&txn, id, &approval) && approval.state == APPROVAL_SPENT &&
        approval.count++ < REFUNDS_MAX) {
        approval.state = APPROVAL_GRANTED;
        approval.expires_ms = approval.question.about.time_ms + APPROVAL_ONCE_MS;
        approval_put(&txn, &approval);
    }
    return txn_finish(&txn, err);
}

bool approvals_refund(struct store *store, struct str id, struct error *err) {
    struct store *usual = ephemeral_usual_store(store);
    return refund(store, id, err) && (!usual || refund(usual, id, err));
}

/* Any question names a protocol, but only these grant it. */
static bool grants_protocol(const struct record *about, struct str protocol) {
    bool is_direct = false;
    for (enum needed_grant kind = NEEDS_DIRECT_GRANT; kind <= NEEDS_PRIVATE_GRANT; kind++)
        is_direct |= str_eq(about->reason, str_of(reason_info[grant_reason(kind)].code));
    return is_direct && str_eq(about->protocol, protocol);
}

static bool find_for_run(struct store *store, struct str protocol, struct str subject,
                         struct str run, char id[APPROVAL_ID_SIZE]) {
    AUTO(txn_abort) struct txn txn = txn_read(store);
    for (struct approval each = {0}; approval_next(&txn, &each);) {
        const struct record *about = &each.question.about;
        bool is_ours = str_eq(about->run, run);
        bool holds = each.state == APPROVAL_SPENT
                         ? is_ours
                         : each.state == APPROVAL_GRANTED && (is_ours || !each.question.asker.len);
        if (holds && grants_protocol(about, protocol) && str_eq(about->subject, subject) &&
            approval_is_current(store, &each, clock_wall_ms()) &&
            !has_lapsed(&txn, &each, clock_wall_ms()))
            return memcpy(id, each.id, sizeof each.id);
    }
    return false;
}

bool approvals_find_for_run(struct store *store, struct str protocol, struct str subject,
                            struct str run, char id[APPROVAL_ID_SIZE]) {
    struct store *usual = ephemeral_usual_store(store);
    return find_for_run(store, protocol, subject, run, id) ||
           (usual && find_for_run(usual, protocol, subject, run, id));
}

bool approvals_still_hold(struct txn *txn, const struct consultation *ruling) {
    struct approval grant;
    if (!approval_get(txn, str_of(ruling->id), &grant)) {
        struct store *usual = ephemeral_usual_store(txn->store);
        if (!usual) return ruling->is_spent;
        AUTO(txn_abort) struct txn standing = txn_read(usual);
        if (!approval_get(&standing, str_of(ruling->id), &grant))
            return ruling->is_spent && !standing.failure;
        if (has_lapsed(&standing, &grant, clock_wall_ms())) return false;
    } else if (has_lapsed(txn, &grant, clock_wall_ms())) {
        return false;
    }
    return grant.state != APPROVAL_REVOKED &&
           (grant.scope != SCOPE_TIMED || clock_wall_ms() < grant.expires_ms);
}
