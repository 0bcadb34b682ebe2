#include "proto/icmp.h"

#include "proto/parse.h"

#define V4_UNREACHABLE 3
#define V6_UNREACHABLE 1

static bool take_header(struct str *in, bool is_v4, int *next, struct ip *destination) {
    struct str header;
    size_t size = is_v4 && in->len ? (size_t)(in->ptr[0] & 15) * 4 : 40;
    if (size < 20 || !parse_take(in, size, &header)) return false;
    const uint8_t *bytes = (const uint8_t *)header.ptr;
    *next = bytes[is_v4 ? 9 : 6];
    if (is_v4) *destination = ip_from_v4(bytes + 16);
    else memcpy(destination->bytes, bytes + 24, sizeof destination->bytes);
    return true;
}

bool icmp_parse_refusal(struct str packet, bool is_v4, enum protocol *protocol,
                        struct endpoint *target) {
    struct str icmp;
    uint32_t ports = 0;
    int next;
    if ((is_v4 && !take_header(&packet, true, &next, &target->ip)) ||
        !parse_take(&packet, 8, &icmp) ||
        icmp.ptr[0] != (is_v4 ? V4_UNREACHABLE : V6_UNREACHABLE) ||
        !take_header(&packet, is_v4, &next, &target->ip))
        return false;
    bool is_icmp = next == IPPROTO_ICMP || next == IPPROTO_ICMPV6;
    *protocol = is_icmp ? PROTOCOL_ICMP : PROTOCOL_UDP;
    target->port =
        next == IPPROTO_UDP && parse_take_number(&packet, 4, &ports) ? ports & 0xffff : 0;
    return true;
}
