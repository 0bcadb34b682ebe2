#include "fleet/queue.h"

#include <stdio.h>

#include "base/encoding.h"
#include "base/file.h"
#include "fleet/message.h"
#include "fleet/rows.h"
#include "store/liveness_lock.h"

#define FLEET_QUESTIONS_MAX 4096
#define ASKERS_MAX 1024
/* So long, a claimed approval can be revoked, and a question's id is kept from being used again. */
#define REMEMBERED_MS DAY_MS
#define ALIAS_KEY_SIZE (sizeof APPROVAL_ALIAS_PREFIX + APPROVAL_ID_SIZE)

struct locks {
    int *items;
    size_t count;
    struct arena arena;
};

/* What a node reported last. */
struct reporter {
    char id[MEMBER_ID_SIZE];
    uint64_t heard_ms;
    json_t *questions; /* An object whose keys are the fleet's ids of those that wait. */
    /* Its processes and held requests, shown to the commands as if they were on this machine. */
    struct locks locks;
};

/* What a new question could join or be answered by. The table is read once for a whole report. */
struct matches {
    bool is_made;
    struct table ids; /* Of struct strings, by match_key. */
    size_t waiting, nodes_own;
};

/* One pass over a report. Most change nothing, so the first pass only reads. */
struct visit {
    struct fleet_queue *queue;
    const struct member *member;
    struct str instance;
    struct txn txn;
    bool may_write, must_write;
    json_t *answers, *questions;
    struct matches matches;
    struct arena arena;
    uint64_t now_ms;
};

static void locks_free(struct locks *locks) {
    for (size_t i = 0; i < locks->count; i++) fd_close(&locks->items[i]);
    arena_free(&locks->arena);
    *locks = (struct locks){0};
}

static struct reporter *reporter_of(struct fleet_queue *queue, const struct member *member) {
    struct reporter *reporter = table_get(&queue->by_id, str_of(member->id));
    if (reporter) return reporter;
    reporter = arena_alloc(&queue->arena, 1, sizeof *reporter);
    str_copy(reporter->id, sizeof reporter->id, str_of(member->id));
    ARENA_PUSH(&queue->arena, &queue->reporters, reporter);
    table_must_put(&queue->by_id, str_of(reporter->id), reporter);
    return reporter;
}

static bool can_write(struct visit *visit) {
    visit->must_write = true;
    return visit->may_write;
}

static bool get_current(struct visit *visit, struct str id, struct approval *approval) {
    return approval_get(&visit->txn, id, approval) &&
           approval_is_current(visit->txn.store, approval, visit->now_ms);
}

static bool read_question(struct visit *visit, const json_t *object, struct approval *asked) {
    return approval_from_message(object, &visit->arena, asked) &&
           member_speaks_for(visit->member, asked->question.about.subject) &&
           is_random_name(asked->question.asker);
}

/* Equal for those that agree. A grant may fit any action, so its key has none. */
static struct str match_key(struct arena *arena, const struct question *question, bool is_grant) {
    const struct record *about = &question->about;
    uint64_t *parts = arena_alloc(arena, 4, sizeof *parts);
    parts[0] = table_hash(about->subject) + about->port;
    parts[1] = table_hash(about->host);
    parts[2] = table_hash(question->thing);
    parts[3] = is_grant ? 0 : table_hash(question->action);
    return (struct str){(const char *)parts, 4 * sizeof *parts};
}

static void add_match(struct visit *visit, const struct approval *approval) {
    struct matches *matches = &visit->matches;
    struct arena *arena = &visit->arena;
    struct str key = match_key(arena, &approval->question, approval->state == APPROVAL_GRANTED);
    struct strings *ids = table_get(&matches->ids, key);
    if (!ids) ids = arena_alloc(arena, 1, sizeof *ids);
    table_must_put(&matches->ids, key, ids);
    ARENA_PUSH(arena, ids, arena_copy(arena, str_of(approval->id)));
    if (approval->state != APPROVAL_WAITING) return;
    matches->waiting++;
    matches->nodes_own += str_eq(approval->question.about.node, str_of(visit->member->name));
}

static bool find_match(struct visit *visit, const struct question *question, bool is_grant,
                       char id[APPROVAL_ID_SIZE]) {
    struct matches *matches = &visit->matches;
    for (struct approval each = {0}; !matches->is_made && approval_next(&visit->txn, &each);)
        add_match(visit, &each);
    matches->is_made = true;
    const struct strings *ids =
        table_get(&matches->ids, match_key(&visit->arena, question, is_grant));
    struct approval each;
    for (size_t i = 0; ids && i < ids->count; i++)
        if (get_current(visit, str_of(ids->items[i]), &each) &&
            (is_grant ? each.state == APPROVAL_GRANTED && approval_fits(&each, question) &&
                            str_eq(each.question.about.protocol, question->about.protocol)
                      : approval_asks(&each, question)))
            return memcpy(id, each.id, sizeof each.id);
    return false;
}

/* Finds a grant that answers the question, or the same one from another node. Without either, it
 * stores the question. False: the queue is full. */
static bool place_question(struct visit *visit, const struct approval *asked,
                           char id[APPROVAL_ID_SIZE]) {
    const struct question *question = &asked->question;
    struct approval taken;
    /* An id that the fleet has given out keeps its meaning, or a node could redirect a revoke. */
    if (approval_get(&visit->txn, str_of(asked->id), &taken)) {
        memcpy(id, taken.id, sizeof taken.id);
        return true;
    }
    if (find_match(visit, question, true, id) || find_match(visit, question, false, id))
        return true;
    if (visit->matches.waiting >= FLEET_QUESTIONS_MAX || visit->matches.nodes_own >= QUESTIONS_MAX)
        return false;
    struct approval fresh = {.custody = CUSTODY_QUEUE,
                             .expires_ms = visit->now_ms + QUESTION_MS,
                             .count = asked->count,
                             .question = *question};
    memcpy(fresh.id, asked->id, sizeof fresh.id);
    fresh.question.about.node = str_of(visit->member->name);
    fresh.question.about.actor = STR("");
    fresh.question.about.time_ms = visit->now_ms;
    approval_put(&visit->txn, &fresh);
    add_match(visit, &fresh);
    memcpy(id, fresh.id, sizeof fresh.id);
    return true;
}

/* A node's id stands for one question for good, so what an administrator has read cannot be swapped
 * for something else before it is approved. */
static bool find_question(struct visit *visit, const struct approval *asked,
                          char id[APPROVAL_ID_SIZE]) {
    char key[ALIAS_KEY_SIZE], value[APPROVAL_ID_SIZE + 8] = {0};
    struct str stored;
    snprintf(key, sizeof key, APPROVAL_ALIAS_PREFIX "%s", asked->id);
    if (txn_get(&visit->txn, TABLE_META, str_of(key), &stored)) {
        str_copy(id, APPROVAL_ID_SIZE, str_first(stored, APPROVAL_ID_SIZE - 1));
        return true;
    }
    if (!can_write(visit) || !place_question(visit, asked, id)) return false;
    str_copy(value, APPROVAL_ID_SIZE, str_of(id));
    memcpy(value + APPROVAL_ID_SIZE, number_to_stored(visit->now_ms).bytes, 8);
    txn_put(&visit->txn, TABLE_META, str_of(key), (struct str){value, sizeof value});
    return true;
}

static void take_question(struct visit *visit, const struct approval *asked) {
    char id[APPROVAL_ID_SIZE];
    struct approval stored;
    if (!find_question(visit, asked, id)) return;
    bool is_there = get_current(visit, str_of(id), &stored) &&
                    questions_agree(&stored.question, &asked->question);
    if (is_there && stored.state == APPROVAL_WAITING) {
        json_object_set_new(visit->questions, id, json_true());
        if (asked->count <= stored.count || !can_write(visit)) return;
        stored.count = asked->count;
        stored.expires_ms = visit->now_ms + QUESTION_MS;
        if (str_eq(stored.question.about.node, str_of(visit->member->name))) {
            stored.question.asker = asked->question.asker;
            stored.question.about.run = asked->question.about.run;
        }
        approval_put(&visit->txn, &stored);
        return;
    }
    json_t *answer = json_pack("{ss ss so}", "id", asked->id, "by", id, "actor",
                               json_bytes(is_there ? stored.question.about.actor : STR("")));
    if (is_there && stored.state == APPROVAL_DENIED)
        json_object_set_new(answer, "denied_until_ms", json_count(stored.expires_ms));
    json_array_append_new(visit->answers, answer);
}

/* A question that no node asks any more was answered there, or has expired. */
static void drop_withdrawn(struct visit *visit, const struct reporter *reporter) {
    const char *id;
    json_t *value;
    json_object_foreach(reporter->questions, id, value) {
        struct approval stored;
        bool is_asked = json_object_get(visit->questions, id) ||
                        json_get_count(visit->queue->reporter_counts, id) > 1;
        if (!is_asked && approval_get(&visit->txn, str_of(id), &stored) &&
            stored.state == APPROVAL_WAITING && can_write(visit))
            txn_delete(&visit->txn, TABLE_APPROVALS, str_of(id));
    }
}

static void count_reporter(struct fleet_queue *queue, json_t *questions, bool asks) {
    const char *id;
    json_t *value;
    if (!queue->reporter_counts) queue->reporter_counts = must_have(json_object());
    json_object_foreach(questions, id, value) {
        uint64_t count = json_get_count(queue->reporter_counts, id);
        count = asks ? count + 1 : count - 1;
        if (count) json_object_set_new(queue->reporter_counts, id, json_count(count));
        else json_object_del(queue->reporter_counts, id);
    }
}

static bool is_claimed_by(const struct visit *visit, const struct approval *approval) {
    return str_eq(approval->question.about.node, str_of(visit->member->name)) &&
           str_eq(approval->question.asker, visit->instance);
}

/* The count goes up with each return, so no message works twice. */
static void take_claim(struct visit *visit, const json_t *claim) {
    struct approval grant;
    if (!get_current(visit, json_get_text(claim, "id"), &grant) || !approval_needs_taking(&grant) ||
        grant.count != json_get_count(claim, "count") ||
        !member_speaks_for(visit->member, grant.question.about.subject) || !can_write(visit))
        return;
    grant.state = APPROVAL_SPENT;
    grant.expires_ms = visit->now_ms + REMEMBERED_MS;
    grant.question.about.node = str_of(visit->member->name);
    grant.question.asker = visit->instance;
    approval_put(&visit->txn, &grant);
}

static void take_return(struct visit *visit, const json_t *returned) {
    struct approval grant;
    if (!get_current(visit, json_get_text(returned, "id"), &grant) ||
        grant.state != APPROVAL_SPENT || !is_claimed_by(visit, &grant) ||
        grant.count >= json_get_count(returned, "count") || !can_write(visit))
        return;
    grant.state = APPROVAL_GRANTED;
    grant.count = json_get_count(returned, "count");
    grant.expires_ms = grant.question.about.time_ms + APPROVAL_ONCE_MS;
    grant.question.asker = STR("");
    approval_put(&visit->txn, &grant);
}

static void take_report(struct visit *visit, const struct reporter *reporter,
                        const json_t *report) {
    const json_t *questions = json_object_get(report, "questions"),
                 *claims = json_object_get(report, "claims"),
                 *returns = json_object_get(report, "returns");
    json_array_clear(visit->answers);
    json_object_clear(visit->questions);
    if (visit->may_write) approvals_prune(&visit->txn, visit->now_ms);
    for (size_t i = 0; i < json_array_size(returns); i++)
        take_return(visit, json_array_get(returns, i));
    for (size_t i = 0; i < json_array_size(claims); i++)
        take_claim(visit, json_array_get(claims, i));
    for (size_t i = 0; i < MIN(json_array_size(questions), QUESTIONS_MAX); i++) {
        struct approval asked;
        if (read_question(visit, json_array_get(questions, i), &asked))
            take_question(visit, &asked);
    }
    drop_withdrawn(visit, reporter);
}

/* The new locks are taken before the old ones go, so that nobody sees a client vanish. */
static void show_clients(struct visit *visit, struct reporter *reporter, const json_t *report) {
    const struct store *store = visit->queue->store;
    const json_t *questions = json_object_get(report, "questions");
    struct locks locks = {0};
    const char *asker;
    json_t *value;
    json_object_foreach(json_object_get(report, "askers"), asker,
                        value) if (is_random_name(str_of(asker)) && locks.count < ASKERS_MAX)
        ARENA_PUSH(&locks.arena, &locks, liveness_lock_enter(store, str_of(asker)));
    for (size_t i = 0; i < MIN(json_array_size(questions), QUESTIONS_MAX); i++) {
        struct approval asked;
        const json_t *question = json_array_get(questions, i);
        if (json_is_true(json_object_get(question, "waits")) &&
            read_question(visit, question, &asked))
            ARENA_PUSH(&locks.arena, &locks, approvals_enter_waiting(store, &asked.question));
    }
    locks_free(&reporter->locks);
    reporter->locks = locks;
    reporter->heard_ms = clock_steady_ms();
}

/* Digests all that is answered. For a visit, it also lists what that node may know. */
static void survey_grants(struct txn *txn, const struct visit *visit, json_t *grants,
                          char digest[GRANTS_DIGEST_SIZE]) {
    unsigned char sum[SHA256_SIZE] = {0};
    uint64_t now_ms = clock_wall_ms();
    for (struct approval each = {0}; approval_next(txn, &each);) {
        if (each.state == APPROVAL_WAITING || !approval_is_current(txn->store, &each, now_ms))
            continue;
        char text[SHA256_SIZE + APPROVAL_ID_SIZE + 64];
        memcpy(text, sum, sizeof sum);
        int len =
            snprintf(text + sizeof sum, sizeof text - sizeof sum, "%s %d %d %ju %ju", each.id,
                     each.state, each.scope, (uintmax_t)each.expires_ms, (uintmax_t)each.count);
        sha256((struct str){text, sizeof sum + (size_t)len}, sum);
        if (visit && (each.state == APPROVAL_GRANTED
                          ? member_speaks_for(visit->member, each.question.about.subject)
                          : each.state != APPROVAL_DENIED && is_claimed_by(visit, &each)))
            json_array_append_new(grants, approval_to_message(&each));
    }
    hex_encode(digest, (struct str){(const char *)sum, GRANTS_DIGEST_SIZE / 2});
}

static void add_grants(struct visit *visit, const json_t *report, json_t *reply) {
    char digest[GRANTS_DIGEST_SIZE];
    if (str_eq(json_get_text(report, "digest"), str_of(visit->queue->digest)) &&
        !json_array_size(visit->answers) && !json_object_get(report, "claims") &&
        !json_object_get(report, "returns"))
        return;
    json_t *grants = json_array();
    survey_grants(&visit->txn, visit, grants, digest);
    json_object_set_new(reply, "grants", grants);
    json_object_set_new(reply, "digest", json_string(digest));
}

bool fleet_queue_serve(struct fleet_queue *queue, const struct member *member, const json_t *report,
                       json_t *reply, struct error *err) {
    struct reporter *reporter = reporter_of(queue, member);
    struct visit visit = {queue,
                          member,
                          json_get_text(report, "instance"),
                          txn_read(queue->store),
                          .answers = json_array(),
                          .questions = json_object(),
                          .now_ms = clock_wall_ms()};
    if (!is_random_name(visit.instance)) visit.instance = STR("none");
    show_clients(&visit, reporter, report);
    take_report(&visit, reporter, report);
    if (visit.must_write) {
        txn_abort(&visit.txn);
        visit.txn = txn_write(queue->store);
        visit.may_write = true;
        take_report(&visit, reporter, report);
    }
    add_grants(&visit, report, reply);
    json_object_set_new(reply, "answers", visit.answers);
    count_reporter(queue, visit.questions, true);
    count_reporter(queue, reporter->questions, false);
    json_decref(reporter->questions);
    reporter->questions = visit.questions;
    table_free(&visit.matches.ids);
    arena_free(&visit.arena);
    return txn_finish(&visit.txn, err);
}

bool fleet_queue_refresh(struct fleet_queue *queue) {
    AUTO(txn_abort) struct txn txn = txn_read(queue->store);
    char before[GRANTS_DIGEST_SIZE];
    memcpy(before, queue->digest, sizeof before);
    survey_grants(&txn, NULL, NULL, queue->digest);
    return strcmp(before, queue->digest) != 0;
}

static bool is_old_alias(struct txn *txn, struct str value, uint64_t now_ms) {
    struct approval question;
    return number_from_stored(str_skip(value, APPROVAL_ID_SIZE)) + REMEMBERED_MS < now_ms &&
           !approval_get(txn, (struct str){value.ptr, strnlen(value.ptr, value.len)}, &question);
}

bool fleet_queue_tidy(struct fleet_queue *queue, uint64_t silent_ms, struct error *err) {
    for (size_t i = 0; i < queue->reporters.count; i++)
        if (queue->reporters.items[i]->heard_ms + silent_ms < clock_steady_ms())
            locks_free(&queue->reporters.items[i]->locks);
    struct txn txn = txn_write(queue->store);
    char last[ALIAS_KEY_SIZE] = APPROVAL_ALIAS_PREFIX;
    for (struct str key = str_of(last), value;
         txn_next(&txn, TABLE_META, &key, &value) && str_starts(key, STR(APPROVAL_ALIAS_PREFIX)) &&
         str_copy(last, sizeof last, key);
         key = str_of(last))
        if (is_old_alias(&txn, value, clock_wall_ms())) txn_delete(&txn, TABLE_META, str_of(last));
    return txn_finish(&txn, err);
}

void fleet_queue_free(struct fleet_queue *queue) {
    for (size_t i = 0; i < queue->reporters.count; i++) {
        locks_free(&queue->reporters.items[i]->locks);
        json_decref(queue->reporters.items[i]->questions);
    }
    json_decref(queue->reporter_counts);
    table_free(&queue->by_id);
    arena_free(&queue->arena);
}
