/* The one path from a request to a verdict, a credential and a record. Every door uses it. */
#pragma once

#include "broker/core/session.h"
#include "broker/core/worker.h"
#include "policy/credential_set.h"
#include "policy/policy.h"
#include "policy/risk.h"

/* A transaction goes through these in order, and may fail in any. Only gate_judge_direct goes back:
 * a tunnel that turns out not to be web traffic is judged again. */
enum gate_state {
    GATE_JUDGING,        /* The rules, DNS or both have yet to speak. */
    GATE_AWAITING_GRANT, /* The rules refuse it, and a grant that lifts that is looked for. */
    GATE_ALLOWED,        /* Risks may be raised. Nothing may go upstream yet. */
    GATE_ADMITTED,       /* The decision is in the journal. */
    GATE_FAILED,         /* Refused or broken off, and recorded as such. */
};

/* What a search for secrets has made of the host's name. From NAME_SUSPECT on it holds one. */
enum name_state { NAME_UNSCANNED, NAME_CLEAN, NAME_SUSPECT, NAME_RAISED, NAME_CLEARED };

/* What a parent proxy that is itself a postern gave as its reason. */
struct parent_refusal {
    enum reason reason;
    char approval[APPROVAL_ID_SIZE]; /* The question that it stored, or empty. */
};

/* The way of one request, tunnel or operation through the gate. */
struct gate_txn {
    /* Set by gate_open. */
    struct worker *worker;
    const struct generation *generation; /* The config under which it began. */
    struct task *task;
    const struct client *client;   /* NULL if unknown. */
    const struct ip *peer;         /* The client's address. NULL in a run. */
    const struct session *session; /* NULL if it has no connection. */
    const char *backend;
    const struct gate_txn *parent; /* Of an operation; else NULL. */
    uint64_t started_ms;

    /* Set by the door. As much of it as is known; its strings are borrowed. */
    struct request request;
    bool path_has_secret;
    bool has_inner_door; /* Each request inside this tunnel is judged by itself. */

    /* Set by quota.c. */
    const char *limit_hit; /* The limit of its client that it is over, as a phrase, or NULL. */
    uint64_t spent_bytes;  /* What its client has been charged for. */

    /* Set by the door and the upstream side, for the outcome. */
    uint64_t bytes_in, bytes_out;
    uint16_t status;
    struct ip address;
    bool has_address;
    bool is_unreached; /* No connection to the origin could be made. */

    /* Only the gate writes the rest. */
    enum gate_state state;
    enum name_state name_state;
    struct policy_result result;
    struct credential_set credentials;
    const char *detail;           /* A static phrase on why it failed, or NULL. */
    struct buf findings;          /* All else that its record must tell. */
    struct buf parents_text;      /* Its refusal, for the client. Empty unless a parent refused. */
    struct verdict audit_verdict; /* What it is recorded for, if that is DECISION_AUDIT. */
    char
        approval[APPROVAL_ID_SIZE]; /* The question that refused it, or the grant that let it by. */
    enum answer answer;             /* To that question. */
    bool is_cut_off;                /* It lacked the fleet's answer. */
    bool is_push;
    size_t question_count;             /* How many wait for a person. */
    struct approval_set *approval_set; /* NULL until there is a question. */
    struct reload_waiter reload_waiter;
    uint64_t reloads_seen; /* The worker's count, when it was last judged. */
    struct lookup *lookup; /* NULL until the name goes to DNS, or is given an answer. */
    size_t inner_count;    /* Of the requests inside this tunnel. */
    uint64_t position;     /* Of its decision in the journal, once it was admitted. */
};

/* Then set `request`, and end with gate_close. */
void gate_open(struct gate_txn *txn, struct session *session, struct task *task,
               const struct client *client, const char *backend);
/* The same for what has no connection: a datagram, or a request of the broker's own. */
void gate_open_own(struct gate_txn *txn, struct worker *worker, struct task *task,
                   const struct client *client, const char *backend);
/* Opens a child transaction for one operation inside an allowed request or tunnel, such as an MCP
 * call, a SQL statement or the update of a git ref. It starts in GATE_ALLOWED, so gate_apply,
 * gate_raise, gate_await and gate_admit follow. It has one record and no outcome. It borrows the
 * strings, and is closed before its parent, once it is known whether the operation was sent. */
void gate_open_child(struct gate_txn *txn, const struct gate_txn *parent, struct task *task,
                     struct str operation, struct str object);
/* Allows a transaction that only carries children to a program in the run, such as an MCP server on
 * stdio. It goes to no host, and has no record of its own. */
void gate_allow_local(struct gate_txn *txn);
/* Makes this a request inside a tunnel, so that the name is not resolved again. The first request
 * in a refused tunnel adopts that refusal. */
void gate_enclose(struct gate_txn *txn, struct gate_txn *tunnel);
/* Fails with the refusal of another transaction, such as a child, to carry it to the client. That
 * gets no second decision in the log. */
void gate_adopt_refusal(struct gate_txn *txn, const struct gate_txn *refused);

/* Refuses a transaction that has no client, with that cause. */
MUST_USE bool gate_authenticate(struct gate_txn *txn, const char *cause);
/* Judges the name, resolves it once and vets the answer. PROGRESS_FAILED: refused, and recorded. */
enum progress gate_judge(struct gate_txn *txn);
/* The same for a run's DNS lookup, which is recorded before it leaves. PROGRESS_FAILED without
 * gate_has_failed: the refusal is left for the connection, and nothing is recorded. */
enum progress gate_judge_lookup(struct gate_txn *txn);
/* Gives a transaction that is yet to be judged these addresses in place of a lookup. */
void gate_use_answer(struct gate_txn *txn, const struct addresses *answer);
/* Frees the DNS answer of an admitted tunnel that will enclose no request, and may last long. */
void gate_drop_lookup(struct gate_txn *txn);
/* Judges a tunnel on a web port again, as one that is not web traffic for that cause. With NULL it
 * may still be: only a grant is looked for, and PROGRESS_FAILED leaves the transaction as it was.
 */
enum progress gate_judge_direct(struct gate_txn *txn, const char *cause);
/* Does what a rule says about an allowed transaction: nothing, record, refuse or ask. `refusal` is
 * the verdict if it may not go on, and the risk describes it for the record and the question.
 * `enforce: false` is honoured here. treatment_find gives an action that heeds a managed policy. */
void gate_apply(struct gate_txn *txn, enum action action, struct verdict refusal,
                const struct risk *risk);
/* The same, with what the profile's `confirm` says about the risk. */
void gate_raise(struct gate_txn *txn, const struct risk *risk);
/* Whether all that was raised may go on. PROGRESS_FAILED: refused, and recorded. */
enum progress gate_await(struct gate_txn *txn);
/* For children that are refused together: makes the refusal of each tell of the questions of all.
 * Call it once, when none is pending. */
void gate_share_questions(struct gate_txn *const *children, size_t count);
/* Whether a person let it by this once, so that it must not reach the origin twice. */
bool gate_is_one_time(const struct gate_txn *txn);
/* Whether a person is being waited for. */
bool gate_waits_for_person(const struct gate_txn *txn);
/* After PROGRESS_DONE: chooses the credentials and records the decision. Nothing may go upstream
 * before this succeeds. head is NULL for a tunnel or a child. */
MUST_USE bool gate_admit(struct gate_txn *txn, const struct http_head *head);
/* Ends the process unless that has happened. Whatever takes a connection upstream calls it. */
void gate_assert_admitted(const struct gate_txn *txn);

/* Adds a phrase to the record's detail. Every distinct one is kept. */
void gate_note(struct gate_txn *txn, const char *finding);
/* Refuses the transaction or, after gate_admit, notes why it failed. Status 0 is the reason's own.
 */
void gate_fail(struct gate_txn *txn, enum reason reason, uint16_t status, const char *detail);
/* Fails an admitted transaction for a parent's reason. text is the parent's own explanation. */
void gate_fail_at_parent(struct gate_txn *txn, const struct parent_refusal *refusal,
                         struct str text);
static inline bool gate_has_failed(const struct gate_txn *txn) { return txn->state == GATE_FAILED; }
/* Whether a tunnel has delivered a refusal that a person can lift. It should then end, so that a
 * retry asks the tunnel's question again and not one of its own. */
static inline bool gate_wants_new_tunnel(const struct gate_txn *tunnel) {
    return tunnel->result.needed_grant && tunnel->inner_count;
}
/* Whether the grant that let it in has ended, or a reload has brought rules that refuse it. Either
 * wakes its task. It must then be cut. */
bool gate_is_revoked(struct gate_txn *txn);
/* Records the outcome. */
void gate_close(struct gate_txn *txn);
