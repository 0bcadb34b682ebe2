#include "run/generations.h"

#include <stdlib.h>

#include "broker/door/fetch_scope.h"

/* A config that was read again, which later generations may share. */
struct reloaded_config {
    struct config *config;
    size_t user_count;
};

/* A generation, with all that it points to. It lasts to the end of the run, since the pool knows a
 * client by its address. Only its rules go sooner. */
struct run_generation {
    struct generation generation;
    struct profile profile;
    struct client client;
    struct fetch_scopes scopes;
    char policy[sizeof(struct config){0}.digest];
    struct run_generation *older;

    /* Its rules. The first generation borrows the launch's. */
    struct reloaded_config *reloaded; /* NULL: the launch's config. */
    const struct profile *base;
    struct profile *derived;
    struct arena arena;
};

static struct generation *complete(struct run_generations *generations, struct run_generation *made,
                                   const struct profile *rules) {
    const struct launch *launch = generations->launch;
    made->profile = *launch->profile;
    made->profile.network = rules->network;
    made->profile.mcp = rules->mcp;
    made->profile.managed = rules->managed;
    made->profile.reports_only = rules->reports_only;
    made->client = (struct client){generations->subject, &made->profile};
    fetch_scopes_init(&made->scopes, &made->client);
    if (!launch->hooks) fetch_scopes_offer_all(&made->scopes);
    else if (launch->hooks->offer) launch->hooks->offer(launch->hooks, &made->scopes);
    memcpy(made->policy, (made->reloaded ? made->reloaded->config : launch->config)->digest,
           sizeof made->policy);
    size_t worker_count = generations->broker->worker_count;
    made->generation =
        (struct generation){.config = launch->config,
                            .policy = made->policy,
                            .tls = generations->tls,
                            .anonymous = &made->client,
                            .fetch_scopes = &made->scopes,
                            .refs = must_have(calloc(worker_count, sizeof(struct generation_ref)))};
    made->older = generations->newest;
    generations->newest = made;
    return &made->generation;
}

void run_generations_begin(struct run_generations *generations, const struct launch *launch,
                           struct broker *broker, const struct ca *ca, const char *subject) {
    *generations =
        (struct run_generations){launch, broker, subject, tls_new(ca, launch->config->upstream_ca)};
    struct run_generation *first = must_have(calloc(1, sizeof *first));
    first->base = launch->base;
    broker->generation = complete(generations, first, launch->profile);
}

void run_generations_renew(struct run_generations *generations, const struct overrides *overrides,
                           struct config *config, const struct profile *reloaded) {
    struct run_generation *made = must_have(calloc(1, sizeof *made));
    made->base = config ? reloaded : generations->newest->base;
    made->reloaded = generations->newest->reloaded;
    if (config) {
        made->reloaded = must_have(calloc(1, sizeof *made->reloaded));
        made->reloaded->config = config;
    }
    if (made->reloaded) made->reloaded->user_count++;
    struct overrides own = *overrides;
    own.find_real = NULL; /* A broker needs no file rules, and may look at no file. */
    made->derived = profile_derive(made->base, &own, &made->arena);
    broker_renew(generations->broker, complete(generations, made, made->derived));
}

static void free_rules(struct run_generation *made) {
    if (made->derived) profile_free(made->derived);
    arena_free(&made->arena);
    if (made->reloaded && !--made->reloaded->user_count) {
        config_free(made->reloaded->config);
        free(made->reloaded->config);
        free(made->reloaded);
    }
    made->derived = NULL;
    made->reloaded = NULL;
}

void run_generations_tidy(struct run_generations *generations) {
    for (struct run_generation *made = generations->newest->older; made; made = made->older)
        if (generation_is_over(&made->generation)) free_rules(made);
}

void run_generations_end(struct run_generations *generations) {
    for (struct run_generation *made; (made = generations->newest); free(made)) {
        generations->newest = made->older;
        free_rules(made);
        fetch_scopes_free(&made->scopes);
        free(made->generation.refs);
    }
    tls_free(generations->tls);
}
