/* Finds the files that a rule's pattern names.
 *
 * A part of a path with a "*" in it is a shell pattern, which also matches names that start with a
 * dot. A part that is "**" stands for any number of folders. It follows no link, and does not enter
 * .git or node_modules. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define PATTERN_MATCHES_MAX 2048
#define PATTERN_FOLDERS_MAX 200000

/* Appends absolute paths. A relative pattern starts at base. One without a "*" gives its path,
 * whether or not that exists. Fails past either limit. */
MUST_USE bool path_pattern_expand(const char *base, const char *pattern, struct arena *arena,
                                  struct strings *out, struct error *err);
/* The same, with every link followed as far as each path exists. Past a limit the list is cut. */
void path_pattern_find_real(const char *base, const char *pattern, struct arena *arena,
                            struct strings *out);
