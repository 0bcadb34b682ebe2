/* Which audit events a reader wants. */
#pragma once

#include "base/arena.h"
#include "store/record.h"

#define FILTER_FIELDS(X) \
    X(decision) X(reason) X(host) X(subject) X(source) X(backend) X(mode) X(run)

/* An event must fit one pattern of each field that has any. Letter case is ignored, and "*" stands
 * for any text. A zeroed filter takes everything. */
struct filter {
#define AS_PATTERNS(name) struct strings name;
    FILTER_FIELDS(AS_PATTERNS)
#undef AS_PATTERNS
    uint64_t since_ms, until_ms; /* The second is left out. 0: no bound. */
};

bool filter_takes(const struct filter *filter, const struct record *event);
