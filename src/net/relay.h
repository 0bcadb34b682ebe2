/* Passes bytes both ways between two streams, under back-pressure and with half-close. */
#pragma once

#include "net/stream.h"

/* Does what can be done now, and says whether anything changed. */
bool relay_pump(struct stream *a, struct stream *b);
/* Whether both ways have ended, or one was cut and its last bytes are passed on. */
bool relay_is_over(const struct stream *a, const struct stream *b);
