/* What `runs show`, `diff` and `undo` share: the run and the paths that they are about. */
#pragma once

#include "audit/runs.h"
#include "audit/tally.h"
#include "cli/audit/query.h"
#include "undo/changes.h"

#define RUN_OPTION \
    { "run", "RUN", "this run, instead of the last one in this workspace" }

struct selection {
    struct query query;
    struct run_info run;
    struct strings paths;  /* Absolute. */
    struct strings opened; /* Those and the workspace, which are never summed up. */

    struct tally sums; /* Private. */
};

/* *selection starts zeroed. The id may be a prefix, or NULL for the last run in this workspace. A
 * failure is in call->err. */
MUST_USE bool selection_open(struct selection *selection, struct cli_context *call, const char *id,
                             const struct strings *paths);
void selection_close(struct selection *selection);

/* False: paths were named and the run changed nothing there, which this says. */
bool selection_check_paths(const struct selection *selection, const struct changes *changes);
/* False: a named path neither exists nor was changed, which this says. It may be mistyped. */
bool selection_check_names(const struct selection *selection, const struct changes *changes);
/* Counts the change if it lies in a cache or in .git, and says whether it does. */
bool selection_sum_up(struct selection *selection, struct changes *changes,
                      const struct change *change);
/* Prints a line for each such folder, after the prefix. */
void selection_print_sums(struct selection *selection, const char *prefix);
/* Prints "modified  PATH", after the prefix and before the suffix. */
void selection_print_change(const struct selection *selection, const struct change *change,
                            const char *prefix, const char *suffix);
