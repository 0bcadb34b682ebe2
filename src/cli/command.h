/* The commands, and how one is called. */
#pragma once

#include "config/config.h"

#define EXIT_USAGE 2

/* A table of options ends in a zeroed row. */
struct option {
    const char *name;
    const char *value; /* What its value is called; NULL if it takes none. */
    const char *help;
    char letter;
};

#define FLEET_OPTION \
    { "fleet", NULL, "act on the whole fleet, as its administrator" }

struct cli_context {
    const struct command *command;
    struct strings arguments;
    size_t dashes_at; /* How many arguments came before "--", or SIZE_MAX. */
    struct {
        struct setting {
            const char *name, *value;
        } * items;
        size_t count;
    } settings;
    bool json;
    struct config config;
    struct arena arena;
    struct error err;
};

struct command {
    const char *name; /* One word or two. */
    const char *usage, *summary;
    const struct option *options;
    size_t min_arguments, max_arguments;
    /* Returns the exit status. The config is loaded, but not its secrets. */
    int (*run)(struct cli_context *call);
    bool needs_no_config;
    /* Its arguments are a command line, so its options end at the first. It then keeps every exit
     * status but this one for that command. */
    int wrapper_failure;
    bool needs_dashes; /* Its options go on up to "--" all the same. */
};

extern const struct command command_skill_check, command_skill_run, command_fetch;
extern const struct command command_agent, command_run, command_doctor, command_trash_list,
    command_trash_restore, command_trash_empty;

extern const struct command command_allow, command_stop;
extern const struct command command_pins;
extern const struct command command_runs, command_runs_show, command_diff, command_undo;

extern const struct command command_approvals, command_approve, command_deny, command_grant,
    command_grants, command_revoke;
extern const struct command command_serve, command_check, command_explain, command_audit_list,
    command_audit_tail, command_ca, command_token;

extern const struct command command_audit_stats, command_audit_verify, command_audit_export,
    command_audit_suggest, command_console;

extern const struct command command_fleet_accounts, command_fleet_init, command_fleet_invite,
    command_fleet_join, command_fleet_link, command_fleet_publish, command_fleet_status,
    command_fleet_remove, command_fleet_leave;

/* The option's last value, "" if it takes none, or NULL if it was not given. */
const char *call_option(const struct cli_context *call, const char *name);
struct strings call_options(struct cli_context *call, const char *name);
/* The value's place among words that single spaces divide. *index stays if the option is not given.
 */
MUST_USE bool call_read_word(struct cli_context *call, const char *option, const char *words,
                             unsigned *index);
/* Adds each port that the option gives, once. */
MUST_USE bool call_read_ports(struct cli_context *call, const char *option, struct ports *ports);
/* Each prints call->err and returns the status for it. */
int call_fail(const struct cli_context *call);
int call_misuse(const struct cli_context *call);
/* For a command that reads the state folder. If --state-dir names one that has no store, the person
 * is told, since an empty answer would hide the typo. */
bool call_finds_store(const struct cli_context *call);
/* If the call names a live ephemeral run, that run's state folder becomes the call's. */
void call_follow_ephemeral_run(struct cli_context *call);
/* The profile that --profile names, or the default, with its lists loaded. NULL: see call->err. */
const struct profile *call_profile(struct cli_context *call);
