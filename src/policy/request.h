/* What a client asks for, in the same terms at every door. */
#pragma once

#include "proto/url.h"

struct request {
    enum protocol protocol; /* PROTOCOL_TCP for a tunnel whose first bytes are yet to come. */
    struct host host;
    uint16_t port;
    struct str method, target; /* Empty unless the request is HTTP. */
};
