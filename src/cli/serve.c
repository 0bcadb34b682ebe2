#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "audit/event.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/listening.h"
#include "config/fleet_policy.h"
#include "config/lists.h"
#include "config/sources.h"
#include "config/warnings.h"
#include "os/confine.h"
#include "os/privsep.h"
#include "service/reload.h"
#include "service/service.h"

#define JOURNAL_SIZE (8 * MIB)
#define TICK_MS SECOND_MS
#define DRAIN_TICK_MS 20
#define TALLY_MS (10 * SECOND_MS)

struct server {
    struct cli_context *call;
    struct systemd systemd;
    struct service service;
    struct reloader reloader;
    sigset_t signals;
    siginfo_t last_signal;
    const char *fleet_policy_path;
    uint64_t fleet_policy_ns; /* When that file had last changed, as of the last look. */
};

static void take_signal(struct server *server, int number) {
    sigaddset(&server->signals, number);
    sigprocmask(SIG_BLOCK, &server->signals, NULL);
}

/* Negative if none came. */
static int await_signal(struct server *server, uint64_t timeout_ms) {
    struct timespec wait = {(time_t)(timeout_ms / 1000), (long)(timeout_ms % 1000) * 1000000};
    return sigtimedwait(&server->signals, &server->last_signal, &wait);
}

static bool confine(struct cli_context *call, struct service *service) {
    event_actor(); /* The name is kept, since the user database is about to be out of reach. */
    const struct config *config = &call->config;
    struct confine_needs needs = {.to_read = tls_root_places(&call->arena),
                                  .has_syslog = config->audit.syslog,
                                  .state_dir = config->state_dir};
    if (config->path && path_is_within(config->path, config->state_dir))
        log_line("%s lies in the state folder, where the broker could change it; move it out",
                 config->path);
    return service_prepare_store(service, config, &call->arena, &needs.to_write, &call->err) &&
           confine_self(&needs, &call->err);
}

/* The privsep process is forked before a secret is read or a socket opened. Ports are bound before
 * privileges go, and all confinement comes before the first thread, which inherits it. */
static bool start(struct server *server) {
    struct cli_context *call = server->call;
    struct config *config = &call->config;
    struct error *err = &call->err;
    struct service *service = &server->service;
    struct broker *broker = &service->broker;
    unsigned inherited_count = (unsigned)server->systemd.socket_names.count;
    service_shut_memory();
    if (!listening_inherit(call, &server->systemd, &broker->listeners) ||
        !config_check_listen(config, err) || !config_load_lists(config, NULL, err) ||
        !sources_start_privsep(config, inherited_count, err) || !service_load_secrets(config, err))
        return false;
    config_print_warnings(config, NULL);
    take_signal(server, SIGINT);
    take_signal(server, SIGTERM);
    broker_raise_file_limit();
    server->reloader.has_own_listen = inherited_count || call_option(call, "listen");
    return listening_open(call, &broker->listeners) &&
           (!(config->confines || config->user) ||
            confine_drop_privileges(config->user, config->state_dir, err)) &&
           reload_begin(&server->reloader, err) && listening_start(call, &broker->listeners) &&
           (!config->confines || confine(call, service)) &&
           service_open(service, config, 1, JOURNAL_SIZE, err) &&
           feed_start(&service->feed, &service->store, &config->audit, NULL, err) &&
           broker_start(broker, err);
}

static bool write_record(const struct broker *broker, const char *backend, struct verdict verdict,
                         struct record record) {
    const struct config *config = broker->generation->config;
    struct event_origin origin = {
        .source = broker->source, .policy = config->digest, .secrets = &config->secrets};
    struct event_text text;
    event_make(&record, &origin, backend, verdict, &text);
    return recorder_write(broker->recorder, broker->worker_count, &record, 0);
}

/* One record stands for all the refusals of a subject that got none. */
static void tally_refusals(const struct server *server) {
    const struct quota_states *quotas = &server->reloader.quotas;
    for (size_t i = 0; i < quotas->count && server->service.broker.recorder; i++) {
        struct quota_state *quota = quotas->items[i];
        uint64_t count = quota->unrecorded_count;
        char detail[80];
        if (!count) continue;
        snprintf(detail, sizeof detail, "%ju more refusals have no record of their own",
                 (uintmax_t)count);
        if (write_record(
                &server->service.broker, "limits", verdict_block(REASON_LIMIT_EXCEEDED, NULL),
                (struct record){.subject = str_of(quota->subject), .detail = str_of(detail)}))
            quota->unrecorded_count -= count;
    }
}

/* A fleet's policy comes with no signal. */
static bool has_new_fleet_policy(struct server *server) {
    struct stat info = {0};
    stat(server->fleet_policy_path, &info);
    uint64_t before_ns = server->fleet_policy_ns;
    server->fleet_policy_ns =
        (uint64_t)info.st_ctim.tv_sec * 1000000000 + (uint64_t)info.st_ctim.tv_nsec;
    return server->fleet_policy_ns != before_ns;
}

static void try_reload(struct server *server, bool is_for_fleet) {
    struct broker *broker = &server->service.broker;
    struct error err;
    systemd_tell(&server->systemd, "RELOADING=1", NULL);
    bool is_done = reload(&server->reloader, &err);
    broker->is_stale = !is_done;
    if (is_done) broker->reload_count++;
    else broker->failed_reload_count++;
    char actor[EVENT_ACTOR_SIZE];
    write_record(
        broker, RELOAD_BACKEND,
        (struct verdict){DECISION_DIAGNOSTIC, is_done ? REASON_RELOADED : REASON_RELOAD_FAILED},
        (struct record){.actor = is_for_fleet ? STR("fleet")
                                              : event_actor_of(server->last_signal.si_uid, actor),
                        .path = str_of(server->call->config.path),
                        .detail = str_of(is_done ? NULL : err.text)});
    if (!is_done) error_prepend(&err, "not reloaded, so the old config holds");
    log_line("%s", is_done ? "reloaded" : err.text);
    systemd_tell(&server->systemd, "READY=1", is_done ? NULL : err.text);
}

/* Returns the signal that ends it, or 0 if the privsep process's death does. */
static int attend(struct server *server) {
    for (uint64_t tally_ms = clock_steady_ms() + TALLY_MS; !privsep_has_died();) {
        int number = await_signal(server, TICK_MS);
        if (number == SIGINT || number == SIGTERM) return number;
        if (has_new_fleet_policy(server) || number == SIGHUP) try_reload(server, number != SIGHUP);
        reload_tidy(&server->reloader);
        if (clock_steady_ms() < tally_ms) continue;
        tally_refusals(server);
        tally_ms = clock_steady_ms() + TALLY_MS;
    }
    log_line("the helper process has died, so no secret can be renewed; start postern again");
    return 0;
}

static void drain(struct server *server) {
    struct broker *broker = &server->service.broker;
    uint64_t end_ms = clock_steady_ms() + broker->generation->config->limits.drain_timeout_ms;
    broker_drain(broker);
    while (broker->connection_count && clock_steady_ms() < end_ms) {
        int number = await_signal(server, DRAIN_TICK_MS);
        if (number == SIGINT || number == SIGTERM) return;
    }
    uint64_t count = broker->connection_count;
    if (count) log_line("connections cut after limits.drain_timeout: %ju", (uintmax_t)count);
}

static int serve(struct server *server) {
    listening_announce(server->call, &server->service.broker.listeners);
    systemd_tell(&server->systemd, "READY=1", NULL);
    int ending = attend(server);
    systemd_tell(&server->systemd, "STOPPING=1", NULL);
    if (ending != SIGINT) drain(server);
    return ending ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(struct cli_context *call) {
    if (!listening_read_options(call)) return call_misuse(call);
    struct server server = {
        .call = call,
        .service.broker = {.worker_count = call->config.workers, .source = "proxy"},
        .reloader = {&call->config, &server.service.broker}};
    server.fleet_policy_path = fleet_policy_path(&call->arena, call->config.state_dir);
    has_new_fleet_policy(&server);
    /* One that is this fresh may have come after the config was read. */
    if (server.fleet_policy_ns / 1000000 + TICK_MS > clock_wall_ms()) server.fleet_policy_ns = 0;
    sigemptyset(&server.signals);
    take_signal(&server, SIGHUP);
    systemd_open(&server.systemd, &call->arena);
    int status = start(&server) ? serve(&server) : call_fail(call);
    broker_stop(&server.service.broker);
    tally_refusals(&server);
    service_close(&server.service);
    reload_end(&server.reloader);
    privsep_stop();
    systemd_close(&server.systemd);
    return status;
}

static const struct option options[] = {
    {"listen", "ADDRESS:PORT", "listen here, whatever the config says; may be repeated"},
    {0},
};

const struct command command_serve = {
    .name = "serve",
    .usage = "[OPTION...]",
    .summary = "Run the proxy in the foreground",
    .options = options,
    .run = run,
};
