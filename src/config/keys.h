/* The readers of the config's sections. Only this folder uses them. */
#pragma once

#include "config/config.h"
#include "config/reader.h"

/* Each takes the whole config as its field. */
read_fn read_config, read_credentials, read_clients, read_profiles;
/* Each takes its part of a profile's confinement. */
read_fn read_mode, read_filesystem, read_env, read_sockets;
read_fn read_screening; /* struct screening */

/* Takes a struct audit_config. */
read_fn read_audit;

/* Adds a profile that has the defaults. */
struct profile *profile_add(struct config *config, const char *name);

read_fn read_parent;
read_fn read_client_limits;               /* struct client_limits */
read_fn read_connections;                 /* uint64_t */
read_fn read_ranges;                      /* struct ranges */
read_fn read_methods, read_path_patterns; /* struct strings */
read_fn read_source;                      /* struct secret *, which it also adds to the config's */
read_fn read_host_presets;                /* struct rules */
