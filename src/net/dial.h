/* Connects to one of some vetted addresses. It takes no name, so nothing is resolved twice. The
 * next address is tried when one fails or is slow, and the first to answer wins (RFC 8305, 5). */
#pragma once

#include "net/stream.h"
#include "policy/address.h"

struct dial {
    enum progress progress;
    struct ip address; /* The winner, or the last that failed. */
    int failure;       /* An errno number. */

    /* The rest is private. */
    struct task task, *waiter;
    struct addresses addresses;
    uint16_t port;
    size_t started;
    struct stream *attempts[ADDRESSES_MAX], *winner;
};

/* The waiter sets the time limit. NULL: no memory. */
MUST_USE struct dial *dial_start(const struct addresses *addresses, uint16_t port,
                                 struct task *waiter);
/* After PROGRESS_DONE. The stream wakes the waiter. */
MUST_USE struct stream *dial_take(struct dial *dial);
/* Cancels what is left. Safe on NULL. */
void dial_free(struct dial *dial);
