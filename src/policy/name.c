#include "policy/name.h"

bool name_is_metadata(const struct host *host) {
    if (host->text[0] != 'm' && host->text[0] != 'i') return false;
    return str_in(host_view(host), "metadata metadata.google.internal metadata.goog "
                                   "metadata.tencentyun.com instance-data") ||
           (str_starts(host_view(host), STR("instance-data.")) &&
            host_is_within(host, STR("internal")));
}

bool name_implies(const struct host *host, struct addresses *addresses) {
    if (host->is_ip) *addresses = (struct addresses){{host->ip}, 1};
    else if (host_is_within(host, STR("localhost")))
        *addresses = (struct addresses){{IP_V4(127, 0, 0, 1), IP_V6(0, 0, 0, 0, 0, 0, 0, 1)}, 2};
    else return false;
    return true;
}

bool name_is_loopback(struct str text) {
    struct host host;
    struct addresses implied;
    return host_parse(text, &host) && name_implies(&host, &implied) &&
           ip_is_loopback(&implied.items[0]);
}

/* Reads text in which dashes stand for the separator. */
static bool parse_dashed(struct str text, char separator, struct ip *ip) {
    char plain[IP_TEXT_SIZE];
    if (!str_copy(plain, sizeof plain, text)) return false;
    for (char *dash = plain; (dash = strchr(dash, '-'));) *dash = separator;
    return ip_parse(str_of(plain), ip);
}

static bool parse_spelled(struct str text, struct ip *ip) {
    uint64_t number;
    if (text.len != 8 || !str_to_number(text, 16, UINT32_MAX, &number))
        return parse_dashed(text, '.', ip) || parse_dashed(text, ':', ip);
    *ip = (struct ip)IP_V4((uint8_t)(number >> 24), (uint8_t)(number >> 16), (uint8_t)(number >> 8),
                           (uint8_t)number);
    return true;
}

bool name_encodes(const struct host *host, struct ip *ip) {
    static const char *const services[] = {"sslip.io", "nip.io", "xip.io", "traefik.me",
                                           "backname.io"};
    for (size_t i = 0; i < COUNT(services); i++) {
        struct str domain = str_of(services[i]);
        if (host->len <= domain.len || !host_is_within(host, domain)) continue;
        /* The address ends the part before the domain, and any words may come before it. */
        struct str part = str_first(host_view(host), host->len - domain.len - 1);
        for (size_t at = 0; at < part.len; at++)
            if ((at == 0 || char_in(part.ptr[at - 1], ".-")) &&
                parse_spelled(str_skip(part, at), ip))
                return true;
    }
    return false;
}

void name_drop_service(struct host *host) {
    struct str rest = host_view(host);
    struct host owner;
    while (str_starts(rest, STR("_")) && str_has(rest, '.')) str_take(&rest, '.');
    if (host_parse(rest, &owner)) *host = owner;
}
