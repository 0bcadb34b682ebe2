/* Questions for a person, and the grants that answer them. They are one kind of entry, so a grant
 * keeps its question's id. Every answer, grant and revocation goes into the audit log in the same
 * commit. These calls block. */
#pragma once

#include "approval/question.h"
#include "base/arena.h"
#include "base/clock.h"
#include "store/store.h"

#define APPROVAL_ID_SIZE 17 /* Sixteen hex digits. Ids that were stored with eight still work. */
#define APPROVAL_WAIT_MS MINUTE_MS /* For an answer, unless approvals.wait is set. */
#define APPROVAL_ONCE_MS (15 * MINUTE_MS)
#define QUESTION_MS HOUR_MS
#define QUESTIONS_MAX 256
#define QUESTIONS_A_SUBJECT_MAX 64

/* These numbers are stored. */
enum approval_state {
    APPROVAL_WAITING,
    APPROVAL_GRANTED,
    APPROVAL_SPENT,
    APPROVAL_DENIED,
    APPROVAL_REVOKED,
};
enum approval_scope { SCOPE_ONCE, SCOPE_RUN, SCOPE_TIMED, SCOPE_ALWAYS };

/* What has become of whoever asked a question. */
enum client_state {
    CLIENT_GONE,    /* An approval serves only a later request. */
    CLIENT_REFUSED, /* It was refused for now, and its run goes on. */
    CLIENT_WAITING, /* Its request is held until the answer comes. */
};

/* What an approval has to do with a fleet. These numbers are stored. Only the administrator's store
 * can give out a one-time approval, so a node claims it first, and then spends it like its own. */
enum custody {
    CUSTODY_LOCAL,
    CUSTODY_QUEUE,    /* In the administrator's store: a node asked it. */
    CUSTODY_FLEET,    /* On a node, as are the rest: a copy of the fleet's grant. */
    CUSTODY_CLAIMED,  /* A request wants to spend it, and the link is to ask. */
    CUSTODY_HERE,     /* The fleet has given it to this node alone. */
    CUSTODY_RETURNED, /* It was not spent after all, and the link is to give it back. */
};

struct approval {
    char id[APPROVAL_ID_SIZE];
    enum approval_state state;
    enum approval_scope scope;
    enum custody custody;
    uint64_t expires_ms; /* 0: never. */
    uint64_t count;      /* How often it was asked or, once granted, given back. */
    struct question question;
    enum client_state client; /* Not stored. approvals_list sets it for a question. */
};

struct approvals {
    struct approval *items;
    size_t count;
};

/* How long a grant lasts. */
struct grant_duration {
    enum approval_scope scope;
    uint64_t duration_ms;
    bool any_path;
};

/* "once", "run", "always" or a duration. */
MUST_USE bool grant_duration_parse(struct str text, struct grant_duration *duration,
                                   struct error *err);
/* "once", "run", "timed" or "always" */
const char *approval_scope_name(enum approval_scope scope);

/* For whoever answers. Results lie in the arena. `by` is the audit log's backend, like "cli". */

/* Those in that state which have not expired, oldest first. */
MUST_USE bool approvals_list(struct store *store, enum approval_state state, struct arena *arena,
                             struct approvals *list, struct error *err);
/* The same, with those of the live ephemeral runs. It is for showing them to the person: they must
 * not be stored or sent anywhere. The calls that take an id look in those runs too, and what they
 * grant there lasts for that run at most. */
MUST_USE bool approvals_list_all(struct store *store, enum approval_state state,
                                 struct arena *arena, struct approvals *list, struct error *err);
bool approvals_is_waiting(struct store *store, struct str id);
MUST_USE bool approvals_approve(struct store *store, struct str id,
                                const struct grant_duration *duration, const char *by,
                                struct arena *arena, struct approval *result, struct error *err);
MUST_USE bool approvals_deny(struct store *store, struct str id, const char *by,
                             struct arena *arena, struct approval *result, struct error *err);
/* Grants what nobody has asked yet. The same grant again keeps its id and takes the new term. */
MUST_USE bool approvals_grant(struct store *store, const struct question *question,
                              const struct grant_duration *duration, const char *by,
                              struct arena *arena, struct approval *result, struct error *err);
MUST_USE bool approvals_revoke(struct store *store, struct str id, const char *by,
                               struct arena *arena, struct approval *result, struct error *err);

/* For whoever asks. An ephemeral run's store stands for the grants of the usual one too. */

/* Shows the question's client as waiting until the descriptor, which may be -1, is closed. */
int approvals_enter_waiting(const struct store *store, const struct question *question);

enum standing {
    STANDING_NONE, /* No grant fits, and no question was stored. */
    STANDING_WAITING,
    STANDING_DENIED,
    STANDING_GRANTED,
    STANDING_CLAIMING, /* An approval of the fleet's fits, if no other node is first. Ask again. */
};

#define CUT_OFF_CAUSE "the fleet cannot be reached, as NATS or a link is down"

struct consultation {
    enum standing standing;
    char id[APPROVAL_ID_SIZE];
    char protocol[16];     /* The grant's. */
    bool is_new;           /* The question is. */
    bool is_spent;         /* This used a one-time approval up. */
    bool is_inherited;     /* From the approval of a command. */
    bool is_cut_off;       /* It needs an answer from the fleet, which is out of reach. */
    uint64_t grants_given; /* How many the store had ever been given, to notice a new one. */
};

enum asking {
    ASK_NEVER, /* Only look for a grant. */
    ASK_FIRST,
    ASK_AGAIN, /* While waiting, with the last ruling: it does not count as a repeat. */
};

/* Uses a grant that fits, or else stores the question, unless the queue is full. */
MUST_USE bool approvals_consult(struct store *store, const struct question *question,
                                enum asking asking, struct consultation *ruling, struct error *err);
/* The same with ASK_NEVER, but it spends nothing. */
MUST_USE bool approvals_peek(struct store *store, const struct question *question,
                             struct consultation *ruling, struct error *err);
/* Gives a one-time approval back, when what it was spent on did not happen. */
MUST_USE bool approvals_refund(struct store *store, struct str id, struct error *err);
/* Finds a direct grant for that protocol which the subject can use, or has used, in this run. */
bool approvals_find_for_run(struct store *store, struct str protocol, struct str subject,
                            struct str run, char id[APPROVAL_ID_SIZE]);
/* Whether a connection that this grant let in may stay open. */
bool approvals_still_hold(struct txn *txn, const struct consultation *ruling);
