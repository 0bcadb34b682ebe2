/* The readers of the config's sections. Only this folder uses them. */
#pragma once

#include "base/clock.h"
#include "config/config.h"
#include "config/reader.h"

/* Each takes the whole config as its field. */
read_fn read_config, read_credentials, read_clients, read_profiles, read_lists, read_managed;
/* Each takes its part of a profile's confinement. */
read_fn read_mode, read_filesystem, read_env, read_sockets;
read_fn read_screening; /* struct screening */
read_fn read_mcp;       /* struct mcp_rules */

/* Takes a struct audit_config. */
read_fn read_audit;

#define CONFIG_MAX (16 * MIB)

void config_set_defaults(struct config *config);
/* Fills the config from a file's bytes. */
MUST_USE bool config_parse(struct config *config, const char *path, struct str raw, read_fn *read,
                           struct error *err);
/* Adds a profile that has the defaults. */
struct profile *profile_add(struct config *config, const char *name);

extern const struct key profile_keys[]; /* For a struct profile. */

/* A long list of rules that several profiles may have, known by its place in the file. */
struct shared_rules {
    size_t offset;
    const char *key;
    struct shared_rules *next;
    struct rules rules;
};

/* Refuses, or warns of, text that is a valid host and was hardly meant as one. */
MUST_USE bool check_host_text(struct reader *reader, const yaml_node_t *node);
/* Ignores letter case. NULL: there is none. */
struct named_list *find_list(const struct config *config, struct str name);
/* Whether nothing at all, not even a broken link, has this path. */
bool file_is_absent(const char *path);

read_fn read_allow, read_deny;          /* struct network_rules */
read_fn read_hosts;                     /* struct rules */
read_fn read_list_name;                 /* struct named_list * */
read_fn read_confirm_override;          /* enum action *, one for each category */
read_fn read_retention, read_kept_size; /* uint64_t */
read_fn read_parent;
read_fn read_client_limits;               /* struct client_limits */
read_fn read_connections;                 /* uint64_t */
read_fn read_ranges;                      /* struct ranges */
read_fn read_methods, read_path_patterns; /* struct strings */
read_fn read_source;                      /* struct secret *, which it also adds to the config's */
read_fn read_host_presets;                /* struct rules */
