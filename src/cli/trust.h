/* Makes the programs of a run trust its CA. The user's own stores never change. */
#pragma once

#include "config/config.h"
#include "net/ca.h"
#include "sandbox/sandbox.h"

MUST_USE bool trust_give(const struct sandbox *sandbox, const struct config *config,
                         const struct ca *ca, struct error *err);
