/* One request and its reply, in any HTTP version. A door fills `request` and empties `reply`; the
 * exchange takes them through the gate and to the origin. Each wakes the other after a change. */
#pragma once

#include "broker/core/session.h"
#include "broker/filter/injection.h"
#include "broker/upstream/upstream.h"

struct exchange {
    struct message request;
    struct message reply; /* The door takes each head, interim ones too, and frees it. */
    bool is_over;         /* Nothing more is taken from `request` or added to `reply`. */
    bool is_cut;          /* The reply is not whole, and the client must be able to tell. */
    /* A door that serves many at once sets these. */
    struct task *door_task; /* It is woken after a change. At first, the session's. */
    bool is_multiplexed;

    /* The rest is private. */
    struct task task;
    struct session *session;
    struct gate_txn txn;
    enum {
        EXCHANGE_JUDGING,
        EXCHANGE_SCREENING,
        EXCHANGE_INJECTING,
        EXCHANGE_CALLING,
        EXCHANGE_DRAINING
    } state;
    struct push *push;  /* NULL unless it is a git push. */
    uint64_t report_ms; /* Once a push has failed: until when the rest of it is waited for. */
    struct filter *request_filters, *reply_filters;
    struct mcp_request *mcp; /* One of the former, or NULL. */
    struct message received; /* The reply, before its filters. Unused if there are none. */
    bool has_reply;          /* The final head has been put in `reply`. */
    bool is_held;            /* A filter holds it. */
    uint64_t heard_ms;       /* When the request last grew, while it is screened. */
    uint64_t heard_bytes;
    struct {
        size_t head, trailers;
    } request_held, reply_held; /* Of the budget. */
    struct injection injection;
    struct upstream call;
    char authority[AUTHORITY_TEXT_SIZE];
};

/* Takes head, also when it fails. head may be NULL if the request could not be read. request is
 * what is known of it, and tunnel is the one that it came through, or NULL. */
MUST_USE struct exchange *exchange_new(struct session *session, const struct client *client,
                                       const char *backend, struct gate_txn *tunnel,
                                       struct http_head *head, const struct request *request);
/* Ends it for a fault that the door found. The reply is a refusal, unless another has begun. */
void exchange_fail(struct exchange *exchange, enum reason reason, uint16_t status,
                   const char *detail);
/* Ends it because the client gave its request up, which is no fault once that is admitted. */
void exchange_abandon(struct exchange *exchange, const char *detail);
static inline void exchange_wake(struct exchange *exchange) { task_wake(&exchange->task); }
/* Records the outcome. Safe on NULL. */
void exchange_free(struct exchange *exchange);
