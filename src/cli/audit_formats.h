/* An audit event as a line of another program's format. */
#pragma once

#include "base/buf.h"
#include "store/record.h"

void csv_add_header(struct buf *out);
void csv_add_event(struct buf *out, const struct record *event);
/* Squid's native access log. It leaves out events that name no host. */
void squid_add_event(struct buf *out, const struct record *event);
/* The Open Cybersecurity Schema Framework. */
void ocsf_add_event(struct buf *out, const struct record *event);
