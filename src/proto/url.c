#include "proto/url.h"

#define AS_INFO(name, ...) [PROTOCOL_##name] = {__VA_ARGS__},
static const struct {
    const char *name;
    uint16_t port;
} protocols[] = {PROTOCOLS(AS_INFO)};

const char *protocol_name(enum protocol protocol) { return protocols[protocol].name; }

uint16_t protocol_port(enum protocol protocol) { return protocols[protocol].port; }

enum protocol protocol_of(struct str scheme) {
    for (enum protocol each = 0; each < PROTOCOL_COUNT; each++)
        if (str_ieq(scheme, str_of(protocols[each].name))) return each;
    if (str_ieq(scheme, STR("postgresql"))) return PROTOCOL_POSTGRES;
    if (str_ieq(scheme, STR("ws"))) return PROTOCOL_HTTP;
    return str_ieq(scheme, STR("wss")) ? PROTOCOL_HTTPS : PROTOCOL_OTHER;
}

static bool is_scheme(struct str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!char_is_alnum(text.ptr[i]) && !char_in(text.ptr[i], "+-.")) return false;
    return text.len && text.len <= 32 && char_is_alpha(text.ptr[0]);
}

bool url_parse(struct str text, struct url *url) {
    url->scheme = str_until(text, ":");
    text = str_skip(text, url->scheme.len);
    if (!is_scheme(url->scheme) || !str_take_prefix(&text, STR("://"))) return false;
    url->protocol = protocol_of(url->scheme);

    struct str whole = str_until(text, "/?#");
    if (str_has(whole, '\\')) return false; /* Browsers end the host there, and libraries do not. */
    url->target = str_skip(text, whole.len);
    url->authority = str_after_last(whole, '@');
    url->has_userinfo = url->authority.len != whole.len;
    if (whole.len == 0 && url->protocol == PROTOCOL_OTHER) {
        url->host = (struct host){0};
        url->port = 0;
        return true;
    }
    if (!authority_parse(url->authority, &url->host, &url->port)) return false;
    if (!url->port) url->port = protocol_port(url->protocol);
    return true;
}
