/* URL references, as a Location header holds them (RFC 3986, 5). */
#pragma once

#include "base/arena.h"

/* The URL that the reference means, with no fragment and no dot segments, and with the bytes of its
 * path and query that cannot be in a request line escaped. base may be empty. url_parse tells
 * whether the result is valid. */
struct str reference_resolve(struct arena *arena, struct str base, struct str reference);
