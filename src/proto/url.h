/* Absolute URLs, and the protocols that their schemes name. */
#pragma once

#include "proto/host.h"

#define PROTOCOLS(X) /* name, as it is written, default port */ \
    X(OTHER, "", 0)                                             \
    X(TCP, "tcp", 0)                                            \
    X(UDP, "udp", 0)                                            \
    X(ICMP, "icmp", 0)                                          \
    X(DNS, "dns", 53)                                           \
    X(TLS, "tls", 443)                                          \
    X(HTTP, "http", 80)                                         \
    X(HTTPS, "https", 443)

#define AS_ENUM(name, ...) PROTOCOL_##name,
enum protocol { PROTOCOLS(AS_ENUM) PROTOCOL_COUNT };
#undef AS_ENUM

const char *protocol_name(enum protocol protocol);
uint16_t protocol_port(enum protocol protocol);
static inline bool protocol_is_http(enum protocol protocol) {
    return protocol == PROTOCOL_HTTP || protocol == PROTOCOL_HTTPS;
}
static inline bool protocol_is_datagram(enum protocol protocol) {
    return protocol == PROTOCOL_UDP || protocol == PROTOCOL_ICMP || protocol == PROTOCOL_DNS;
}

/* The views point into the parsed text. */
struct url {
    struct str scheme;
    enum protocol protocol; /* ws and wss count as HTTP and HTTPS. */
    bool has_userinfo;
    struct str authority; /* As written, less any userinfo. */
    struct host host;     /* Empty only if the protocol is PROTOCOL_OTHER. */
    uint16_t port;        /* The protocol's default if none is written. */
    struct str target;    /* Path and query, byte for byte. It may be empty or start with "?". */
};

MUST_USE bool url_parse(struct str text, struct url *url);
/* A request target up to its query. */
static inline struct str url_path(struct str target) { return str_until(target, "?#"); }
