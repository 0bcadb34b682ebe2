/* Finds the git repository that a workspace lies in, without running git. Paths are absolute. */
#pragma once

#include "base/arena.h"

/* The top of its working tree, or else the workspace. "/" is no project. */
const char *repository_project(struct arena *arena, const char *workspace);
/* The repository of a linked worktree, or NULL. */
const char *repository_of_worktree(struct arena *arena, const char *workspace);
/* That, or else the project's .git, which may not exist. */
const char *repository_folder(struct arena *arena, const char *project);
/* The text of its config, or the empty string. Unlike the two above, it goes wherever .git says. */
struct str repository_read_config(struct arena *arena, const char *workspace);
