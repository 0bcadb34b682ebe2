/* Text from people and for people. */
#pragma once

#include "base/buf.h"

/* Appends a file's bytes as UTF-8 with no byte order mark. Reads UTF-8, and UTF-16 in either byte
 * order, marked or not. False: broken UTF-16, or out is full. */
MUST_USE bool text_decode_file(struct buf *out, struct str bytes);
/* Appends s as valid UTF-8 that cannot steer a terminal: controls, marks that reorder text and
 * stray bytes become \xNN. */
void text_add_printable(struct buf *out, struct str s);
/* The same for a line of a file, whose tabs pass. */
void text_add_printable_line(struct buf *out, struct str line);
