/* A secret: where it comes from and, once loaded, its value. The value lies in pages that are
 * left out of core dumps and forked children, kept from swap where the limits allow, and wiped. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "policy/profile.h"
#include "secret/version.h"

struct secret {
    const char *label; /* "FILE:LINE: credential ID" */
    const char *file, *env;
    struct strings command; /* One of these three is set, unless the broker fetches the value. */
    uint64_t ttl_ms;        /* Of what the command prints. 0: for ever. */
    bool may_change;        /* It is a credential's, so its source is read again. */
    bool is_aws_json;       /* Its source gives what AWS calls a credential process's output. */
    struct str value;       /* As first loaded. secret_hold gives the newest. */

    /* The rest is private. */
    struct secret_version *first;
    struct renewal *renewal; /* NULL if it never changes. */
};

struct secrets {
    struct secret **items;
    size_t count;
};

/* Loads each value, and then removes the variables that held any from the environment. Blocks. */
MUST_USE bool secrets_load(const struct secrets *secrets, struct error *err);
/* Wipes and unsets the variables that feed a secret. */
void secrets_clear_environment(const struct secrets *secrets);
/* Waits for any command that is still renewing one. */
void secrets_unload(const struct secrets *secrets);
/* Whether finding this value in other text means anything. */
bool secret_is_distinct(const struct secret *secret);
/* The one that came with `value` in AWS's JSON, or empty. */
struct str secret_session_token(const struct secret *secret);
/* Of `value` and that token, those that are distinct. Returns how many. */
#define SECRET_PARTS_MAX 2
size_t secret_distinct_parts(const struct secret *secret, struct str parts[SECRET_PARTS_MAX]);
static inline bool secret_has_source(const struct secret *secret) {
    return secret->file || secret->env || secret->command.count;
}

/* Any thread may call the rest, and none of it blocks. */

/* The newest value, for secret_version_drop. NULL if there has been none. */
MUST_USE struct secret_version *secret_hold(const struct secret *secret);
/* The same, but NULL if that is still `value`. */
MUST_USE struct secret_version *secret_hold_if_changed(const struct secret *secret);

enum freshness {
    SECRET_UNAVAILABLE, /* It is too old, and renewing it has just failed. */
    SECRET_RENEWING,    /* Ask again shortly. */
    SECRET_WANTED,      /* It has no source: fetch a value, and call secret_renew in any case. */
    SECRET_FRESH,
};

/* Whether the newest value may be used. A source that is due is read again on another thread. */
enum freshness secret_refresh(const struct secret *secret);
/* Answers SECRET_WANTED. With no value, err says why; with neither, another caller is asked. */
void secret_renew(const struct secret *secret, struct str value, uint64_t life_ms,
                  const struct error *err);
/* An origin has refused the value, so it is renewed early, unless it is very new. */
void secret_invalidate(const struct secret *secret);

/* A run's broker can read no source, so its launcher reads them for it. Each sets one function. */
struct secret_relay {
    void *context;
    /* In place of reading. It must not block. secret_take_relayed follows, unless it fails. */
    bool (*ask)(void *context, const struct secret *secret);
    /* After each reading, with what the source gave, or NULL. */
    void (*tell)(void *context, const struct secret *secret, const struct str *raw);
};

/* It holds for the whole process. Call it before any secret is refreshed. */
void secrets_relay(const struct secret_relay *relay);
/* Waits for the readings that would still tell. */
void secrets_end_relay(const struct secrets *secrets);
/* Whether a child that is forked now gets the first values. It must then call this with false. */
void secrets_keep_in_forks(const struct secrets *secrets, bool are_kept);
void secret_take_relayed(const struct secret *secret, const struct str *raw);
/* Has the source read again, but no more often than requests could bring that about. False: it is
 * a secret whose source is never read again. */
MUST_USE bool secret_read_for_relay(const struct secret *secret);
