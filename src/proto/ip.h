/* IP addresses, ranges and endpoints of both families. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"
#include "base/str.h"

#define IP_TEXT_SIZE 46
#define ENDPOINT_TEXT_SIZE (IP_TEXT_SIZE + 8)

/* IPv4 is held in its mapped form, so 1.2.3.4 and ::ffff:1.2.3.4 are one value. */
struct ip {
    uint8_t bytes[16];
};
/* The prefix counts over all 128 bits. */
struct range {
    struct ip base;
    uint8_t prefix;
};
struct endpoint {
    struct ip ip;
    uint16_t port;
};

struct ranges {
    struct range *items;
    size_t count;
};
struct endpoints {
    struct endpoint *items;
    size_t count;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Initializers. IP_V6 takes up to eight groups of 16 bits. */
#define IP_V4(a, b, c, d)                 \
    {                                     \
        { [10] = 0xff, 0xff, a, b, c, d } \
    }
#define IP_GROUP(group) (group) >> 8, (group)&0xff
#define IP_GROUPS(a, b, c, d, e, f, g, h, ...)                                            \
    {                                                                                     \
        {                                                                                 \
            IP_GROUP(a), IP_GROUP(b), IP_GROUP(c), IP_GROUP(d), IP_GROUP(e), IP_GROUP(f), \
                IP_GROUP(g), IP_GROUP(h)                                                  \
        }                                                                                 \
    }
#define IP_V6(...) IP_GROUPS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0)
#define RANGE_V4(a, b, c, d, prefix) \
    { IP_V4(a, b, c, d), 96 + (prefix) }
#define RANGE_V6(prefix, ...) \
    { IP_V6(__VA_ARGS__), prefix }

static inline bool ip_eq(const struct ip *a, const struct ip *b) {
    return memcmp(a, b, sizeof *a) == 0;
}
static inline bool ip_is_v4(const struct ip *ip) {
    return memcmp(ip->bytes, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12) == 0;
}
struct ip ip_from_v4(const uint8_t bytes[4]);
bool ip_is_loopback(const struct ip *ip);
bool ip_is_unspecified(const struct ip *ip);

/* The standard spellings only: four decimal numbers, or IPv6 without brackets. */
MUST_USE bool ip_parse(struct str text, struct ip *ip);
/* Every IPv4 spelling that inet_aton or a browser reads: 127.1, 0x7f000001, 0177.0.0.1. */
MUST_USE bool ip_parse_loose_v4(struct str text, struct ip *ip);
/* Returns out. */
const char *ip_format(const struct ip *ip, char out[IP_TEXT_SIZE]);

/* "10.0.0.0/8", "fd00::/8", or one address. */
MUST_USE bool range_parse(struct str text, struct range *range, struct error *err);
/* A range holds addresses of its own family only. */
bool range_has(const struct range *range, const struct ip *ip);
/* The first range that holds ip, or NULL. */
const struct range *ranges_find(const struct ranges *ranges, const struct ip *ip);
const char *range_format(const struct range *range, char out[ENDPOINT_TEXT_SIZE]);

/* "1.2.3.4:80" or "[::1]:80". */
const char *endpoint_format(const struct endpoint *endpoint, char out[ENDPOINT_TEXT_SIZE]);
/* Returns the length of the address. */
socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *address);
/* False for another family. */
MUST_USE bool endpoint_from_socket(const struct sockaddr *address, struct endpoint *endpoint);
