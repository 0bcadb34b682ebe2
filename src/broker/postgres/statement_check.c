#include "broker/postgres/statement_check.h"

#include <stdio.h>
#include <stdlib.h>

#include "broker/http/refusal.h"
#include "net/offload.h"
#include "policy/sql_rule.h"
#include "proto/postgres.h"
#include "sql/parser.h"

/* So much is parsed in about a millisecond, and on a thread's usual stack. */
#define INLINE_MAX (4 * KIB)
_Static_assert(SQL_STACK_A_BYTE *SQL_TEXT_MAX < OFFLOAD_STACK, "the parser must fit its stack");

struct statement_check {
    struct offload job;
    const struct gate_txn *tunnel;
    struct sql_operations operations;
    bool is_parsing, has_raised;
    /* Only an operation that may be stopped keeps its transaction open, in the operations' order.
     */
    struct gate_txn *children[SQL_DESTRUCTIVE_MAX + 1];
    size_t child_count;
    enum sql_form form;
    size_t len;
    char text[];
};

static void parse(struct offload *job) {
    struct statement_check *check = CONTAINER_OF(job, struct statement_check, job);
    sql_read((struct str){check->text, check->len}, check->form, &check->operations);
}

static void release(struct offload *job) {
    struct statement_check *check = CONTAINER_OF(job, struct statement_check, job);
    sql_operations_free(&check->operations);
    free(check);
}

static struct statement_check *check_new(const struct gate_txn *tunnel, size_t text_size) {
    struct statement_check *check = malloc(sizeof *check + text_size);
    if (check) *check = (struct statement_check){{parse, release}, tunnel, .len = text_size};
    return check;
}

struct statement_check *statement_check_text(const struct gate_txn *tunnel, struct str sql,
                                             enum sql_form form) {
    struct statement_check *check = check_new(tunnel, sql.len > INLINE_MAX ? sql.len : 0);
    if (!check) return NULL;
    if (sql.len <= INLINE_MAX) {
        sql_read(sql, form, &check->operations);
        return check;
    }
    check->form = form;
    memcpy(check->text, sql.ptr, sql.len);
    if ((check->is_parsing = offload_start(&check->job, tunnel->task))) return check;
    release(&check->job);
    return NULL;
}

struct statement_check *statement_check_one(const struct gate_txn *tunnel,
                                            const struct sql_operation *operation) {
    struct statement_check *check = check_new(tunnel, 0);
    if (check) sql_add(&check->operations, operation);
    return check;
}

void statement_check_write(struct gate_txn *child, const char *why) {
    if (!why) return;
    struct treatment treatment = policy_treats_sql_write(child->client->profile);
    gate_apply(child, treatment.action, treatment.refusal, &(struct risk){.what = why});
}

static void open_child(struct gate_txn *child, const struct statement_check *check,
                       const struct sql_operation *operation) {
    gate_open_child(child, check->tunnel, check->tunnel->task, str_of(operation->verb),
                    str_of(operation->object));
    statement_check_write(child, operation->writes);
    if (operation->is_unparsed && !operation->destroys && !gate_has_failed(child))
        gate_note(child, operation->writes);
}

/* False: no memory. */
static bool keep_child(struct statement_check *check, const struct sql_operation *operation,
                       const char *database) {
    struct gate_txn *child = malloc(sizeof *child);
    if (!child) return false;
    check->children[check->child_count++] = child;
    open_child(child, check, operation);
    if (!operation->destroys) return true;
    char thing[sizeof operation->digest + sizeof " in " + POSTGRES_NAME_SIZE];
    snprintf(thing, sizeof thing, "%s in %s", operation->digest, database);
    gate_raise(child,
               &(struct risk){CATEGORY_REMOTE_DESTRUCTIVE, operation->destroys, str_of(thing)});
    return true;
}

/* A refused write comes first, so that nobody is asked about what could not be sent anyway. */
static bool raise_all(struct statement_check *check, const char *database) {
    const struct sql_operations *operations = &check->operations;
    bool refuses_writes =
        policy_treats_sql_write(check->tunnel->client->profile).action == ACTION_DENY;
    check->has_raised = true;
    for (size_t i = 0; refuses_writes && i < operations->count; i++)
        if (operations->items[i].writes) return keep_child(check, &operations->items[i], database);
    for (size_t i = 0; i < operations->count; i++)
        if (operations->items[i].destroys && !keep_child(check, &operations->items[i], database))
            return false;
    return !operations->failed;
}

static enum progress refuse(const struct gate_txn *child, struct buf *refusal) {
    refusal_describe(child, refusal);
    return PROGRESS_FAILED;
}

static enum progress refuse_for_memory(const struct statement_check *check, struct buf *refusal) {
    struct gate_txn child;
    gate_open_child(&child, check->tunnel, NULL, STR("UNPARSED"), STR(""));
    gate_fail(&child, REASON_OUT_OF_MEMORY, 0, NULL);
    refuse(&child, refusal);
    gate_close(&child);
    return PROGRESS_FAILED;
}

/* Each is polled, so that all questions are stored before the first refusal is given. */
static enum progress await_all(struct statement_check *check, struct buf *refusal) {
    bool is_pending = false;
    const struct gate_txn *first = NULL;
    for (size_t i = 0; i < check->child_count; i++) {
        enum progress progress = gate_await(check->children[i]);
        is_pending |= progress == PROGRESS_PENDING;
        if (progress == PROGRESS_FAILED && !first) first = check->children[i];
    }
    if (is_pending && (!first || first->answer == ANSWER_UNANSWERED)) return PROGRESS_PENDING;
    if (!first) return PROGRESS_DONE;
    if (!is_pending) gate_share_questions(check->children, check->child_count);
    return refuse(first, refusal);
}

static enum progress admit_all(struct statement_check *check, struct buf *refusal) {
    for (size_t i = 0, kept = 0; i < check->operations.count; i++) {
        const struct sql_operation *operation = &check->operations.items[i];
        struct gate_txn brief, *child = operation->destroys ? check->children[kept++] : &brief;
        if (child == &brief) open_child(child, check, operation);
        bool is_admitted = gate_admit(child, NULL);
        if (!is_admitted) refuse(child, refusal);
        if (child == &brief) gate_close(child);
        if (!is_admitted) return PROGRESS_FAILED;
    }
    return PROGRESS_DONE;
}

enum progress statement_check_poll(struct statement_check *check, const char *database,
                                   struct buf *refusal) {
    if (check->is_parsing && !offload_is_done(&check->job)) return PROGRESS_PENDING;
    check->is_parsing = false;
    if (!check->has_raised && !raise_all(check, database)) return refuse_for_memory(check, refusal);
    enum progress progress = await_all(check, refusal);
    return progress == PROGRESS_DONE ? admit_all(check, refusal) : progress;
}

unsigned statement_check_odd_lexing(const struct statement_check *check) {
    return check->operations.odd_lexing;
}

bool statement_check_waits_for_person(const struct statement_check *check) {
    for (size_t i = 0; i < check->child_count; i++)
        if (gate_waits_for_person(check->children[i])) return true;
    return false;
}

void statement_check_free(struct statement_check *check) {
    if (!check) return;
    for (size_t i = 0; i < check->child_count; i++) {
        gate_close(check->children[i]);
        free(check->children[i]);
    }
    offload_free(&check->job);
}
