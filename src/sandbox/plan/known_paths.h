/* The well-known places that a run guards by default. Each function returns absolute paths.
 * known_paths_table.c has the lists. */
#pragma once

#include "base/arena.h"

/* The system's folders. */
struct strings known_paths_system(struct arena *arena);
/* The folders that hold the files of many programs, such as ~/.config and the workspace. */
struct strings known_paths_shared(struct arena *arena, const char *workspace);
/* What runs later, outside the sandbox, and that no daily work rewrites. Some may not exist. */
struct strings known_paths_protected(struct arena *arena, const char *workspace);
/* What runs later too, but is rewritten daily. Some may not exist. */
struct strings known_paths_watched(struct arena *arena, const char *workspace);
/* The key stores that exist. */
struct strings known_paths_key_stores(struct arena *arena);
/* Settings that hold a key on some lines, which is all that need be hidden of them. */
struct strings known_paths_keyed_settings(struct arena *arena);
/* Whether a line of those holds a key. */
bool known_paths_line_has_key(struct str line);
/* Whether the folder of a secret's file can be replaced by a copy without that file. A folder in
 * which programs make files cannot. Both paths are real. */
bool known_paths_can_withhold(struct arena *arena, const char *path, const char *workspace);
/* Whether it is a file that programs write as they start or end, and do as well without. */
bool known_paths_is_incidental(const char *path);
/* For a path from the home folder: whether it is a setting or a program that a person keeps, and
 * whether it is a program's own state, which comes first and holds for all below it. */
bool known_paths_is_personal(const char *path);
bool known_paths_is_state(const char *path);
/* Appends the paths that fit a shell pattern. */
void known_paths_glob(struct arena *arena, const char *folder, const char *pattern,
                      struct strings *out);
