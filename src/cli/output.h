/* What commands print: JSON for programs, and text that cannot steer a terminal for people. */
#pragma once

#include <jansson.h>

#include "base/buf.h"

/* null for the empty string. Bytes that are not UTF-8 become \xNN. */
json_t *json_text(struct str text);
/* Appends the object as one line of ASCII, and releases it. */
void output_add_json(struct buf *out, json_t *object);
void output_json(json_t *object);
/* Prints one line. */
PRINTF(1, 2) void output_line(const char *format, ...);
/* The terminal's width, or 0 if stdout is not one. */
size_t output_width(void);
