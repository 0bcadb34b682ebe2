/* Makes the programs of a run trust its CA. The user's own stores never change. */
#pragma once

#include "sandbox/linux/sandbox.h"
#include "sandbox/plan/layout.h"
#include "tls/ca.h"

/* The files' contents. It starts zeroed. */
struct trust {
    struct buf extra, bundle, java, nss;
    struct buf parent; /* The CA of the user's own `serve`, if the run has a parent proxy. */
};

MUST_USE bool trust_make(struct trust *trust, const struct layout *layout, const struct ca *ca,
                         struct error *err);
MUST_USE bool trust_give(const struct trust *trust, int own_folder, struct error *err);
void trust_free(struct trust *trust);
