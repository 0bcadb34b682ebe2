/* The header of HAProxy's PROXY protocol, versions 1 and 2, by which a load balancer says whose
 * connection it passes on. */
#pragma once

#include "proto/ip.h"
#include "proto/parse.h"

#define PROXY_HEADER_MAX (4 * KIB)

struct proxy_header {
    bool has_source; /* Not for the balancer's own checks, nor for anything but TCP. */
    struct ip source;
};

/* Takes the header off *in, which moves only on PARSE_OK. */
MUST_USE enum parse proxy_header_parse(struct str *in, struct proxy_header *header);
