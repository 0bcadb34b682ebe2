/* A copy of a caller's connect, sendto, sendmsg or sendmmsg, which the supervisor can make in its
 * place. Of a sendmmsg it is the first message alone, which the call allows. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "sandbox/supervisor/blocking_call.h"

struct socket_call {
    int socket;
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        char room[sizeof(struct sockaddr_storage) + 1]; /* Always ends in a NUL. */
    } address;
    socklen_t address_len;

    /* The rest is private. */
    struct msghdr theirs;
    int flags;
};

/* Copies the socket and the address. On failure, errno is the call's. */
MUST_USE bool socket_call_read(struct socket_call *socket_call, struct notif_target *notif);
/* One of its socket's options at SOL_SOCKET, or -1. */
int socket_call_option(const struct socket_call *socket_call, int name);
/* Makes the call, which blocks as the caller's own would, and answers with its result. */
void socket_call_make(const struct socket_call *socket_call, struct notif_target *notif,
                      struct blocking_calls *blocking_calls);
void socket_call_close(struct socket_call *socket_call);
