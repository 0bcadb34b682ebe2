/* What a name gives away before anyone asks DNS. */
#pragma once

#include "policy/address.h"
#include "proto/host.h"

bool name_is_metadata(const struct host *host);
/* The addresses of a host that is never looked up: a literal, or localhost and its subdomains. */
bool name_implies(const struct host *host, struct addresses *addresses);
/* Whether the text is such a host, and is loopback. */
bool name_is_loopback(struct str text);
/* The address in a name of a wildcard DNS service, such as 10-0-0-1.sslip.io. Digits under any
 * other domain are just a name: what it resolves to is vetted as usual. */
bool name_encodes(const struct host *host, struct ip *ip);
/* Drops the leading labels that name a service, as "_mongodb._tcp." does (RFC 8552). */
void name_drop_service(struct host *host);
