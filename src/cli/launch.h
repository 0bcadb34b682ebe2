/* Runs one command in a sandbox, with a broker of its own outside. */
#pragma once

#include "cli/command.h"

#define EXIT_TIMED_OUT 124
#define EXIT_NOT_LAUNCHED 125
#define EXIT_NOT_FOUND 127

struct lender;
struct witness;

/* What a skill adds to a run. Each may be NULL. */
struct launch_hooks {
    /* In place of screening the command. False: it is refused, and the person has been told. */
    bool (*begin)(struct launch_hooks *hooks, struct witness *witness);
    /* In place of offering the profile's credentials to the fetch helper. */
    void (*offer)(struct launch_hooks *hooks, struct lender *lender);
    void (*end)(struct launch_hooks *hooks, struct witness *witness, int status);
};

struct launch {
    struct call *call;
    struct profile *profile; /* With the flags applied. */
    const char *source, *subject;
    struct strings argv;
    const char *workspace; /* Real, as is the folder. */
    const char *folder;    /* In which the command starts. */
    struct ports published;
    bool masks_output;
    uint64_t timeout_ms; /* 0: none. */

    /* Only for a skill. */
    const struct shares *shares;
    struct launch_hooks *hooks;
    bool is_broker_only; /* The fetch helper is the only way out. */
};

// clang-format off
#define LAUNCH_OPTIONS \
    {"mode", "MODE", "controlled (the default), local-audit or offline"}, \
    {"fs", "FILES", "open, workspace-write or workspace-only"}, \
    {"workspace", "DIR", "the folder to work in (default: the current one)"}, \
    {"profile", "NAME", "the profile to run under (default: default)"}, \
    {"subject", "NAME", "who this is in the log (default: the command's name)"}, \
    {"allow", "HOST", "allow this host too; may be repeated"}, \
    {"direct", "PROTOCOL://HOST:PORT", "grant this target for the run; may be repeated"}, \
    {"publish", "PORT", "show this port of the run on the host's loopback; may be repeated"}, \
    {"host-port", "PORT", "let the run reach this port of the host's loopback; may be repeated"}, \
    {"timeout", "DURATION", "end the command after so long, like 30s"}, \
    {"mask-output", NULL, "replace secrets in the command's stdout and stderr"}
// clang-format on
extern const struct option launch_options[];

/* Fills in what the options say, and the workspace. On failure, see call->err. */
MUST_USE bool launch_read_options(struct launch *launch, struct call *call);
/* Returns postern's exit status. */
int launch_run(const struct launch *launch);
