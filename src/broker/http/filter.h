/* A step on a body's way through an exchange, which may look at it, hold it or change it. Filters
 * chain: each empties the message before it and fills its own. With none, a plain body is spliced.
 *
 * A request's filters are added once it is judged, and first run before it is admitted. Its head is
 * admitted and sent when all of them say FILTER_PASSES at once, so until then they may change it or
 * refuse it. After an upgrade to WebSocket both bodies go on, with the frames. */
#pragma once

#include "broker/http/message.h"

/* So long a silence from the sender sets `sender_pauses`. */
#define FILTER_PAUSE_MS 200

/* A chain's state is the first of these that one of its filters has. */
enum filter_state {
    FILTER_FAILED, /* It has called gate_fail. Nothing more goes on. */
    /* It waits for something else, such as a person. No timeout runs, so it must bound the wait and
     * wake the exchange's task. It must not use that task's deadline. */
    FILTER_HOLDS,
    /* The request's head must wait for more of its body. A client that expects 100 Continue is told
     * to go on. After limits.idle_timeout of silence the exchange fails. */
    FILTER_WANTS_BODY,
    FILTER_PASSES,
};

struct filter {
    /* Takes what it can from `in`, usually by filter_pass. Bytes that it leaves there pause the
     * sender, who may add nothing until `in` is empty: to see more at once, move them to a bounded
     * queue of its own. It runs again after any change. */
    enum filter_state (*pump)(struct filter *filter, struct message *in);
    /* May be NULL. Gets each head of a reply, interim ones too, before any of its body, and may
     * replace it. False: as FILTER_FAILED. */
    bool (*see_reply)(struct filter *filter, struct http_head **head);
    void (*free)(struct filter *filter);

    struct message out; /* Add to its body only while it has room. */
    /* While it wants the body: nothing has come for FILTER_PAUSE_MS. A client that streams may be
     * waiting for the origin to speak first. */
    bool sender_pauses;
    size_t held; /* What it has taken from the budget. */
    struct filter *next;
};

/* Moves up to max bytes on, as far as there is room, and then the trailers and the end if `in` has
 * run out. Returns how many. */
size_t filter_pass(struct filter *filter, struct message *in, size_t max);
/* Passes on what has room of a text that the filter kept, from *passed. True: that was all. */
bool filter_pass_kept(struct filter *filter, struct str text, size_t *passed);
/* Passes the trailers and the end on, if `in` has run out. */
void filter_pass_end(struct filter *filter, struct message *in);
/* Says how many bytes it holds outside queues now. False: the budget has no room for them, so it
 * must not keep them. Even a filter that has failed lasts until the client reads the refusal. */
bool filter_hold(struct filter *filter, size_t size);

/* The rest is for the exchange. A chain is its first filter, or NULL. */
void filters_add(struct filter **chain, struct filter *filter);
/* Sets *changed if anything moved. */
enum filter_state filters_pump(struct filter *chain, struct message *in, bool sender_pauses,
                               bool *changed);
MUST_USE bool filters_see_reply(struct filter *chain, struct http_head **head);
/* What comes out of the chain. */
struct message *filters_output(struct filter *chain, struct message *in);
/* Makes a body that has ended go on. */
void filters_reopen(struct filter *chain, struct message *in);
void filters_free(struct filter *chain);
