/* What one kind of client may do. The config fills these in, and they stay so once a broker runs.
 */
#pragma once

#include "policy/confinement.h"
#include "policy/rules.h"
#include "policy/screen_rules.h"

enum action { ACTION_DENY, ACTION_ALLOW, ACTION_AUDIT };

struct ports {
    uint16_t *items;
    size_t count;
};

struct credential {
    const char *id;
    struct rules hosts;        /* Exact, each with a port. */
    struct strings host_names; /* The same, as "host:port". */
    const char *header;
    const char *prefix, *basic_user; /* At most one is set. */
    const char *env;                 /* May be NULL. */
    const char *placeholder;
    struct secret *secret; /* Policy never looks inside. */
};

struct credentials {
    const struct credential **items;
    size_t count;
};

struct network_rules {
    enum action fallback; /* For public hosts that no rule names. */
    struct rules allow, deny, inspect, no_inspect;
    struct ranges allow_ranges, deny_ranges;
    struct ports ports;
    struct ports host_ports; /* On this machine's loopback, for a run. */
};

struct profile {
    const char *name;
    struct credentials credentials;
    struct network_rules network;
    struct confinement confinement;
    struct screening screening;
    bool confines; /* A run sets this on its profile: its one client is in a sandbox. */
};

bool ports_have(const struct ports *ports, uint16_t port);
/* Frees what does not lie in the config's arena. */
void profile_free(struct profile *profile);
