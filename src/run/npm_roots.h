/* The certificates that npm trusts in a run. npm parses them for each connection and copies them
 * for each request, so a whole bundle makes an install a fifth slower. It therefore gets the
 * system's roots only if some host may show it a certificate of its own. */
#pragma once

#include "policy/profile.h"
#include "sandbox/linux/sandbox.h"

/* Points OWN_NPM_ROOTS at what these rules need. Call it again when they change. */
MUST_USE bool npm_roots_give(const struct network_rules *rules, const struct sandbox *sandbox,
                             struct error *err);
