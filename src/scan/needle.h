/* Matches a secret that postern holds, however it is escaped, on its way out and in an echo. The
 * secret is unescaped into a needle, the text is unescaped, and the two are compared. */
#pragma once

#include "base/buf.h"

#define NEEDLES_A_SECRET 2

/* Whether the secret is its own and only needle. */
static inline bool needle_is_plain(struct str secret) {
    return secret.len && !str_has(secret, '%') && !str_has(secret, '\\') && !str_has(secret, ' ');
}
/* Writes the secret's needles into an empty buffer, and returns their count. */
size_t needles_make(struct str secret, struct buf *text, struct str needles[NEEDLES_A_SECRET]);
/* The offset of the first needle in a text that is unescaped already, or SIZE_MAX. */
size_t needle_find(struct str text, struct str needle);
/* The length of the longest end of such a text that starts the needle, and is not all of it. */
size_t needle_overlap(struct str text, struct str needle);

/* What needles_mask has learned. Each call only adds to it. */
struct echoes {
    bool is_stream; /* Set by the caller: a few bytes that start a needle need not wait. */
    bool is_whole;  /* Likewise: nothing follows, so `tail` and `held` stay 0. */
    bool was_found;
    size_t tail; /* So much of the text's end must be searched again with what follows, */
    size_t held; /* and so much must wait for that. */
};

/* Writes asterisks over each needle, as it stands or escaped. False: no memory. */
MUST_USE bool needles_mask(const struct str *needles, size_t count, char *text, size_t len,
                           struct echoes *echoes);
