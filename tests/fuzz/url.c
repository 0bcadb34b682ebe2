/* A host that was read is canonical: written out and read again, it is the same. */
#include "proto/url.h"
#include "fuzz.h"
#include "policy/name.h"

static void reread(const struct host *host, uint16_t port) {
    char text[AUTHORITY_TEXT_SIZE];
    struct host again;
    uint16_t port_again;
    require(host->len && host->len == strlen(host->text));
    require(authority_parse(str_of(authority_format(host, port, text)), &again, &port_again));
    require(host_eq(host, &again) && port == port_again && host->is_ip == again.is_ip);
    require(!host->is_ip || ip_eq(&host->ip, &again.ip));
    struct ip ip;
    require(host->is_ip || !ip_parse_loose_v4(host_view(host), &ip));
    require(!name_encodes(host, &ip) || !host->is_ip);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str text = {(const char *)data, size};
    struct url url;
    if (url_parse(text, &url)) {
        require(lies_within(url.authority, text) && str_ends(text, url.target));
        require(!url.target.len || char_in(url.target.ptr[0], "/?#"));
        if (url.host.len || url.protocol != PROTOCOL_OTHER) reread(&url.host, url.port);
    }
    struct host host;
    if (host_parse(text, &host)) reread(&host, 0);

    struct range range, again;
    struct error err;
    char written[ENDPOINT_TEXT_SIZE];
    if (range_parse(text, &range, &err)) {
        require(range_parse(str_of(range_format(&range, written)), &again, &err));
        require(range.prefix == again.prefix && range_has(&again, &range.base));
    }
    return 0;
}
