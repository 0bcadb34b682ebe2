/* The certificates that git and npm trust in a run. git parses them for each command, and npm for
 * each connection, so a whole bundle makes an install a fifth slower. They therefore get the
 * system's roots only once some host may show them a certificate of its own. */
#pragma once

#include "policy/profile.h"
#include "run/monitor.h"
#include "sandbox/linux/sandbox.h"

/* Makes OWN_NEEDED_ROOTS, as the run's rules and the stored grants call for. */
MUST_USE bool needed_roots_give(const struct run_monitor *monitor, const struct sandbox *sandbox,
                                struct error *err);
/* Makes it the whole bundle for the rest of the run. Any thread may call this, at any time. */
void needed_roots_widen(const struct sandbox *sandbox);
/* The same, if this profile lets TLS through as it is. */
void needed_roots_widen_for(const struct sandbox *sandbox, const struct profile *profile);
