#include "proto/proxy_header.h"

#define LINE_MAX_BYTES 107

enum { COMMAND_LOCAL = 0x20, COMMAND_PROXY = 0x21, TCP_OVER_V4 = 0x11, TCP_OVER_V6 = 0x21 };

static enum parse take_signature(struct str *in, struct str signature) {
    if (str_take_prefix(in, signature)) return PARSE_OK;
    return !in->len || str_starts(signature, *in) ? PARSE_MORE : PARSE_BAD;
}

static bool take_address(struct str *line, bool is_v6, struct ip *ip) {
    struct str text = str_take(line, ' ');
    return str_has(text, ':') == is_v6 && ip_parse(text, ip);
}

static enum parse parse_line(struct str *in, struct proxy_header *header) {
    size_t room = LINE_MAX_BYTES - strlen("PROXY ");
    size_t len = str_find(str_first(*in, room), STR("\r\n"));
    if (len == SIZE_MAX) return in->len < room ? PARSE_MORE : PARSE_TOO_LONG;
    struct str line = str_first(*in, len), family = str_take(&line, ' ');
    *in = str_skip(*in, len + 2);
    if (str_eq(family, STR("UNKNOWN"))) return PARSE_OK;
    bool is_v6 = str_eq(family, STR("TCP6"));
    struct ip destination;
    uint64_t port;
    header->has_source = (is_v6 || str_eq(family, STR("TCP4"))) &&
                         take_address(&line, is_v6, &header->source) &&
                         take_address(&line, is_v6, &destination) &&
                         str_to_number(str_take(&line, ' '), 10, UINT16_MAX, &port) &&
                         str_to_number(line, 10, UINT16_MAX, &port);
    return header->has_source ? PARSE_OK : PARSE_BAD;
}

static enum parse parse_block(struct str *in, struct proxy_header *header) {
    uint32_t command, family, len;
    struct str body;
    if (!parse_take_number(in, 1, &command) || !parse_take_number(in, 1, &family) ||
        !parse_take_number(in, 2, &len))
        return PARSE_MORE;
    if (command != COMMAND_LOCAL && command != COMMAND_PROXY) return PARSE_BAD;
    if (len > PROXY_HEADER_MAX - 16) return PARSE_TOO_LONG;
    if (!parse_take(in, len, &body)) return PARSE_MORE;
    if (command == COMMAND_LOCAL || (family != TCP_OVER_V4 && family != TCP_OVER_V6))
        return PARSE_OK;
    size_t width = family == TCP_OVER_V4 ? 4 : 16;
    if (body.len < 2 * (width + 2)) return PARSE_BAD;
    if (family == TCP_OVER_V4) header->source = ip_from_v4((const uint8_t *)body.ptr);
    else memcpy(header->source.bytes, body.ptr, width);
    header->has_source = true;
    return PARSE_OK;
}

enum parse proxy_header_parse(struct str *in, struct proxy_header *header) {
    struct str rest = *in;
    bool is_line = str_starts(rest, STR("P"));
    *header = (struct proxy_header){0};
    enum parse result =
        take_signature(&rest, is_line ? STR("PROXY ") : STR("\r\n\r\n\0\r\nQUIT\n"));
    if (result == PARSE_OK) result = (is_line ? parse_line : parse_block)(&rest, header);
    if (result == PARSE_OK) *in = rest;
    return result;
}
