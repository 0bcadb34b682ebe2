/* What kind of place an address is, whatever the config says. */
#pragma once

#include "proto/ip.h"

#define ADDRESSES_MAX 16

struct addresses {
    struct ip items[ADDRESSES_MAX];
    size_t count;
};

enum address_kind { ADDRESS_METADATA, ADDRESS_PRIVATE, ADDRESS_PUBLIC };

struct address_class {
    enum address_kind kind;
    const char *why; /* A static phrase; NULL for a public address. */
};

/* Public means globally reachable unicast. IPv4 inside IPv6 counts as the IPv4 address. */
struct address_class address_classify(const struct ip *ip);
/* The IPv4 address to which a NAT64 or 6to4 address leads, or else ip itself. */
struct ip address_unwrap(const struct ip *ip);
bool addresses_have(const struct addresses *addresses, const struct ip *ip);
