/* What an event is about, in a few words. */
#pragma once

#include "audit/record.h"
#include "base/buf.h"

/* Appends its host as a URL has it, with an IPv6 address in brackets. */
void event_add_host(struct buf *out, const struct record *event);
/* Appends its protocol, host and port, as far as it has them and a URL needs them. */
void event_add_origin(struct buf *out, const struct record *event);
/* Appends its URL, command or path, and its detail. The text is raw, so make it printable. */
void event_describe(struct buf *out, const struct record *event);
