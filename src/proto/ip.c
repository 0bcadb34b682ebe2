#include "proto/ip.h"

#include <arpa/inet.h>
#include <stdio.h>

struct ip ip_from_v4(const uint8_t bytes[4]) {
    return (struct ip)IP_V4(bytes[0], bytes[1], bytes[2], bytes[3]);
}

bool ip_is_loopback(const struct ip *ip) {
    static const struct ip v6 = IP_V6(0, 0, 0, 0, 0, 0, 0, 1);
    return ip_is_v4(ip) ? ip->bytes[12] == 127 : ip_eq(ip, &v6);
}

bool ip_is_unspecified(const struct ip *ip) {
    static const struct ip v4 = IP_V4(0, 0, 0, 0), v6 = IP_V6(0);
    return ip_eq(ip, &v4) || ip_eq(ip, &v6);
}

bool ip_parse(struct str text, struct ip *ip) {
    char copy[IP_TEXT_SIZE];
    if (str_has(text, '\0') || !str_copy(copy, sizeof copy, text)) return false;
    if (str_has(text, ':')) return inet_pton(AF_INET6, copy, ip->bytes) == 1;
    *ip = (struct ip)IP_V4(0, 0, 0, 0);
    return inet_pton(AF_INET, copy, ip->bytes + 12) == 1;
}

static bool parse_loose_part(struct str part, uint64_t max, uint64_t *value) {
    if (!str_istarts(part, STR("0x")))
        return str_to_number(part, str_starts(part, STR("0")) ? 8 : 10, max, value);
    *value = 0;
    return part.len == 2 || str_to_number(str_skip(part, 2), 16, max, value);
}

bool ip_parse_loose_v4(struct str text, struct ip *ip) {
    uint8_t bytes[4];
    size_t filled = 0;
    uint64_t value;
    for (; str_has(text, '.'); filled++) {
        if (filled == 3 || !parse_loose_part(str_take(&text, '.'), 255, &value)) return false;
        bytes[filled] = (uint8_t)value;
    }
    /* The last part fills all the bytes that are left. */
    if (!parse_loose_part(text, UINT32_MAX >> (8 * filled), &value)) return false;
    for (; filled < 4; filled++) bytes[filled] = (uint8_t)(value >> (8 * (3 - filled)));
    *ip = ip_from_v4(bytes);
    return true;
}

const char *ip_format(const struct ip *ip, char out[IP_TEXT_SIZE]) {
    if (!ip_is_v4(ip)) return inet_ntop(AF_INET6, ip->bytes, out, IP_TEXT_SIZE);
    char *at = out; /* Every record has an address, and inet_ntop would go through sprintf. */
    for (size_t i = 12; i < 16; i++) {
        if (ip->bytes[i] >= 100) *at++ = (char)('0' + ip->bytes[i] / 100);
        if (ip->bytes[i] >= 10) *at++ = (char)('0' + ip->bytes[i] / 10 % 10);
        *at++ = (char)('0' + ip->bytes[i] % 10);
        *at++ = i < 15 ? '.' : '\0';
    }
    return out;
}

static struct ip masked(struct ip ip, unsigned prefix) {
    if (prefix >= 128) return ip;
    ip.bytes[prefix / 8] &= (uint8_t)(0xff00 >> (prefix % 8));
    memset(ip.bytes + prefix / 8 + 1, 0, 15 - prefix / 8);
    return ip;
}

bool range_parse(struct str text, struct range *range, struct error *err) {
    struct str length = text, address = str_take(&length, '/');
    unsigned width = str_has(address, ':') ? 128 : 32;
    uint64_t prefix = width;
    struct ip ip;
    if (!ip_parse(address, &ip) ||
        (str_has(text, '/') && !str_to_number(length, 10, width, &prefix)))
        return error_set(err,
                         "\"%.*s\" is not an address range; write it like 10.20.0.0/16 or fd00::/8",
                         STR_ARG(text));
    range->prefix = (uint8_t)(prefix + 128 - width);
    range->base = masked(ip, range->prefix);
    char whole[ENDPOINT_TEXT_SIZE];
    return ip_eq(&range->base, &ip) ||
           error_set(err,
                     "\"%.*s\" has bits set after its prefix; write %s for the network, or %.*s "
                     "for the one address",
                     STR_ARG(text), range_format(range, whole), STR_ARG(address));
}

bool range_has(const struct range *range, const struct ip *ip) {
    size_t whole = range->prefix / 8;
    if (memcmp(range->base.bytes, ip->bytes, whole) != 0) return false;
    if (whole < 16 && (range->base.bytes[whole] ^ ip->bytes[whole]) >> (8 - range->prefix % 8))
        return false;
    return ip_is_v4(&range->base) == ip_is_v4(ip);
}

const struct range *ranges_find(const struct ranges *ranges, const struct ip *ip) {
    for (size_t i = 0; i < ranges->count; i++)
        if (range_has(&ranges->items[i], ip)) return &ranges->items[i];
    return NULL;
}

const char *range_format(const struct range *range, char out[ENDPOINT_TEXT_SIZE]) {
    char base[IP_TEXT_SIZE];
    snprintf(out, ENDPOINT_TEXT_SIZE, "%s/%d", ip_format(&range->base, base),
             range->prefix - (ip_is_v4(&range->base) ? 96 : 0));
    return out;
}

const char *endpoint_format(const struct endpoint *endpoint, char out[ENDPOINT_TEXT_SIZE]) {
    char ip[IP_TEXT_SIZE];
    snprintf(out, ENDPOINT_TEXT_SIZE, ip_is_v4(&endpoint->ip) ? "%s:%u" : "[%s]:%u",
             ip_format(&endpoint->ip, ip), endpoint->port);
    return out;
}

socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *address) {
    memset(address, 0, sizeof *address);
    if (ip_is_v4(&endpoint->ip)) {
        address->v4.sin_family = AF_INET;
        address->v4.sin_port = htons(endpoint->port);
        memcpy(&address->v4.sin_addr, endpoint->ip.bytes + 12, 4);
        return sizeof address->v4;
    }
    address->v6.sin6_family = AF_INET6;
    address->v6.sin6_port = htons(endpoint->port);
    memcpy(&address->v6.sin6_addr, endpoint->ip.bytes, 16);
    return sizeof address->v6;
}

bool endpoint_from_socket(const struct sockaddr *address, struct endpoint *endpoint) {
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const void *)address;
        *endpoint =
            (struct endpoint){ip_from_v4((const uint8_t *)&v4->sin_addr), ntohs(v4->sin_port)};
        return true;
    }
    if (address->sa_family != AF_INET6) return false;
    const struct sockaddr_in6 *v6 = (const void *)address;
    memcpy(endpoint->ip.bytes, &v6->sin6_addr, 16);
    endpoint->port = ntohs(v6->sin6_port);
    return true;
}
