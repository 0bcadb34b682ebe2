#include "service/reload.h"

#include <stdlib.h>

#include "base/log.h"
#include "config/lists.h"
#include "config/warnings.h"
#include "service/service.h"

/* A generation, with all that it points to. */
struct setup {
    struct generation generation;
    struct config *config; /* The reloader's first, or `own`. */
    struct config own;
    struct ca ca;
    struct client anonymous;
    struct setup *older;
};

static void setup_free(struct setup *setup) {
    tls_free(setup->generation.tls);
    client_index_free(&setup->generation.clients);
    ca_free(&setup->ca);
    secrets_unload(&setup->config->secrets);
    config_free(&setup->own);
    free(setup);
}

static void add_by_subject(struct table *table, struct quota_state *quota) {
    table_must_put(table, str_of(quota->subject), quota);
}

/* Clients may share a subject. `listed` has those that the generation has met. */
static void open_quota(struct reloader *reloader, struct setup *setup, struct client *client,
                       struct table *listed) {
    struct quota_state *quota = table_get(&reloader->quotas_by_subject, str_of(client->subject));
    if (!quota) {
        quota = arena_alloc(&reloader->arena, 1, sizeof *quota);
        quota->subject = arena_copy(&reloader->arena, str_of(client->subject));
        ARENA_PUSH(&reloader->arena, &reloader->quotas, quota);
        add_by_subject(&reloader->quotas_by_subject, quota);
    }
    client->quota = quota;
    if (table_get(listed, str_of(quota->subject))) return;
    add_by_subject(listed, quota);
    ARENA_PUSH(&setup->config->arena, &setup->generation.quotas, quota);
    quota_state_set_limits(quota, &client->limits);
}

static bool complete(struct reloader *reloader, struct setup *setup, struct error *err) {
    struct config *config = setup->config;
    struct generation *generation = &setup->generation;
    struct tls *tls = generation->tls = tls_new(&setup->ca, config->upstream_ca);
    if (!service_open_ca(&setup->ca, config, err) || !tls_prepare(tls, err) ||
        (config->key &&
         !tls_load_listener(tls, config->certificate, config->key, config->client_ca, err)))
        return false;
    setup->anonymous = (struct client){"anonymous", config->profiles.items[0],
                                       .limits = config->limits.per_client};
    generation->config = config;
    generation->policy = config->digest;
    generation->anonymous = &setup->anonymous;
    generation->wants_tokens = config->clients.count > 0;
    client_index_make(&generation->clients, config);
    generation->speaks_tls = config->key;
    generation->balancers = config->balancers;
    generation->ca_expiry_s = ca_expiry_s(&setup->ca);
    generation->refs =
        arena_alloc(&config->arena, reloader->broker->worker_count, sizeof *generation->refs);
    AUTO(table_free) struct table listed = {0};
    for (size_t i = 0; i < config->clients.count; i++)
        open_quota(reloader, setup, &config->clients.items[i], &listed);
    open_quota(reloader, setup, &setup->anonymous, &listed);
    return true;
}

bool reload_begin(struct reloader *reloader, struct error *err) {
    struct setup *setup = reloader->newest = must_have(calloc(1, sizeof *setup));
    setup->config = reloader->first;
    reloader->broker->generation = &setup->generation;
    return complete(reloader, setup, err);
}

static bool is_same_text(const char *a, const char *b) { return str_eq(str_of(a), str_of(b)); }

static bool are_same_endpoints(const struct endpoints *a, const struct endpoints *b) {
    bool are_same = a->count == b->count;
    for (size_t i = 0; are_same && i < a->count; i++)
        are_same = ip_eq(&a->items[i].ip, &b->items[i].ip) && a->items[i].port == b->items[i].port;
    return are_same;
}

static bool are_same_strings(const struct strings *a, const struct strings *b) {
    bool are_same = a->count == b->count;
    for (size_t i = 0; are_same && i < a->count; i++)
        are_same = is_same_text(a->items[i], b->items[i]);
    return are_same;
}

static void warn_of_fixed_keys(const struct reloader *reloader, const struct config *next) {
    const struct config *first = reloader->first;
    const struct audit_config *a = &first->audit, *b = &next->audit;
    const struct {
        const char *key;
        bool is_same;
    } keys[] = {
        {"listen", reloader->has_own_listen || are_same_endpoints(&first->listen, &next->listen)},
        {"admin", are_same_endpoints(&first->admin, &next->admin)},
        {"state_dir", is_same_text(first->state_dir_key, next->state_dir_key)},
        {"workers", first->workers == next->workers},
        {"user", is_same_text(first->user, next->user)},
        {"confine", first->confines == next->confines},
        {"dns", are_same_endpoints(&first->dns_servers, &next->dns_servers)},
        {"approvals", are_same_strings(&first->notify, &next->notify) &&
                          first->approvals.wait_ms == next->approvals.wait_ms},
        {"audit", a->retention_ms == b->retention_ms && a->max_size == b->max_size &&
                      a->to_stdout == b->to_stdout && is_same_text(a->syslog, b->syslog)},
    };
    for (size_t i = 0; i < COUNT(keys); i++)
        if (!keys[i].is_same) log_line("the change to %s needs a restart", keys[i].key);
}

/* The sockets that are open count, not those that the file now names. */
static bool check_listen(const struct config *first, const struct config *next, struct error *err) {
    struct config mixed = *next;
    mixed.listen = first->listen;
    mixed.listen_place = first->listen_place;
    return config_check_listen(&mixed, err);
}

bool reload(struct reloader *reloader, struct error *err) {
    struct setup *setup = must_have(calloc(1, sizeof *setup));
    struct config *config = setup->config = &setup->own;
    if (!config_load_again(config, reloader->first, err) ||
        !check_listen(reloader->first, config, err) || !config_load_lists(config, NULL, err) ||
        !config_load_secrets(config, err) || !complete(reloader, setup, err)) {
        setup_free(setup);
        return false;
    }
    config_print_warnings(config, NULL);
    warn_of_fixed_keys(reloader, config);
    setup->older = reloader->newest;
    reloader->newest = setup;
    broker_renew(reloader->broker, &setup->generation);
    return true;
}

void reload_tidy(struct reloader *reloader) {
    for (struct setup **at = &reloader->newest->older; *at;) {
        struct setup *setup = *at;
        if (generation_is_over(&setup->generation)) {
            *at = setup->older;
            setup_free(setup);
        } else {
            at = &setup->older;
        }
    }
}

void reload_end(struct reloader *reloader) {
    for (struct setup *setup; (setup = reloader->newest); setup_free(setup))
        reloader->newest = setup->older;
    table_free(&reloader->quotas_by_subject);
    arena_free(&reloader->arena);
}
