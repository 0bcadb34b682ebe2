/* Guards postern's own files, and those that its config names. No rule lifts these guards. */
#pragma once

#include "sandbox/plan/layout.h"

/* For layout_make. */
MUST_USE bool layout_add_own(struct layout *layout, struct error *err);
/* Protects the root certificates that postern's environment names, where the steps so far would let
 * a run change them. */
void layout_guard_roots(struct layout *layout);
/* Whether the secret at this path stays hidden if the host replaces it, or a link on the way. */
bool layout_secret_stays_hidden(struct arena *arena, const char *path, const char *workspace);
