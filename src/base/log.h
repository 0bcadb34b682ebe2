/* Messages for the person who runs the program. */
#pragma once

#include "base/macros.h"

/* Writes "PROGRAM: TEXT" to stderr as one line, with control characters made visible. */
PRINTF(1, 2) void log_line(const char *format, ...);
