#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/failure.h"
#include "cli/arguments.h"
#include "cli/complete.h"
#include "cli/explain.h"
#include "cli/fleet.h"

static const struct command *const commands[] = {
    &command_agent,         &command_run,
    &command_runs,          &command_runs_show,
    &command_diff,          &command_undo,
    &command_serve,         &command_skill_check,
    &command_skill_run,     &command_fetch,
    &command_audit_list,    &command_audit_tail,
    &command_audit_stats,   &command_audit_verify,
    &command_audit_export,  &command_audit_suggest,
    &command_allow,         &command_stop,
    &command_approvals,     &command_approve,
    &command_deny,          &command_grant,
    &command_grants,        &command_revoke,
    &command_pins,          &command_trash_list,
    &command_trash_restore, &command_trash_empty,
    &command_console,       &command_fleet_accounts,
    &command_fleet_init,    &command_fleet_invite,
    &command_fleet_join,    &command_fleet_link,
    &command_fleet_publish, &command_fleet_status,
    &command_fleet_remove,  &command_fleet_leave,
    &command_explain,       &command_check,
    &command_doctor,        &command_ca,
    &command_token,         NULL,
};

/* Otherwise a store or a socket would take the number of a closed stream, and get its output. */
static void fill_standard_streams(void) {
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) abort();
}

static int dispatch(struct cli_context *call, char **argv) {
    if (*argv && strcmp(*argv, "--complete") == 0) {
        complete_print(commands, argv + 1);
        return EXIT_SUCCESS;
    }
    bool is_valid = arguments_parse(call, commands, argv);
    if (call->json) failure_use_json();
    if (!is_valid) return call_misuse(call);
    if (call_option(call, "hook")) explain_hook_guard();
    if (call_option(call, "version")) {
        puts(call->json ? "{\"version\":\"" PACKAGE_VERSION "\"}" : PACKAGE_STRING);
    } else if (call_option(call, "help")) {
        arguments_print_help(call->command, commands);
    } else if (call->command->needs_no_config ||
               config_load(&call->config, call_option(call, "config"),
                           call_option(call, "state-dir"), &call->err)) {
        if (!call_option(call, "fleet")) call_follow_ephemeral_run(call);
        else if (!fleet_use_store(call)) return call_fail(call);
        return call->command->run(call);
    } else {
        return call_fail(call);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    fill_standard_streams();
    signal(SIGCHLD, SIG_DFL); /* If it came ignored, no exit status could be had. */
    struct cli_context call = {0};
    /* A run has postern under these names, for skills that start it with no arguments. */
    bool is_helper =
        str_in(str_after_last(str_of(argv[0]), '/'), "postern-fetch agentvis-broker-fetch");
    int status = dispatch(&call, is_helper ? (char *[]){"fetch", NULL} : argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout)) {
        error_format_sys(&call.err, errno, "cannot write the output");
        status = call_fail(&call);
    }
    if (status && call_option(&call, "hook")) status = HOOK_BLOCKS;
    config_free(&call.config);
    arena_free(&call.arena);
    return status;
}
