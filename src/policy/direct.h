/* The target of a direct grant: one protocol, host and port. */
#pragma once

#include "policy/profile.h"

/* "ssh://github.com:22". The port may be left out where the protocol has one of its own. */
MUST_USE bool direct_parse(struct str text, struct url *target, struct error *err);
/* The rule lives in the arena. */
struct rule *direct_add(struct network_rules *rules, struct arena *arena, const struct url *target,
                        const char *label);
