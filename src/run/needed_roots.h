/* The certificates that git and npm trust in a run. git parses them for each command, and npm for
 * each connection, so a whole bundle makes an install a fifth slower. They therefore get the
 * system's roots only if some host may show them a certificate of its own. */
#pragma once

#include "policy/profile.h"
#include "sandbox/linux/sandbox.h"

/* Points OWN_NEEDED_ROOTS at what these rules need. Call it again when they change. */
MUST_USE bool needed_roots_give(const struct network_rules *rules, const struct sandbox *sandbox,
                                struct error *err);
