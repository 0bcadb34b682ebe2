/* The forms of `explain` that judge a command. Each returns the exit status. */
#pragma once

#include "cli/command.h"

int explain_command(struct call *call, const struct profile *profile);
/* Answers the pre-tool-use event of an agent, which is on stdin. */
int explain_hook(struct call *call, const struct profile *profile);
