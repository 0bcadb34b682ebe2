/* The answering side of approvals.h. */
#include "approval/approvals.h"

#include <stdlib.h>

#include "approval/pins.h"
#include "approval/row.h"
#include "audit/chain.h"
#include "audit/event.h"
#include "audit/journal_commit.h"
#include "base/units.h"
#include "store/ephemeral.h"
#include "store/liveness_lock.h"

#define GRANTS_MAX 4096
#define DENIAL_MS (10 * MINUTE_MS)

const char *approval_scope_name(enum approval_scope scope) {
    static const char *const names[] = {"once", "run", "timed", "always"};
    return names[scope];
}

bool grant_duration_parse(struct str text, struct grant_duration *duration, struct error *err) {
    *duration = (struct grant_duration){.scope = SCOPE_TIMED};
    for (enum approval_scope scope = SCOPE_ONCE; scope <= SCOPE_ALWAYS; scope++)
        if (str_ieq(text, str_of(approval_scope_name(scope)))) duration->scope = scope;
    return duration->scope != SCOPE_TIMED ||
           units_parse_duration(text, &duration->duration_ms, err) ||
           error_set(err, "\"%.*s\" is not once, run, always or a duration like 12h",
                     STR_ARG(text));
}

/* Moves its strings from the store to the arena. */
static void keep(struct arena *arena, struct approval *approval) {
    struct question *question = &approval->question;
#define AS_PLACE(id, name) &question->about.name,
    struct str *texts[] = {RECORD_TEXTS(AS_PLACE) & question->asker, &question->thing,
                           &question->action};
    for (size_t i = 0; i < COUNT(texts); i++)
        if (texts[i]->len) texts[i]->ptr = arena_copy(arena, *texts[i]);
}

static int compare_age(const void *a, const void *b) {
    uint64_t first = ((const struct approval *)a)->question.about.time_ms,
             second = ((const struct approval *)b)->question.about.time_ms;
    return (first > second) - (first < second);
}

/* It needs no id, so that a client shows as waiting from the moment that its question is stored. */
static struct str waiting_name(const struct question *question, struct buf *name) {
    const struct record *about = &question->about;
    const struct str parts[] = {about->subject, about->reason, about->host, question->thing,
                                question->action};
    buf_printf(name, "waiting %ju", (uintmax_t)about->port);
    for (size_t i = 0; i < COUNT(parts); i++) buf_add(name, str_first(parts[i], UINT8_MAX));
    return buf_view(name);
}

int approvals_enter_waiting(const struct store *store, const struct question *question) {
    AUTO(buf_free) struct buf name = buf_with_limit(2 * KIB);
    return liveness_lock_enter(store, waiting_name(question, &name));
}

enum client_state approval_client(const struct store *store, const struct question *question) {
    AUTO(buf_free) struct buf name = buf_with_limit(2 * KIB);
    if (liveness_lock_has(store, waiting_name(question, &name))) return CLIENT_WAITING;
    return question->about.run.len && liveness_lock_has(store, question->asker) ? CLIENT_REFUSED
                                                                                : CLIENT_GONE;
}

bool approvals_is_waiting(struct store *store, struct str id) {
    AUTO(txn_abort) struct txn txn = txn_read(store);
    struct approval approval;
    return approval_get(&txn, id, &approval) && approval.state == APPROVAL_WAITING &&
           approval_is_current(store, &approval, clock_wall_ms());
}

struct listing {
    enum approval_state state;
    struct arena *arena;
    struct approvals *list;
    struct error *err;
};

static bool add_to_list(struct store *store, void *context) {
    const struct listing *listing = context;
    struct approvals *list = listing->list;
    struct txn txn = txn_read(store);
    uint64_t now_ms = clock_wall_ms();
    for (struct approval each = {0}; approval_next(&txn, &each);) {
        if (each.state != listing->state || !approval_is_current(store, &each, now_ms)) continue;
        keep(listing->arena, &each);
        if (each.state == APPROVAL_WAITING) each.client = approval_client(store, &each.question);
        ARENA_PUSH(listing->arena, list, each);
    }
    if (list->count) qsort(list->items, list->count, sizeof *list->items, compare_age);
    return txn_finish(&txn, listing->err);
}

bool approvals_list(struct store *store, enum approval_state state, struct arena *arena,
                    struct approvals *list, struct error *err) {
    *list = (struct approvals){0};
    return add_to_list(store, &(struct listing){state, arena, list, err});
}

bool approvals_list_all(struct store *store, enum approval_state state, struct arena *arena,
                        struct approvals *list, struct error *err) {
    return approvals_list(store, state, arena, list, err) &&
           ephemeral_visit(store->path, add_to_list, &(struct listing){state, arena, list, err});
}

static bool is_about_pin(const struct question *question) {
    return str_eq(question->about.reason, str_of(reason_info[REASON_TOOL_CHANGED].code));
}

/* Stores the approval, and records what was done to it. */
static bool commit(struct txn *txn, struct approval *approval, enum reason deed, const char *by,
                   struct arena *arena, struct error *err) {
    char until[CLOCK_TEXT_SIZE];
    approval->question.about.actor = event_actor();
    approval_put(txn, approval);
    struct record record = approval->question.about;
    bool grants = approval->state == APPROVAL_GRANTED;
    if (is_about_pin(&approval->question) && approval->scope == SCOPE_ALWAYS)
        pins_settle(txn, record.host, approval->question.thing, grants);
    record.command = STR(""); /* The log has commands only as audit.commands says. */
    record.bytes_out = 0;     /* It is the size that was asked about, and nothing was sent. */
    record.approval = str_of(approval->id);
    struct verdict verdict = {grants ? DECISION_ALLOW : DECISION_BLOCK, deed,
                              arena_copy(arena, record.reason)};
    if (grants)
        record.detail = str_of(
            arena_printf(arena, "%s%s%s%.*s", approval->scope == SCOPE_TIMED ? "until " : "",
                         approval->scope == SCOPE_TIMED ? clock_format(approval->expires_ms, until)
                                                        : approval_scope_name(approval->scope),
                         record.detail.len ? ": " : "", STR_ARG(record.detail)));
    struct chain chain = chain_open(txn);
    chain_append_event(&chain, by, verdict, record);
    chain_close(&chain);
    return txn_finish(txn, err);
}

static const char *normal_id(struct arena *arena, struct str id) {
    char *lower = arena_copy(arena, str_trim(id));
    for (char *at = lower; *at; at++) *at = char_lower(*at);
    return lower;
}

/* states has a bit for each that it may be in. */
static bool find(struct txn *txn, struct str id, unsigned states, struct arena *arena,
                 struct approval *approval, struct error *err) {
    static const char *const words[] = {"still waits for an answer", "is approved already",
                                        "was approved and used", "was denied", "was revoked"};
    const char *lister = states & 1U << APPROVAL_WAITING ? "approvals" : "grants";
    approvals_prune(txn, clock_wall_ms());
    struct str name = str_of(normal_id(arena, id)), alias;
    if (name.len < APPROVAL_ID_SIZE &&
        txn_get(txn, TABLE_META, str_of(arena_printf(arena, APPROVAL_ALIAS_PREFIX "%s", name.ptr)),
                &alias))
        name = str_of(arena_copy(arena, alias));
    if (!approval_get(txn, name, approval))
        return txn_finish(txn, err) &&
               error_set(err, "nothing has the id \"%.*s\", or it has expired; see `postern %s`",
                         STR_ARG(id), lister);
    keep(arena, approval);
    if (approval_is_fleets(approval))
        return error_set(
            err, "%s comes from the fleet; an administrator ends it with `postern revoke --fleet`",
            approval->id);
    return (states & 1U << approval->state) ||
           error_set(err, "%s %s; see `postern %s`", approval->id, words[approval->state], lister);
}

static bool give(struct txn *txn, struct approval *approval, const struct grant_duration *duration,
                 struct error *err) {
    static const struct grant_duration for_good = {SCOPE_ALWAYS};
    struct question *question = &approval->question;
    uint64_t now_ms = clock_wall_ms();
    size_t count = 0;
    for (struct approval each = {0}; approval_next(txn, &each);)
        count += each.state == APPROVAL_GRANTED;
    if (count >= GRANTS_MAX)
        return error_set(err, "there are %d grants; end some with `postern revoke`", GRANTS_MAX);
    if (question->about.address.len && duration->scope > SCOPE_RUN)
        return error_set(err,
                         "%.*s is a private address, which is approved only once or with --for "
                         "run; to open it for good, add it to network.allow_ranges",
                         STR_ARG(question->about.address));
    /* A definition is accepted, and not one use of it. */
    if (is_about_pin(question) && duration->scope == SCOPE_ONCE) duration = &for_good;
    if (duration->any_path && duration->scope == SCOPE_ONCE)
        return error_set(err, "a one-time approval fits one path; add --for");
    approval->state = APPROVAL_GRANTED;
    approval->scope = duration->scope;
    approval->count = 0;
    question->about.time_ms = now_ms;
    question->keeps_action &= !duration->any_path;
    if (duration->scope != SCOPE_ONCE && !question->keeps_action)
        question->about.method = question->about.path = STR("");
    if (duration->scope != SCOPE_ONCE && question->about.operation.len)
        question->about.command = STR(""); /* It covers more than the arguments that were shown. */
    bool is_bound = duration->scope == SCOPE_RUN && liveness_lock_has(txn->store, question->asker);
    if (!is_bound) question->asker = question->about.run = STR("");
    approval->expires_ms = is_bound || duration->scope == SCOPE_ALWAYS ? 0
                           : duration->scope == SCOPE_TIMED ? now_ms + duration->duration_ms
                                                            : now_ms + APPROVAL_ONCE_MS;
    return true;
}

/* Drops the other questions that a lasting grant answers. */
static void drop_answered(struct txn *txn, const struct approval *grant) {
    const struct question *given = &grant->question;
    if (grant->scope == SCOPE_ONCE || given->keeps_action) return;
    for (struct approval each = {0}; approval_next(txn, &each);)
        if (each.state == APPROVAL_WAITING && questions_agree(&each.question, given) &&
            (!given->asker.len || str_eq(each.question.asker, given->asker)))
            txn_delete(txn, TABLE_APPROVALS, str_of(each.id));
}

/* What a person does to the entry with an id. */
struct deed {
    bool (*apply)(struct store *store, const struct deed *deed);
    struct str id;
    const char *by;
    struct arena *arena;
    struct approval *result;
    struct error *err;
    struct grant_duration duration;
    bool is_done;
};

static bool apply_if_there(struct store *store, void *context) {
    struct deed *deed = context;
    struct approval found;
    struct txn txn = txn_read(store);
    bool is_there = approval_get(&txn, str_of(normal_id(deed->arena, deed->id)), &found);
    txn_abort(&txn);
    if (!is_there) return true;
    if (deed->duration.scope > SCOPE_RUN) deed->duration.scope = SCOPE_RUN;
    deed->is_done = deed->apply(store, deed);
    return false;
}

static bool apply_anywhere(struct store *store, struct deed deed) {
    return ephemeral_visit(store->path, apply_if_there, &deed) ? deed.apply(store, &deed)
                                                               : deed.is_done;
}

static bool approve(struct store *store, const struct deed *deed) {
    AUTO(txn_abort) struct txn txn = txn_write_after_journals(store);
    if (!find(&txn, deed->id, 1U << APPROVAL_WAITING | 1U << APPROVAL_DENIED, deed->arena,
              deed->result, deed->err) ||
        !give(&txn, deed->result, &deed->duration, deed->err))
        return false;
    drop_answered(&txn, deed->result);
    return commit(&txn, deed->result, REASON_APPROVED, deed->by, deed->arena, deed->err);
}

bool approvals_approve(struct store *store, struct str id, const struct grant_duration *duration,
                       const char *by, struct arena *arena, struct approval *result,
                       struct error *err) {
    return apply_anywhere(store, (struct deed){approve, id, by, arena, result, err, *duration});
}

static bool deny(struct store *store, const struct deed *deed) {
    AUTO(txn_abort) struct txn txn = txn_write_after_journals(store);
    if (!find(&txn, deed->id, 1U << APPROVAL_WAITING, deed->arena, deed->result, deed->err))
        return false;
    deed->result->state = APPROVAL_DENIED;
    deed->result->expires_ms = clock_wall_ms() + DENIAL_MS;
    return commit(&txn, deed->result, REASON_DENIED, deed->by, deed->arena, deed->err);
}

bool approvals_deny(struct store *store, struct str id, const char *by, struct arena *arena,
                    struct approval *result, struct error *err) {
    return apply_anywhere(store, (struct deed){deny, id, by, arena, result, err});
}

bool approvals_grant(struct store *store, const struct question *question,
                     const struct grant_duration *duration, const char *by, struct arena *arena,
                     struct approval *result, struct error *err) {
    AUTO(txn_abort) struct txn txn = txn_write_after_journals(store);
    approvals_prune(&txn, clock_wall_ms());
    *result = (struct approval){.question = *question};
    for (struct approval each = {0}; approval_next(&txn, &each);)
        if (each.state == APPROVAL_GRANTED && !approval_is_fleets(&each) &&
            questions_agree(&each.question, question) &&
            str_eq(each.question.about.protocol, question->about.protocol))
            memcpy(result->id, each.id, sizeof each.id);
    if (!give(&txn, result, duration, err)) return false;
    drop_answered(&txn, result);
    return commit(&txn, result, REASON_GRANTED, by, arena, err);
}

static bool revoke_grant(struct store *store, const struct deed *deed) {
    AUTO(txn_abort) struct txn txn = txn_write_after_journals(store);
    if (!find(&txn, deed->id, 1U << APPROVAL_GRANTED | 1U << APPROVAL_SPENT, deed->arena,
              deed->result, deed->err))
        return false;
    deed->result->state = APPROVAL_REVOKED;
    deed->result->expires_ms = clock_wall_ms() + DAY_MS;
    return commit(&txn, deed->result, REASON_REVOKED, deed->by, deed->arena, deed->err);
}

bool approvals_revoke(struct store *store, struct str id, const char *by, struct arena *arena,
                      struct approval *result, struct error *err) {
    return apply_anywhere(store, (struct deed){revoke_grant, id, by, arena, result, err});
}
