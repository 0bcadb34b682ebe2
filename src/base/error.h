/* An error as a sentence. Each function returns false, so `return error_set(...)` fails a call.
 * Callers add context and the next step on the way up, and only the top prints. */
#pragma once

#include "base/macros.h"

struct error {
    char text[1024];
};

PRINTF(2, 3) void error_format(struct error *err, const char *format, ...);
PRINTF(3, 4) void error_format_sys(struct error *err, int number, const char *format, ...);
PRINTF(2, 3) void error_prepend(struct error *err, const char *format, ...);
PRINTF(2, 3) void error_append(struct error *err, const char *format, ...);

/* These are macros so that compilers and analyzers can see the false. */
static inline bool error_false(void) { return false; }
#define error_set(...) (error_format(__VA_ARGS__), error_false())
/* "TEXT: what errno number means" */
#define error_sys(...) (error_format_sys(__VA_ARGS__), error_false())
/* "TEXT: the error so far" */
#define error_wrap(...) (error_prepend(__VA_ARGS__), error_false())
/* "the error so far; TEXT" */
#define error_hint(...) (error_append(__VA_ARGS__), error_false())
