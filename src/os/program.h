/* Finds and starts programs outside the sandbox: tmux, a pager, an X server. Such a program has the
 * user's full rights, so it must not be one that a run could have planted. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/* Looks `name` up in PATH and then in the system's folders, or takes it as a path if it has a
 * slash. It passes over each program that a run could have written, or linked to. Returns an
 * absolute path. NULL: *err says whether it is missing or was passed over. */
char *program_find(struct arena *arena, const char *name, struct error *err);
/* Our environment, in which PATH has only folders that program_find trusts, and then `extra`:
 * "NAME=value" strings up to a NULL, which replace ours. `extra` may be NULL. The result borrows
 * the strings, so wiping a secret from the environment leaves no copy of it. */
char **program_environment(struct arena *arena, const char *const extra[]);

#define PROGRAM_NO_STREAM (-1) /* /dev/null */

struct program {
    char *const *argv;        /* argv[0] is an absolute path. */
    char *const *environment; /* NULL: ours as it is. */
    int streams[3];           /* Each is its own number, one above 2, or PROGRAM_NO_STREAM. */
    int extra_fd;             /* If above 2, the program has it as descriptor 3. */
    bool is_detached;         /* It leads a session of its own, with no terminal. */
};

/* The program starts in "/", with default signals and no other descriptor of ours. The caller
 * waits for *pid. Any thread may call this. */
MUST_USE bool program_start(const struct program *program, pid_t *pid, struct error *err);
