#include "run/live.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "config/lists.h"
#include "os/privsep.h"
#include "policy/preview.h"
#include "run/control.h"
#include "run/generations.h"
#include "run/needed_roots.h"
#include "run/sandbox_setup.h"
#include "sandbox/linux/live.h"
#include "sandbox/plan/layout_added.h"

#define LOOK_PERIOD_MS 250
#define TRANSCRIPT_MAX GIB

static bool record_request(struct run_live *live, const struct run_request *request,
                           struct verdict verdict, struct record facts, struct error *err) {
    facts.actor = str_of(request->actor);
    return run_monitor_record(live->monitor, request->by, verdict, facts) ||
           error_set(err, "the change cannot be recorded, so it was not made; check the state "
                          "folder's disk");
}

/* The detail is what a person would have given `postern run` for the same. */
static bool record_widening(struct run_live *live, const struct run_request *request,
                            const char *flag, struct record facts, struct error *err) {
    facts.detail = str_of(arena_printf(&live->arena, "%s %s", flag, request->value));
    return record_request(live, request, (struct verdict){DECISION_ALLOW, REASON_GRANTED}, facts,
                          err);
}

static void copy_ports(struct run_live *live, struct ports *to, const struct ports *from) {
    *to = (struct ports){0};
    for (size_t i = 0; i < from->count; i++) ARENA_PUSH(&live->arena, to, from->items[i]);
}

/* The broker makes the same change to its own copy of the overrides, or of the config. */
static bool renew(struct run_live *live, enum launcher_verb verb, uint64_t number, struct str body,
                  struct error *err) {
    AUTO(arena_free) struct arena arena = {0};
    struct profile *profile = profile_derive(live->base, &live->overrides, &arena);
    live->monitor->run.grants_ssh = profile->network.grants_ssh;
    copy_ports(live, &live->host_ports, &profile->network.host_ports);
    needed_roots_widen_for(live->sandbox, profile);
    profile_free(profile);
    return broker_link_change(live->broker, verb, number, body, -1, err);
}

static bool has_network_rules(const struct run_live *live, struct error *err) {
    enum mode mode = live->launch->profile->confinement.mode;
    return mode == MODE_CONTROLLED ||
           error_set(err, "the run's mode is %s, so %s", mode_name(mode),
                     mode == MODE_OFFLINE ? "it has no network to widen; start a new one"
                                          : "it has this machine's whole network already");
}

/* Takes the last override back unless it lets the request pass: a deny rule, address vetting and a
 * managed policy all win over it. */
static bool has_effect(struct run_live *live, const struct request *request, struct error *err) {
    AUTO(arena_free) struct arena arena = {0};
    struct profile *profile = profile_derive(live->base, &live->overrides, &arena);
    struct preview preview;
    policy_preview(&(struct preview_query){profile, *request}, &preview);
    struct verdict verdict = preview.result.verdict;
    bool passes = !verdict_blocks(verdict) || preview.result.needed_grant;
    if (!passes)
        error_format(err, "%s would still be refused as %s (%s). %s", request->host.text,
                     reason_info[verdict.reason].code, verdict.rule ? verdict.rule : "no rule",
                     reason_info[verdict.reason].next_step);
    profile_free(profile);
    return passes;
}

static bool allow_host(struct run_live *live, const struct run_request *request,
                       struct error *err) {
    struct host_pattern pattern;
    if (!has_network_rules(live, err) || !host_pattern_parse(str_of(request->value), &pattern, err))
        return false;
    struct request sample = {PROTOCOL_TLS, pattern.host,
                             pattern.port ? pattern.port : protocol_port(PROTOCOL_HTTPS)};
    struct record facts = {.host = host_view(&pattern.host), .port = pattern.port};
    struct overrides before = live->overrides;
    overrides_allow(&live->overrides, &live->arena, &pattern,
                    arena_printf(&live->arena, LIVE_RULE_FORMAT, request->value));
    if ((pattern.reach == PATTERN_EXACT && !has_effect(live, &sample, err)) ||
        !record_widening(live, request, "--allow", facts, err)) {
        live->overrides = before;
        return false;
    }
    return renew(live, TO_BROKER_ALLOW_HOST, 0, str_of(request->value), err);
}

static bool read_port(const struct run_live *live, const struct run_request *request,
                      uint16_t *port, struct error *err) {
    uint64_t number;
    if (!str_to_number(str_of(request->value), 10, UINT16_MAX, &number) || !number)
        return error_set(err, "a port is a number from 1 to 65535");
    *port = (uint16_t)number;
    bool publishes = request->change == RUN_PUBLISH;
    if (ports_have(publishes ? &live->host_ports : &live->published, *port))
        return error_set(err, "port %u is %s already, and cannot be both", *port,
                         publishes ? "a host port" : "published");
    return has_network_rules(live, err);
}

static bool publish(struct run_live *live, const struct run_request *request, struct error *err) {
    uint16_t port;
    struct publications listeners = {0};
    if (!read_port(live, request, &port, err)) return false;
    if (ports_have(&live->published, port)) return true;
    bool is_done = sandbox_setup_listen(port, &listeners, &live->arena, err) &&
                   record_widening(live, request, "--publish", (struct record){.port = port}, err);
    for (size_t i = 0; i < listeners.count; i++) {
        is_done = is_done && sandbox_publish(live->sandbox, listeners.items[i].listener, port, err);
        fd_close(&listeners.items[i].listener);
    }
    if (is_done) ARENA_PUSH(&live->arena, &live->published, port);
    return is_done;
}

/* The rules decide about each connection, so a listener alone opens nothing. */
static bool listen_for_host_port(struct run_live *live, uint16_t port, struct error *err) {
    int listeners[2];
    if (ports_have(&live->listened, port)) return true;
    if (!sandbox_listen(live->sandbox, port, listeners, err))
        return error_hint(err, "end the run's own server on that port first");
    bool is_done = true;
    for (size_t i = 0; i < COUNT(listeners) && listeners[i] >= 0; i++) {
        is_done = is_done && broker_link_change(live->broker, TO_BROKER_HOST_PORT_SOCKET, 0,
                                                STR(""), listeners[i], err);
        fd_close(&listeners[i]);
    }
    ARENA_PUSH(&live->arena, &live->listened, port);
    return is_done;
}

static bool has_loopback_door(const struct run_live *live, struct error *err) {
    return has_network_rules(live, err) &&
           (!live->launch->is_broker_only ||
            error_set(err, "the skill is brokerOnly, so it opens no connection itself"));
}

static bool open_host_port(struct run_live *live, const struct run_request *request,
                           struct error *err) {
    struct request sample = {PROTOCOL_TCP};
    if (!read_port(live, request, &sample.port, err) || !has_loopback_door(live, err) ||
        !host_parse(STR("localhost"), &sample.host))
        return false;
    struct overrides before = live->overrides;
    overrides_host_port(&live->overrides, &live->arena, sample.port);
    if (!has_effect(live, &sample, err) || !listen_for_host_port(live, sample.port, err) ||
        !record_widening(live, request, "--host-port", (struct record){.port = sample.port}, err)) {
        live->overrides = before;
        return false;
    }
    return renew(live, TO_BROKER_HOST_PORT, sample.port, STR(""), err);
}

static void write_too(struct profile *profile, struct arena *arena, const void *path) {
    ARENA_PUSH(arena, &profile->confinement.files.write, path);
}

/* By whether a managed policy would take the path away from a run that starts with it. */
static bool policy_lets_write(const struct run_live *live, const char *path, struct error *err) {
    AUTO(arena_free) struct arena arena = {0};
    const struct profile *base = live->base;
    struct overrides more = {.workspace = live->overrides.workspace,
                             .find_real = live->overrides.find_real};
    struct profile *without = profile_derive(base, &more, &arena);
    overrides_add(&more, &arena, write_too, path);
    struct profile *with = profile_derive(base, &more, &arena);
    bool is_allowed = true;
    for (size_t i = 0; i < with->withheld.count; i++)
        if (!strings_have(&without->withheld, str_of(with->withheld.items[i])))
            is_allowed = error_set(err, "%s: %s", reason_info[REASON_POLICY_LOCKED].code,
                                   with->withheld.items[i]);
    profile_free(with);
    profile_free(without);
    return is_allowed;
}

static bool add_folder(struct run_live *live, const struct run_request *request,
                       struct error *err) {
    struct arena *arena = &live->arena;
    const char *path = arena_copy(arena, str_of(request->value));
    struct layout *added = arena_alloc(arena, 1, sizeof *added);
    if (path[0] != '/') return error_set(err, "%s is not an absolute path", path);
    if (layout_access(live->monitor->layout, path) == ACCESS_WRITE) return true;
    if (!policy_lets_write(live, path, err) ||
        !layout_plan_added(live->monitor->layout, path, arena, added, err) ||
        !record_widening(live, request, "--write", (struct record){.path = str_of(path)}, err))
        return false;
    if (live->supervisor) supervisor_add_pins(live->supervisor, &added->plan.pins);
    file_guards_add(live->guards, added);
    if (!sandbox_mount(live->sandbox, &added->plan, path, err)) return false;
    live->monitor->layout = layout_join_added(live->monitor->layout, added, arena);
    return true;
}

/* A log that cannot be written must not keep a run alive. */
static bool stop(struct run_live *live, const struct run_request *request, struct error *err) {
    record_request(live, request, (struct verdict){DECISION_DIAGNOSTIC, REASON_STOPPED},
                   (struct record){0}, err);
    str_copy(live->stopped_by, sizeof live->stopped_by, str_of(request->actor));
    return true;
}

/* False: the run is to stop. */
static bool take_request(struct run_live *live) {
    static bool (*const handlers[])(struct run_live *, const struct run_request *,
                                    struct error *) = {[RUN_ALLOW_HOST] = allow_host,
                                                       [RUN_PUBLISH] = publish,
                                                       [RUN_HOST_PORT] = open_host_port,
                                                       [RUN_WRITE] = add_folder,
                                                       [RUN_STOP] = stop};
    struct run_request request;
    struct error err;
    AUTO(fd_close) int connection = run_control_accept(live->attendant.fd, &request);
    if (connection < 0) return true;
    run_control_answer(connection, handlers[request.change](live, &request, &err) ? NULL : &err);
    if (request.change != RUN_STOP) return true;
    ARENA_PUSH(&live->arena, &live->to_close, fd_take(&connection));
    return false;
}

static const struct profile *read_config(struct run_live *live, struct config *config,
                                         struct error *err) {
    const struct config *first = live->launch->config;
    const char *name = live->launch->base->name;
    /* Where there was no file, one may have been made since. */
    bool is_read = first->path ? config_watch_trusts_file(&live->watch, first->path,
                                                          live->monitor->layout, err) &&
                                     config_load_again(config, first, err)
                               : config_load(config, NULL, first->state_dir, err);
    /* First so that no list that the run could have made is opened, and then in case one changed.
     */
    return is_read && config_watch_trusts(&live->watch, config, live->monitor->layout, err) &&
                   config_load_lists(config, name, err) &&
                   config_watch_trusts(&live->watch, config, live->monitor->layout, err)
               ? config_find_profile(config, name, err)
               : NULL;
}

static void listen_for_host_ports(struct run_live *live) {
    const struct ports *ports = &live->host_ports;
    struct error err;
    for (size_t i = 0; i < ports->count && has_loopback_door(live, &err); i++)
        if (!listen_for_host_port(live, ports->items[i], &err)) log_line("%s", err.text);
}

static bool record_reload(struct run_live *live, enum reason reason, struct record facts) {
    char actor[EVENT_ACTOR_SIZE];
    facts.actor = event_actor_of(live->editor, actor);
    return run_monitor_record(live->monitor, RELOAD_BACKEND,
                              (struct verdict){DECISION_DIAGNOSTIC, reason}, facts);
}

/* Once for each cause, since a run that can write the file could otherwise fill the log. */
static void report_failure(struct run_live *live, const struct error *err) {
    if (strcmp(err->text, live->last_failure.text) == 0) return;
    live->last_failure = *err;
    log_line("not reloaded, so the run keeps its rules: %s", err->text);
    record_reload(
        live, REASON_RELOAD_FAILED,
        (struct record){.path = str_of(live->launch->config->path), .detail = str_of(err->text)});
}

static void drop_config(struct config *config) {
    if (config) config_free(config);
    free(config);
}

static void take_config(struct run_live *live, struct config *config, const struct profile *base,
                        struct str transcript) {
    AUTO(buf_free) struct buf body = buf_with_limit(TRANSCRIPT_MAX + (size_t)2 * PATH_MAX);
    buf_printf(&body, "%s%c%s%c", config->path ? config->path : "", '\0', config->digest, '\0');
    buf_add(&body, transcript);
    drop_config(live->reloaded);
    live->reloaded = config;
    live->base = base;
    live->monitor->run.policy = arena_copy(&live->arena, str_of(config->digest));
    struct error ignored; /* A broker that has failed ends the run, which then says so. */
    if (renew(live, TO_BROKER_RELOAD, 0, buf_view(&body), &ignored)) listen_for_host_ports(live);
}

static void reload(struct run_live *live) {
    AUTO(buf_free) struct buf transcript = buf_with_limit(TRANSCRIPT_MAX);
    struct config *config = must_have(calloc(1, sizeof *config));
    struct error err;
    privsep_record(&transcript);
    const struct profile *base = read_config(live, config, &err);
    privsep_record(NULL);
    if (base && transcript.failed) {
        error_format(&err, "the config and its lists are over 1 GiB together; shorten the lists");
        base = NULL;
    }
    if (base) live->last_failure.text[0] = '\0';
    else report_failure(live, &err);
    if (base && strcmp(config->digest, live->monitor->run.policy) != 0 &&
        record_reload(
            live, REASON_RELOADED,
            (struct record){.path = str_of(config->path), .policy = str_of(config->digest)}))
        take_config(live, config, base, buf_view(&transcript));
    else drop_config(config);
}

static bool attend(struct job_attendant *attendant, bool is_readable) {
    struct run_live *live = CONTAINER_OF(attendant, struct run_live, attendant);
    if (clock_steady_ms() >= live->next_look_ms) {
        if (config_watch_poll(&live->watch, &live->editor)) reload(live);
        live->next_look_ms = clock_steady_ms() + LOOK_PERIOD_MS;
    }
    return (!is_readable || take_request(live)) && broker_link_is_up(live->broker, NULL);
}

void run_live_watch(struct run_live *live, const struct launch *launch) {
    if (launch->profile->confinement.mode == MODE_CONTROLLED)
        config_watch_start(&live->watch, launch->config);
}

void run_live_open(struct run_live *live) {
    const struct launch *launch = live->launch;
    struct error err;
    live->attendant = (struct job_attendant){
        run_control_listen(live->monitor->store, live->monitor->run.id, &err), LOOK_PERIOD_MS,
        attend};
    if (live->attendant.fd < 0)
        log_line("%s, so `postern allow` and `postern stop` cannot reach this run", err.text);
    live->overrides = launch->overrides;
    live->base = launch->base;
    copy_ports(live, &live->host_ports, &launch->profile->network.host_ports);
    copy_ports(live, &live->published, &launch->published);
    copy_ports(live, &live->listened, &launch->profile->network.host_ports);
    live->next_look_ms = clock_steady_ms() + LOOK_PERIOD_MS;
}

void run_live_close(struct run_live *live) {
    if (live->launch)
        run_control_close(live->monitor->store, live->monitor->run.id, &live->attendant.fd);
    for (size_t i = 0; i < live->to_close.count; i++) fd_close(&live->to_close.items[i]);
    config_watch_free(&live->watch);
    drop_config(live->reloaded);
    arena_free(&live->arena);
    *live = (struct run_live){0};
}
