/* allow and stop. */
#include <errno.h>
#include <stdlib.h>

#include "audit/journal_commit.h"
#include "audit/runs.h"
#include "base/log.h"
#include "cli/approval_view.h"
#include "cli/output.h"
#include "run/control.h"
#include "sandbox/linux/sandbox.h"

struct changes {
    struct change {
        enum run_change kind;
        const char *value;
    } * items;
    size_t count;
};

static bool find_live_run(struct cli_context *call, const char *prefix, struct store *store,
                          struct run_info *run) {
    struct error *err = &call->err;
    if (sandbox_is_inside())
        return error_set(err,
                         "a run cannot change or stop a run; ask the user to run this command");
    if (store_exists(call->config.state_dir) && !store_open(store, call->config.state_dir, err))
        return false;
    if (store->env && !journal_commit_folder(store, true, err))
        log_line("%s; the newest runs may be missing", err->text);
    return runs_find(store, prefix, &call->arena, run, err) &&
           (run->is_live || error_set(err, "run %s has ended; see `postern runs`", run->id));
}

static bool read_ports(struct cli_context *call, const char *option, enum run_change kind,
                       struct changes *changes) {
    struct ports ports = {0};
    if (!call_read_ports(call, option, &ports)) return false;
    for (size_t i = 0; i < ports.count; i++)
        ARENA_PUSH(&call->arena, changes,
                   (struct change){kind, arena_printf(&call->arena, "%u", ports.items[i])});
    return true;
}

static bool read_changes(struct cli_context *call, struct changes *changes) {
    struct arena *arena = &call->arena;
    for (size_t i = 0; i < call->arguments.count; i++) {
        struct host_pattern pattern;
        if (!host_pattern_parse(str_of(call->arguments.items[i]), &pattern, &call->err))
            return false;
        ARENA_PUSH(arena, changes, (struct change){RUN_ALLOW_HOST, call->arguments.items[i]});
    }
    struct strings paths = call_options(call, "write");
    for (size_t i = 0; i < paths.count; i++) {
        char real[PATH_MAX];
        if (!realpath(paths.items[i], real))
            return error_sys(&call->err, errno, "--write %s", paths.items[i]);
        ARENA_PUSH(arena, changes, (struct change){RUN_WRITE, arena_copy(arena, str_of(real))});
    }
    if (!read_ports(call, "publish", RUN_PUBLISH, changes) ||
        !read_ports(call, "host-port", RUN_HOST_PORT, changes))
        return false;
    if (!call_option(call, "run"))
        return error_set(&call->err, "name the run with --run; `postern runs` lists them");
    return changes->count ||
           error_set(&call->err, "give a host, or --publish, --host-port or --write");
}

static void print_change(const struct cli_context *call, const char *run,
                         const struct change *change) {
    static const struct {
        const char *name, *words;
    } kinds[] = {[RUN_ALLOW_HOST] = {"host", "may now reach "},
                 [RUN_PUBLISH] = {"publish", "now publishes port "},
                 [RUN_HOST_PORT] = {"host_port", "may now reach this machine's port "},
                 [RUN_WRITE] = {"write", "may now write "},
                 [RUN_STOP] = {"stop", "has stopped"}};
    if (call->json)
        output_json(json_pack("{ssssso}", "run", run, "change", kinds[change->kind].name, "value",
                              json_text(str_of(change->value))));
    else output_line("%s %s%s", run, kinds[change->kind].words, change->value);
}

static int send_changes(struct cli_context *call, const char *prefix,
                        const struct changes *changes) {
    AUTO(store_close) struct store store = {0};
    struct run_info run;
    if (!find_live_run(call, prefix, &store, &run)) return call_fail(call);
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (run_control_change(&store, run.id, change->kind, change->value, APPROVAL_BY,
                               &call->err))
            print_change(call, run.id, change);
        else status = call_fail(call);
    }
    return status;
}

static int run_allow(struct cli_context *call) {
    struct changes changes = {0};
    if (!read_changes(call, &changes)) return call_misuse(call);
    return send_changes(call, call_option(call, "run"), &changes);
}

static int run_stop(struct cli_context *call) {
    return send_changes(call, call->arguments.items[0],
                        &(struct changes){&(struct change){RUN_STOP, ""}, 1});
}

static const struct option options[] = {
    {"run", "RUN", "the run's id, or a prefix of it that is unique"},
    {"publish", "PORT", "show this port of the run on the host's loopback; may be repeated"},
    {"host-port", "PORT", "let the run reach this port of the host's loopback; may be repeated"},
    {"write", "PATH", "let the run write this folder or file; may be repeated"},
    {0},
};

const struct command command_allow = {
    .name = "allow",
    .usage = "--run RUN [OPTION...] [HOST...]",
    .summary = "Let a live run reach a host, use a port or write a folder",
    .options = options,
    .max_arguments = SIZE_MAX,
    .run = run_allow,
};

const struct command command_stop = {
    .name = "stop",
    .usage = "RUN",
    .summary = "End a live run",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_stop,
};
