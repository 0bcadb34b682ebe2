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
    X(HTTPS, "https", 443)                                      \
    X(SSH, "ssh", 22)                                           \
    X(POSTGRES, "postgres", 5432)                               \
    X(MYSQL, "mysql", 3306)                                     \
    X(MONGODB, "mongodb", 27017)                                \
    X(REDIS, "redis", 6379)                                     \
    X(SMTP, "smtp", 25)                                         \
    X(IMAP, "imap", 143)

#define AS_ENUM(name, ...) PROTOCOL_##name,
enum protocol { PROTOCOLS(AS_ENUM) PROTOCOL_COUNT };
#undef AS_ENUM

const char *protocol_name(enum protocol protocol);
/* PROTOCOL_OTHER for an unknown one. */
enum protocol protocol_of(struct str scheme);
uint16_t protocol_port(enum protocol protocol);
static inline bool protocol_is_http(enum protocol protocol) {
    return protocol == PROTOCOL_HTTP || protocol == PROTOCOL_HTTPS;
}
/* Whether it is one that only a grant lets through. */
static inline bool protocol_is_direct(enum protocol protocol) { return protocol >= PROTOCOL_SSH; }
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
/* Its query, without the "?". */
static inline struct str url_query(struct str target) {
    str_take(&target, '?');
    return target;
}
