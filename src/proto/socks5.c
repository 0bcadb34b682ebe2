#include "proto/socks5.h"

enum { ADDRESS_V4 = 1, ADDRESS_NAME = 3, ADDRESS_V6 = 4 };

static enum parse take_version(struct str *in, uint32_t wanted) {
    uint32_t version;
    if (!parse_take_number(in, 1, &version)) return PARSE_MORE;
    return version == wanted ? PARSE_OK : PARSE_BAD;
}

enum parse socks5_parse_greeting(struct str *in, struct str *methods) {
    struct str rest = *in;
    enum parse result = take_version(&rest, 5);
    if (result != PARSE_OK) return result;
    if (!parse_take_counted(&rest, 1, methods)) return PARSE_MORE;
    *in = rest;
    return PARSE_OK;
}

enum parse socks5_parse_login(struct str *in, struct str *user, struct str *password) {
    struct str rest = *in;
    enum parse result = take_version(&rest, 1);
    if (result != PARSE_OK) return result;
    if (!parse_take_counted(&rest, 1, user) || !parse_take_counted(&rest, 1, password))
        return PARSE_MORE;
    *in = rest;
    return PARSE_OK;
}

static enum parse take_host(struct str *in, struct host *host) {
    uint32_t kind;
    struct str bytes;
    struct ip ip;
    if (!parse_take_number(in, 1, &kind)) return PARSE_MORE;
    if (kind == ADDRESS_NAME) {
        if (!parse_take_counted(in, 1, &bytes)) return PARSE_MORE;
        return host_parse(bytes, host) ? PARSE_OK : PARSE_BAD;
    }
    if (kind != ADDRESS_V4 && kind != ADDRESS_V6) return PARSE_BAD;
    if (!parse_take(in, kind == ADDRESS_V4 ? 4 : sizeof ip.bytes, &bytes)) return PARSE_MORE;
    if (kind == ADDRESS_V4) ip = ip_from_v4((const uint8_t *)bytes.ptr);
    else memcpy(ip.bytes, bytes.ptr, sizeof ip.bytes);
    host_from_ip(&ip, host);
    return PARSE_OK;
}

enum parse socks5_parse_request(struct str *in, struct socks5_request *request) {
    struct str rest = *in;
    uint32_t command, reserved, port;
    enum parse result = take_version(&rest, 5);
    if (result != PARSE_OK) return result;
    if (!parse_take_number(&rest, 1, &command) || !parse_take_number(&rest, 1, &reserved))
        return PARSE_MORE;
    if ((result = take_host(&rest, &request->host)) != PARSE_OK) return result;
    if (!parse_take_number(&rest, 2, &port)) return PARSE_MORE;
    request->command = (uint8_t)command;
    request->port = (uint16_t)port;
    *in = rest;
    return PARSE_OK;
}

struct str socks5_write_reply(enum socks5_status status, char out[SOCKS5_REPLY_SIZE]) {
    const char reply[SOCKS5_REPLY_SIZE] = {5, (char)status, 0, ADDRESS_V4};
    return (struct str){memcpy(out, reply, sizeof reply), sizeof reply};
}
