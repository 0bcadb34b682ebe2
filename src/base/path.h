/* File names. */
#pragma once

#include "base/arena.h"

/* The user's home folder, or NULL. */
const char *path_home(void);
/* An XDG base folder: the variable if it is absolute, else fallback under home, else NULL. */
const char *path_xdg(struct arena *arena, const char *variable, const char *fallback);
/* Makes a path absolute: "~" is home, and a relative one starts at base, or at the current folder
 * if base is NULL. Drops "." and doubled slashes; follows no link. NULL: no such starting point. */
char *path_absolute(struct arena *arena, const char *base, const char *path);
/* The folder that holds an absolute path. */
char *path_parent(struct arena *arena, const char *path);
/* Looks a program up as a shell would. NULL: not found. */
char *path_find_program(struct arena *arena, const char *base, const char *name);
/* Whether path is the folder or lies below it. Both are absolute; no link is followed. */
bool path_is_within(const char *path, const char *folder);
