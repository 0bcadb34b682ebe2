/* The parameters in a URL's query or a form. */
#pragma once

#include "base/buf.h"

/* What follows the "?" of a request target, or nothing. */
struct str query_of(struct str target);
/* Appends text with all but unreserved characters (RFC 3986, 2.3) and those in `kept` as %NN. */
void query_escape(struct buf *out, struct str text, const char *kept);
/* Whether escaped text spells the word, in any letter case. */
bool query_spells(struct str escaped, struct str word);
/* Takes parameters off *rest up to the next of that name. *value points into the query. */
bool query_next(struct str *rest, struct str name, struct str *value);
