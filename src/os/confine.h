/* How a broker confines itself. Call these before any thread starts. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Becomes the user, unless that is NULL, and gives up every capability. A missing state folder is
 * made for that user. */
MUST_USE bool confine_drop_privileges(const char *user, const char *state_dir, struct error *err);

struct confine_needs {
    /* The files and folders that it may write, which must exist. With none, as in a run, it can
     * open nothing for writing, and sees only itself in /proc. */
    struct strings to_write;
    struct strings to_read; /* Beside the system's folders. */
    bool has_syslog;
    /* A warning says so if it lies in a folder that stays readable. May be NULL. */
    const char *state_dir;
};

/* Applies Landlock and seccomp. It does without what the kernel lacks, and says so. */
MUST_USE bool confine_self(const struct confine_needs *needs, struct error *err);
