/* The helper's side of the config: it gives the broker the config file, and the files, variables
 * and commands that this has named, and nothing else. */
#pragma once

#include "config/config.h"

/* Forks the helper. It closes the inherited_count descriptors after stderr, which are sockets. */
MUST_USE bool sources_start_helper(const struct config *config, unsigned inherited_count,
                                   struct error *err);
