/* Matches a request's path against a pattern, in which "*" stands for any text.
 *
 * The path goes to the origin unchanged, and origins disagree on what it means: some decode "%2f"
 * before they resolve "..", some merge slashes, some take "\" or ";" for syntax. So a path has
 * several readings, and a rule must hold under them all. */
#pragma once

#include "base/arena.h"

#define PATH_RULE_MAX (8 * KIB) /* A longer path is allowed by no pattern and denied by any. */

/* Whether every reading of the path fits one of the patterns. */
bool paths_cover(const struct strings *patterns, struct str path);
/* Whether any reading does, in any letter case and with or without a last slash. */
bool paths_touch(const struct strings *patterns, struct str path);
/* The most eager reading: all is decoded, merged and resolved. A longer path is cut at its start.
 */
struct str path_normalize(struct str path, char out[PATH_RULE_MAX + 1]);
