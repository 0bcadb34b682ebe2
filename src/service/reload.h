/* The generations of `serve`: it makes one at start and one for each reload, and frees those that
 * nothing uses any more. Only the main thread calls these. */
#pragma once

#include "broker/core/broker.h"

/* It starts zeroed, but for the first three. */
struct reloader {
    struct config *first; /* What cannot change without a restart stays as it is here. */
    struct broker *broker;
    bool has_own_listen; /* A flag or systemd has overruled the listen key. */

    struct setup *newest;
    struct quota_states quotas; /* Of every subject that there has been. */
    struct table quotas_by_subject;
    struct arena arena;
};

/* Makes the broker's first generation. The secrets are loaded already. */
MUST_USE bool reload_begin(struct reloader *reloader, struct error *err);
/* Reads everything again. After a failure nothing has changed. */
MUST_USE bool reload(struct reloader *reloader, struct error *err);
/* Frees the generations that are over. */
void reload_tidy(struct reloader *reloader);
/* After the broker has stopped. */
void reload_end(struct reloader *reloader);
