/* The remotes that a git config file names. Includes and URL rewrites are not followed. */
#pragma once

#include "proto/url.h"

/* It starts with the file's text, and the rest zeroed. */
struct git_config {
    struct str rest;
    bool is_in_remote;
};

/* The next `url` or `pushurl` of a remote that is on another host. One for SSH, in either of its
 * spellings, comes as the HTTPS URL at which forges serve the same repository. */
bool git_config_next_remote(struct git_config *config, struct url *url);
