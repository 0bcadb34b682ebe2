#include "run/launch.h"
#include "os/kernel.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/runs.h"
#include "base/encoding.h"
#include "base/failure.h"
#include "base/file.h"
#include "base/log.h"
#include "config/warnings.h"
#include "os/socket_owner.h"
#include "run/broker_link.h"
#include "run/display.h"
#include "run/ephemeral_run.h"
#include "run/exec_check.h"
#include "run/file_guards.h"
#include "run/git_login.h"
#include "run/keeping.h"
#include "run/live.h"
#include "run/logins.h"
#include "run/managed_start.h"
#include "run/mcp_relay.h"
#include "run/needed_roots.h"
#include "run/npm_login.h"
#include "run/output_redaction.h"
#include "run/remotes.h"
#include "run/resources.h"
#include "run/sandbox_setup.h"
#include "run/sign_in.h"
#include "run/ssh_agent.h"
#include "sandbox/linux/job.h"
#include "sandbox/plan/environment.h"
#include "secret/mask.h"
#include "service/service.h"

#define JOURNAL_SIZE MIB

struct run {
    struct launch *launch;
    struct error *err;
    char id[13], subject[65];
    struct sandbox_setup setup;
    struct sandbox sandbox;
    struct display display;
    struct ephemeral ephemeral;
    struct file_guards guards;
    struct service service;
    struct broker_link broker;
    struct run_monitor monitor;
    struct supervisor *supervisor;
    struct sign_in *sign_in;
    struct git_logins *git_logins;
    struct run_logins logins;
    struct job job;
    struct resources resources;
    struct run_live live;
    struct output_redaction redaction;
    struct mcp_relay mcp;
};

/* stdout is the command's. A syslog that is down does not stop the work, as the log has it all. */
static void start_feed(struct run *run) {
    struct audit_config wanted = {.syslog = run->launch->config->audit.syslog};
    struct error err;
    if (!feed_start(&run->service.feed, &run->service.store, &wanted, run->id, &err))
        log_line("warning: %s", err.text);
}

static bool find_program(void *context, uint16_t port, char *program, size_t size) {
    const struct run *run = context;
    char name[NAME_MAX + 1];
    if (!socket_owner_find(run->sandbox.command, port, name, sizeof name)) return false;
    struct record found = {.program = str_of(name)};
    struct event_text text;
    event_mask(&found, &run->launch->config->secrets, &text);
    str_copy(program, size, found.program);
    return true;
}

static void announce_questions(struct run *run) {
    const struct config *config = run->launch->config;
    const bool *is_off = config->approvals.is_off;
    struct announcer_plan plan = {.store = &run->service.store,
                                  .state_dir = config->state_dir,
                                  .rings_terminal = !is_off[CHANNEL_TERMINAL],
                                  .opens_popups = !is_off[CHANNEL_TMUX],
                                  .notifies_desktop = !is_off[CHANNEL_DESKTOP],
                                  .holds_requests = run->launch->profile->is_agent};
    approval_service_serve_run(run->service.broker.approvals, &plan, find_program, run);
}

/* The sandbox is set up meanwhile. The broker gets a copy of all that exists by the end of this. */
static bool fork_broker(struct run *run) {
    struct launch *launch = run->launch;
    struct config *config = launch->config;
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL); /* Its tidying would only delay the exit. */
    if (!service_load_secrets(config, run->err)) return false;
    config_print_warnings(config, launch->profile->name);
    mask_text(&config->secrets, str_of(launch->subject), run->subject, sizeof run->subject - 1);
    remotes_read(launch);
    git_login_gather(run->git_logins, launch);
    signal(SIGPIPE, SIG_IGN);
    broker_raise_file_limit();
    struct broker_plan plan = {
        .launch = launch,
        .broker = {.worker_count = 1, .source = launch->source, .run = run->id},
        .subject = run->subject,
        .layout = &run->setup.layout};
    return mcp_relay_plan(&run->mcp, &plan, launch->arena, run->err) &&
           broker_link_fork(&run->broker, &plan, run->err);
}

/* Its own broker never starts here. The first journal is for the one in the other process. */
static bool open_service(struct run *run) {
    const struct launch *launch = run->launch;
    const struct config *config = launch->config;
    struct broker *broker = &run->service.broker;
    broker->worker_count = 1;
    run->service.borrower = (struct record){
        .run = str_of(run->id), .subject = str_of(run->subject), .source = str_of(launch->source)};
    run->monitor.layout = &run->setup.layout;
    run->monitor.shell_starts = &run->setup.shells.starts;
    run->monitor.store = &run->service.store;
    if (!service_open(&run->service, config, 1, JOURNAL_SIZE, run->err)) return false;
    announce_questions(run);
    if (!run->service.ephemeral) start_feed(run);
    run->monitor.run = (struct run_context){.source = launch->source,
                                            .id = run->id,
                                            .subject = run->subject,
                                            .config = config,
                                            .profile = launch->profile,
                                            .recorder = broker->recorder,
                                            .writer_index = broker->worker_count,
                                            .approvals = broker->approvals,
                                            .policy = config->digest,
                                            .grants_ssh = launch->profile->network.grants_ssh};
    return true;
}

static bool supervise(struct run *run) {
    const struct sandbox_setup *setup = &run->setup;
    bool is_captured = setup->spec.network.captures && !run->sandbox.no_capture;
    keeping_start(&run->monitor);
    struct supervision plan = {&run->sandbox, run_monitor_observer(&run->monitor, !is_captured),
                               setup->spec.filter.shuts_sockets, setup->layout.sockets,
                               setup->layout.plan.pins};
    if (run->logins.ssh_filter)
        ARENA_PUSH(run->launch->arena, &plan.sockets, ssh_filter_socket(run->logins.ssh_filter));
    if (setup->guards_ssh_agent) {
        plan.guarded_socket = plan.sockets.items[--plan.sockets.count];
        plan.observer.may_use_guarded = ssh_agent_admits;
        ssh_agent_announce(&run->monitor);
    }
    return !setup->spec.filter.is_supervised ||
           (run->supervisor = supervisor_start(&plan, run->err));
}

static bool connect_parts(struct run *run) {
    if (!sandbox_prepare(&run->sandbox, run->launch->arena, run->err) ||
        !resources_limit(&run->resources, &run->launch->profile->confinement, run->sandbox.command,
                         run->err) ||
        !display_connect(&run->display, &run->sandbox, run->launch->arena, run->err))
        return false;
    if (run->sandbox.no_capture)
        log_line("%s, so only programs that use the proxy variables have a network; see `postern "
                 "doctor`",
                 run->sandbox.no_capture);
    return mcp_relay_start(&run->mcp, run->err) &&
           run_logins_begin(&run->logins, &run->sandbox, &run->monitor, run->err) &&
           broker_link_open(&run->broker, &run->monitor, &run->logins, &run->sandbox, run->err) &&
           supervise(run);
}

/* An offline run has no ports, and under local-audit the host's loopback is the run's. */
static bool take_sign_ins(struct run *run) {
    const struct launch *launch = run->launch;
    return !launch->sign_in || launch->profile->confinement.mode != MODE_CONTROLLED ||
           (run->sign_in = sign_in_start(launch->sign_in, &run->sandbox, &run->monitor, run->err));
}

static bool see_through(struct run *run) {
    const struct launch *launch = run->launch;
    const struct sandbox_setup *setup = &run->setup;
    struct environment_plan plan = {
        launch->config,       launch->profile, run->id, setup->spec.network.has_proxy,
        setup->layout.has_ca, setup->ssh_agent};
    plan.has_git_settings = setup->layout.has_git_settings;
    struct strings environment = environment_make(&plan, launch->arena);
    return (!plan.has_ca || needed_roots_give(&run->monitor, &run->sandbox, run->err)) &&
           npm_login_give(launch->profile, &setup->layout, &run->sandbox, &environment, run->err) &&
           file_guards_begin(&run->guards, &run->sandbox, &run->monitor, run->err) &&
           take_sign_ins(run) && job_begin(&run->job, &run->sandbox, run->err) &&
           output_redaction_start(&run->redaction,
                                  launch->masks_output ? &launch->config->secrets : NULL,
                                  launch->max_output, run->err) &&
           broker_link_await(&run->broker, run->err) &&
           sandbox_go(&run->sandbox, &environment, run->err) &&
           job_wait(&run->job, &run->sandbox, launch->timeout_ms, &run->live.attendant, run->err) &&
           broker_link_is_up(&run->broker, run->err);
}

static int fail(const struct run *run) {
    failure_print(run->err->text);
    return EXIT_NOT_LAUNCHED;
}

static int read_ending(const struct run *run) {
    const struct job *job = &run->job;
    if (job->timed_out) {
        log_line("the command ran out of time, and was ended");
        return EXIT_TIMED_OUT;
    }
    if (job->was_stopped) {
        log_line("%s stopped the run", run->live.stopped_by);
        return 128 + SIGTERM;
    }
    if (job->left_count)
        log_line("ended %d process%s that the command left behind (%s); to keep one going, keep "
                 "the command running",
                 job->left_count, job->left_count > 1 ? "es" : "", job->left_names.text);
    if (!job->exec_failure)
        return WIFEXITED(job->wait_status) ? WEXITSTATUS(job->wait_status)
                                           : 128 + WTERMSIG(job->wait_status);
    bool sees_less =
        confinement_file_mode(&run->launch->profile->confinement) == FILES_WORKSPACE_ONLY;
    log_line("cannot run %s: %s%s", run->launch->argv.items[0], strerror(job->exec_failure),
             sees_less ? "; if it lies outside the workspace, add its folder to filesystem.show"
                       : "");
    return job->exec_failure == ENOENT ? EXIT_NOT_FOUND : EXIT_REFUSED;
}

static void take_changes(struct run *run) {
    struct run_live *live = &run->live;
    live->launch = run->launch;
    live->sandbox = &run->sandbox;
    live->broker = &run->broker;
    live->monitor = &run->monitor;
    live->guards = &run->guards;
    live->supervisor = run->supervisor;
    run_live_open(live);
}

static int record_and_run(struct run *run) {
    const struct launch *launch = run->launch;
    uint64_t started_ms = clock_steady_ms();
    AUTO(buf_free) struct buf command = exec_check_logged(&run->monitor, &launch->argv);
    struct record start = {.program = str_after_last(str_of(launch->argv.items[0]), '/'),
                           .path = str_of(launch->workspace),
                           .command = buf_view(&command),
                           .awaits_outcome = true};
    AUTO(fd_close) int liveness_lock = runs_enter(&run->service.store, run->id);
    take_changes(run);
    uint64_t position = run_monitor_record(&run->monitor, RUN_BACKEND, verdict_allow(NULL), start);
    bool has_run = position ? see_through(run) : error_set(run->err, "cannot record the run");
    sandbox_end(&run->sandbox);
    job_end(&run->job);
    resources_report(&run->resources, &run->job, &run->monitor);
    sign_in_stop(run->sign_in);
    int status = has_run ? read_ending(run) : fail(run);
    if (has_run) mcp_relay_drain(&run->mcp, job_was_cut(&run->job));
    broker_link_stop(&run->broker);
    run_logins_end(&run->logins);
    login_hints_print(&run->logins.hints, &run->setup.layout, launch->profile->is_agent,
                      status && !run->setup.ssh_agent);
    if (has_run && launch->hooks && launch->hooks->end)
        launch->hooks->end(launch->hooks, &run->monitor, status, run->broker.was_asked);
    file_guards_end(&run->guards, &run->sandbox, &run->monitor);
    char detail[32];
    snprintf(detail, sizeof detail, "exit status %d", status);
    run_monitor_record_outcome(&run->monitor, position,
                               (struct record){.status = (uint64_t)status,
                                               .duration_ms = clock_steady_ms() - started_ms,
                                               .detail = str_of(detail)});
    return status;
}

/* Each is a copy of this process, as the sandbox is, and so comes before any secret or thread. */
static bool start_companions(struct run *run) {
    const struct launch *launch = run->launch;
    const struct confinement *rules = &launch->profile->confinement;
    run->monitor.summary.is_ephemeral = rules->ephemeral;
    if (rules->ephemeral) run->service.ephemeral = &run->ephemeral;
    return (!rules->ephemeral ||
            ephemeral_run_begin(&run->ephemeral, launch->config->state_dir, run->id, run->err)) &&
           (!confinement_isolates_desktop(rules) ||
            display_start(&run->display, run->id, launch->arena, run->err));
}

static int attempt(struct run *run) {
    const struct launch *launch = run->launch;
    run->git_logins = git_login_prepare(run->launch);
    run_live_watch(&run->live, launch);
    bool is_planned = sandbox_check(run->err) && sandbox_setup_make(&run->setup, launch, run->err);
    if (is_planned) file_guards_open(&run->guards, &run->setup.layout);
    bool has_started =
        is_planned && start_companions(run) &&
        (!(launch->masks_output || launch->max_output) ||
         output_redaction_open(&run->redaction, run->setup.spec.streams, run->err)) &&
        (!launch->mcp_name ||
         mcp_relay_open(&run->mcp, launch->mcp_name, run->setup.spec.streams, run->err)) &&
        sandbox_start(&run->sandbox, &run->setup.spec, run->err);
    sandbox_setup_close(&run->setup);
    fd_table_expand();
    if (!has_started || !fork_broker(run) || !open_service(run)) return fail(run);
    if (!managed_start_admits(launch, &run->monitor)) return EXIT_REFUSED;
    if (launch->hooks
            ? launch->hooks->begin && !launch->hooks->begin(launch->hooks, &run->monitor)
            : !exec_check_first(&run->monitor, &launch->argv, launch->folder, run->sandbox.init))
        return EXIT_REFUSED;
    return connect_parts(run) ? record_and_run(run) : fail(run);
}

void launch_derive(struct launch *launch) {
    launch->overrides.workspace = launch->workspace;
    launch->profile = config_derive(launch->config, launch->base, &launch->overrides);
}

void launch_override(struct launch *launch, override_fn *apply, const void *context) {
    overrides_add(&launch->overrides, launch->arena, apply, context);
    launch_derive(launch);
}

int launch_run(struct launch *launch) {
    struct run run = {.launch = launch,
                      .err = launch->err,
                      .sandbox = SANDBOX_NONE,
                      .guards = FILE_GUARDS_NONE,
                      .broker = BROKER_LINK_NONE,
                      .monitor = RUN_MONITOR_NEW,
                      .logins = RUN_LOGINS_NONE,
                      .job = JOB_NONE};
    /* Page faults are much of a start, so freed memory is kept for use. */
    mallopt(M_MMAP_THRESHOLD, (int)(4 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(8 * MIB));
    hex_random(run.id, sizeof run.id);

    int status = attempt(&run);
    sandbox_end(&run.sandbox);
    broker_link_stop(&run.broker);
    resources_release(&run.resources);
    /* A reader may take its time over a command that ended by itself. Signals end that wait. */
    bool was_cut = job_was_cut(&run.job);
    if (run.redaction.count) job_release_signals();
    bool has_stopped = supervisor_stop(run.supervisor);
    if (has_stopped) keeping_finish(&run.monitor);
    has_stopped &= mcp_relay_close(&run.mcp);
    has_stopped &= output_redaction_close(&run.redaction, was_cut ? SECOND_MS : 0);
    display_close(&run.display);
    summary_print(&run.monitor.summary);
    ephemeral_run_report(&run.service.store);
    if (!has_stopped) _exit(status); /* The journals are complete, and outlive the process. */
    run_live_close(&run.live);
    run_logins_end(&run.logins);
    service_close(&run.service);
    ephemeral_end(&run.ephemeral);
    thinning_free(&run.monitor.thinning);
    broker_link_close(&run.broker); /* These three wait for the kernel, so they come last. */
    sandbox_close(&run.sandbox);
    file_guards_close(&run.guards);
    if (run.job.was_interrupted) job_pass_interrupt();
    return status;
}
