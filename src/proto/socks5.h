/* The server's side of SOCKS5 (RFC 1928), with user names and passwords (RFC 1929). Each parser
 * takes its message off *in only when it is whole, and its views point into the input. */
#pragma once

#include "proto/host.h"
#include "proto/parse.h"

#define SOCKS5_MESSAGE_MAX 513
#define SOCKS5_REPLY_SIZE 10
#define SOCKS5_CONNECT 1

enum socks5_method { SOCKS5_NO_LOGIN = 0, SOCKS5_PASSWORD = 2, SOCKS5_NO_METHOD = 0xff };

enum socks5_status {
    SOCKS5_SUCCEEDED,
    SOCKS5_FAILED,
    SOCKS5_NOT_ALLOWED,
    SOCKS5_HOST_UNREACHABLE = 4,
    SOCKS5_CONNECTION_REFUSED,
    SOCKS5_BAD_COMMAND = 7,
};

struct socks5_request {
    uint8_t command;
    struct host host;
    uint16_t port;
};

static inline bool socks5_starts(struct str in) { return in.len && in.ptr[0] == 5; }
/* *methods has a byte for each that the client offers. */
MUST_USE enum parse socks5_parse_greeting(struct str *in, struct str *methods);
MUST_USE enum parse socks5_parse_login(struct str *in, struct str *user, struct str *password);
MUST_USE enum parse socks5_parse_request(struct str *in, struct socks5_request *request);
/* It names no bound address, which would tell a client about the broker's network. */
struct str socks5_write_reply(enum socks5_status status, char out[SOCKS5_REPLY_SIZE]);
