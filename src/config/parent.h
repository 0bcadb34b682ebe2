/* The proxy through which a company network reaches the internet. */
#pragma once

#include "policy/address.h"
#include "policy/rules.h"
#include "secret/secret.h"

/* The rule in the record of what a parent postern refused. */
#define PARENT_RULE "the parent proxy"

struct config;

struct parent {
    const char *place;           /* "FILE:LINE", or the variable that named it. */
    const struct config *policy; /* The managed policy that names it, or NULL. */
    struct host host;
    uint16_t port;
    bool is_tls;
    const char *user;
    struct secret *password;
    const char *inherited_password; /* From the environment's URL, in place of `password`. */
    enum {
        RESOLVE_HERE,   /* The parent is given a vetted address. */
        RESOLVE_BOTH,   /* The addresses are vetted here, and the parent is given the name. */
        RESOLVE_PARENT, /* Nothing is resolved here. */
    } resolve;
    struct rules bypass;
    struct ranges bypass_ranges;
};

/* Reads "http://host:port" or "https://host:port". *userinfo is what stands before an "@". */
MUST_USE bool parent_parse_url(struct parent *parent, struct str text, struct str *userinfo);
/* Adds a host pattern or a range. */
MUST_USE bool parent_add_bypass(struct parent *parent, struct arena *arena, struct str text,
                                struct error *err);
/* Unless the config has a parent, takes the one that HTTPS_PROXY (or HTTP_PROXY, or ALL_PROXY)
 * names, with NO_PROXY as its bypass list. Call it before changing those variables. */
MUST_USE bool parent_inherit(struct config *config, struct error *err);
/* Each is safe on NULL. */
void parent_free(struct parent *parent);
/* Whether a request whose addresses are those, or not known, goes through the parent. */
bool parent_carries(const struct parent *parent, const struct request *request,
                    const struct addresses *vetted);
/* Whether the request's name is left to the parent to resolve. */
bool parent_resolves(const struct parent *parent, const struct request *request);
