/* An audit event as a line of another program's format. */
#pragma once

#include "base/buf.h"
#include "store/record.h"

/* Whether the event is a request or a connection, and not a note or a person's answer. */
bool event_is_traffic(const struct record *event);

void csv_add_header(struct buf *out);
void csv_add_event(struct buf *out, const struct record *event);
/* Squid's native access log. It holds only traffic. */
void squid_add_event(struct buf *out, const struct record *event);
/* The Open Cybersecurity Schema Framework. */
void ocsf_add_event(struct buf *out, const struct record *event);
