/* Runs one command in a sandbox, with a broker of its own outside. */
#pragma once

#include "cli/command.h"

#define EXIT_TIMED_OUT 124
#define EXIT_NOT_LAUNCHED 125
#define EXIT_NOT_FOUND 127

struct launch {
    struct call *call;
    struct profile *profile; /* With the flags applied. */
    const char *source, *subject;
    struct strings argv;
    const char *workspace; /* Real, as is the folder. */
    const char *folder;    /* In which the command starts. */
    bool keeps_workspace;  /* The workspace gets only the rights that the profile lists. */
    struct ports published;
    bool masks_output;
    uint64_t timeout_ms; /* 0: none. */
};

extern const struct option launch_options[];

/* Fills in what the options say, and the workspace. On failure, see call->err. */
MUST_USE bool launch_read_options(struct launch *launch, struct call *call);
/* Returns postern's exit status. */
int launch_run(const struct launch *launch);
