/* `postern --complete WORD...`, which the scripts in contrib/completion call. */
#pragma once

#include "cli/command.h"

/* Prints what the last word may become, a line each, with a tab and a description. Or prints what
 * the shell must complete: ":file", ":folder", or ":command N" for the command line that starts
 * after N words. Both lists end in NULL. */
void complete_print(const struct command *const *commands, char **words);
