/* Gets a passage that the gate admitted its connection: from the pool, or by dialing a vetted
 * address and, for HTTPS, verifying the certificate. */
#pragma once

#include "broker/gate.h"
#include "net/dial.h"

/* It starts zeroed. */
struct origin {
    struct connection *connection;
    struct dial *dial;
    uint64_t deadline_ms;
    bool is_ready;
};

/* Takes an idle connection of that owner, if there is one. */
bool origin_reuse(struct origin *origin, struct passage *passage, const void *owner);
/* Makes a new one. Uses the deadline of the passage's task. A failure is noted in the passage. */
enum progress origin_connect(struct origin *origin, struct passage *passage);
/* Gives the connection to the pool. */
void origin_release(struct origin *origin, struct passage *passage);
/* Leaves it zeroed. */
void origin_close(struct origin *origin);
