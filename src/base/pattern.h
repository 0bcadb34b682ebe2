/* Patterns in which "*" stands for any text, and nothing else is special. */
#pragma once

#include "base/str.h"

bool pattern_matches(struct str pattern, struct str text);
/* Whether any of the patterns, which the separator divides, matches. */
bool patterns_match(struct str patterns, char separator, struct str text);
/* The same, for a list that single spaces divide. NULL is the empty list. */
static inline bool pattern_in(struct str text, const char *patterns) {
    return patterns_match(str_of(patterns), ' ', text);
}
