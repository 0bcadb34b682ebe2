/* Reads from an ICMP "destination unreachable" what the refused packet was for. */
#pragma once

#include "proto/url.h"

/* packet is as a raw socket gives it: with its IP header for IPv4, and without for IPv6. */
MUST_USE bool icmp_parse_refusal(struct str packet, bool is_v4, enum protocol *protocol,
                                 struct endpoint *target);
