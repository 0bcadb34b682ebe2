/* What a run is granted beside its profile. */
#pragma once

#include "cli/command.h"

/* Adds each --direct to the profile. */
MUST_USE bool launch_read_direct(struct call *call, struct profile *profile);
/* Notes the remotes of the git repository that holds the workspace, before the child can add one.
 */
void launch_read_remotes(struct profile *profile, const char *workspace, struct arena *arena);
