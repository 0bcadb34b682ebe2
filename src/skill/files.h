/* The files that a run of a skill sees: its folder, its runtime, and the paths in its arguments. */
#pragma once

#include "sandbox/plan/layout.h"
#include "skill/inputs.h"
#include "skill/skill.h"

struct skill_files {
    struct skill_mounts skill_mounts;
    const char *runtime;      /* The program that runs the entry. NULL: it is not installed. */
    const char *results;      /* A folder that the user gives beside those. Absolute, or NULL. */
    const char *real_results; /* What files_plan finds that to be. */
    struct {
        struct output {
            const char *path;
            bool is_folder, was_made;
        } * items;
        size_t count;
    } outputs; /* The writable paths that do not exist. */
};

/* The name of the skill's runtime, as a program. */
const char *files_runtime_name(const struct manifest *manifest);
/* Set skill_mounts.start and results first. bounds says how a plain run under the profile would be
 * laid out, and is made only if needed. A path that such a run could not read or write gets a
 * diagnostic that stops the skill. */
MUST_USE bool files_plan(struct skill_files *files, struct skill *skill,
                         const struct inputs *inputs, struct layout bounds, struct error *err);
/* A mount needs something to cover, so an output that does not exist is made, empty. */
MUST_USE bool files_make_outputs(struct skill_files *files, struct error *err);
/* Removes those that are still empty. */
void files_drop_outputs(const struct skill_files *files);
