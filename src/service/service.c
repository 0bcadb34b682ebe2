#include "service/service.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "policy/sql_rule.h"
#include "sql/parser.h"
#include "store/ephemeral.h"
#include "store/liveness_lock.h"
#include "tls/ca_files.h"

void service_shut_memory(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
}

static bool needs_sql_parser(const struct config *config) {
    for (size_t i = 0; i < config->credentials.count; i++)
        if (config->credentials.items[i]->postgres_user) return true;
    for (size_t i = 0; i < config->profiles.count; i++)
        if (policy_has_sql_rules(config->profiles.items[i])) return true;
    return false;
}

bool service_load_secrets(struct config *config, struct error *err) {
    service_shut_memory();
    if (config->upstream_ca && !tls_check_roots(config->upstream_ca, err))
        return error_wrap(err, "%s", config->upstream_ca_place);
    return (!needs_sql_parser(config) || sql_parser_load(err)) && config_load_secrets(config, err);
}

bool service_open_ca(struct ca *ca, const struct config *config, struct error *err) {
    return config->ca_key ? ca_read(ca, config->ca_certificate, config->ca_key, err)
                          : ca_open(ca, config->state_dir, err);
}

static bool open_store(struct service *service, const struct config *config, struct error *err) {
    const char *state_dir =
        service->ephemeral ? service->ephemeral->run.state_dir : config->state_dir;
    return service->store.path || store_open(&service->store, state_dir, err);
}

bool service_prepare_store(struct service *service, const struct config *config,
                           struct arena *arena, struct strings *paths, struct error *err) {
    static const char *const names[] = {STORE_LOCK_FILE, LIVENESS_FILE, "journal", "ca"};
    if (!open_store(service, config, err)) return false;
    int folder = service->store.folder;
    mknodat(folder, STORE_LOCK_FILE, S_IFREG | 0600, 0);
    mknodat(folder, LIVENESS_FILE, S_IFREG | 0600, 0);
    mkdirat(folder, "ca", 0700);
    for (size_t i = 0; i < COUNT(names); i++)
        ARENA_PUSH(arena, paths, arena_printf(arena, "%s/%s", config->state_dir, names[i]));
    return true;
}

bool service_open(struct service *service, const struct config *config, size_t extra_writers,
                  size_t journal_size, struct error *err) {
    struct broker *broker = &service->broker;
    broker->config = config;
    if (!open_store(service, config, err)) return false;
    service->store.ephemeral = service->ephemeral;
    service->store.retention =
        (struct retention){config->audit.retention_ms, config->audit.max_size};
    broker->approvals = approval_service_new(&service->store, &config->notify);
    if (config->approvals.wait_ms)
        approval_service_set_wait(broker->approvals, config->approvals.wait_ms);
    broker->recorder =
        recorder_start(&service->store, broker->worker_count + extra_writers, journal_size,
                       service->borrower.run.len ? &service->borrower : NULL, err);
    return broker->recorder;
}

void service_close(struct service *service) {
    struct broker *broker = &service->broker;
    broker_stop(broker);
    for (size_t i = 0; i < broker->listeners.count; i++) fd_close(&broker->listeners.items[i].fd);
    approval_service_free(broker->approvals);
    recorder_stop(broker->recorder);
    feed_stop(service->feed);
    store_close(&service->store);
    ca_free(&service->ca);
    *service = (struct service){0};
}
