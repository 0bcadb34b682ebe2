/* A host in its one canonical spelling. Rules, caches, certificates and records see only this. */
#pragma once

#include "proto/ip.h"

#define HOST_MAX 253
#define AUTHORITY_TEXT_SIZE (HOST_MAX + 9)

struct host {
    char text[HOST_MAX + 1]; /* Lower-case ASCII, with no trailing dot and no brackets. */
    uint8_t len;
    bool is_ip;
    struct ip ip;
};

static inline struct str host_view(const struct host *host) {
    return (struct str){host->text, host->len};
}
static inline bool host_eq(const struct host *a, const struct host *b) {
    return str_eq(host_view(a), host_view(b));
}

/* Reads a name, an international name, IPv4 in any spelling, or IPv6 with or without brackets. */
MUST_USE bool host_parse(struct str text, struct host *host);
void host_from_ip(const struct ip *ip, struct host *host);
/* Whether the host is that domain or lies below it. */
bool host_is_within(const struct host *host, struct str domain);

/* Reads "host", "host:port" or "[v6]:port". *port is 0 if none is written. */
MUST_USE bool authority_parse(struct str text, struct host *host, uint16_t *port);
/* The reverse; port 0 is left out. Returns out. */
const char *authority_format(const struct host *host, uint16_t port, char out[AUTHORITY_TEXT_SIZE]);
