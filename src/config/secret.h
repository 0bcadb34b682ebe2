/* A secret: where it comes from and, once loaded, its value. The value lies in pages that are
 * left out of core dumps and forked children, kept from swap where the limits allow, and wiped. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define SECRET_MAX (16 * KIB)
/* A shorter value turns up in ordinary text, so it is neither masked nor searched for. */
#define SECRET_DISTINCT_MIN 12

struct secret {
    const char *label; /* "FILE:LINE: credential ID" */
    const char *file, *env;
    struct strings command; /* One of these three is set. */
    struct str value;
};

struct secrets {
    struct secret **items;
    size_t count;
};

/* Loads each value, and then removes the variables that held any from the environment. Blocks. */
MUST_USE bool secrets_load(const struct secrets *secrets, struct error *err);
/* Wipes and unsets the variables that feed a secret. */
void secrets_clear_environment(const struct secrets *secrets);
void secrets_unload(const struct secrets *secrets);
/* Whether finding this value in other text means anything. */
bool secret_is_distinct(const struct secret *secret);
