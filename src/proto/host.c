#include "proto/host.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/idna.h"

#define LABEL_MAX 63

void host_from_ip(const struct ip *ip, struct host *host) {
    host->ip = *ip;
    host->is_ip = true;
    host->len = (uint8_t)strlen(ip_format(&host->ip, host->text));
}

/* A name may not end in a number: some resolver would read it as an address. */
static bool ends_in_number(struct str text) {
    struct str label = str_after_last(text, '.');
    bool hex = str_istarts(label, STR("0x"));
    for (size_t i = hex ? 2 : 0; i < label.len; i++)
        if (hex ? char_hex(label.ptr[i]) < 0 : !char_is_digit(label.ptr[i])) return false;
    return label.len > 0;
}

static bool parse_ascii(struct str text, struct host *host) {
    if (str_ends(text, STR("."))) text.len--;
    if (ends_in_number(text)) {
        struct ip ip;
        if (!ip_parse_loose_v4(text, &ip)) return false;
        host_from_ip(&ip, host);
        return true;
    }
    if (text.len > HOST_MAX) return false;
    size_t label_len = 0;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (c == '.' ? label_len == 0 : !char_is_alnum(c) && c != '-' && c != '_') return false;
        label_len = c == '.' ? 0 : label_len + 1;
        if (label_len > LABEL_MAX) return false;
        host->text[i] = char_lower(c);
    }
    host->text[text.len] = '\0';
    host->len = (uint8_t)text.len;
    host->is_ip = false;
    return label_len > 0;
}

/* The result is read afresh, since mapping can turn full-width digits into an address. */
static bool parse_international(struct str text, struct host *host) {
    char copy[4 * HOST_MAX];
    if (str_has(text, '\0') || !str_copy(copy, sizeof copy, text)) return false;
    char *ascii = idna_to_ascii(copy);
    bool valid = ascii && parse_ascii(str_of(ascii), host);
    free(ascii);
    return valid;
}

bool host_parse(struct str text, struct host *host) {
    if (str_has(text, ':')) {
        struct ip ip;
        if (text.ptr[0] == '[' && str_ends(text, STR("]")))
            text = (struct str){text.ptr + 1, text.len - 2};
        if (!ip_parse(text, &ip)) return false;
        host_from_ip(&ip, host);
        return true;
    }
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] & 0x80) return parse_international(text, host);
    return parse_ascii(text, host);
}

bool host_is_within(const struct host *host, struct str domain) {
    return str_ends(host_view(host), domain) &&
           (host->len == domain.len || host->text[host->len - domain.len - 1] == '.');
}

bool authority_parse(struct str text, struct host *host, uint16_t *port) {
    struct str name = str_until(text, ":");
    if (str_starts(text, STR("["))) name = str_first(text, str_until(text, "]").len + 1);
    struct str digits = str_skip(text, name.len);
    if (digits.len && !str_take_prefix(&digits, STR(":"))) return false;
    uint64_t number = 0;
    if (digits.len && (!str_to_number(digits, 10, UINT16_MAX, &number) || number == 0))
        return false;
    *port = (uint16_t)number;
    return host_parse(name, host);
}

const char *authority_format(const struct host *host, uint16_t port,
                             char out[AUTHORITY_TEXT_SIZE]) {
    int len = host->len;
    if (str_has(host_view(host), ':')) len = snprintf(out, AUTHORITY_TEXT_SIZE, "[%s]", host->text);
    else str_copy(out, AUTHORITY_TEXT_SIZE, host_view(host));
    if (port) snprintf(out + len, AUTHORITY_TEXT_SIZE - (size_t)len, ":%u", port);
    return out;
}
