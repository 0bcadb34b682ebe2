#include "sandbox/supervisor/socket_call.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#define DATAGRAM_MAX (4 * MIB)
#define STREAM_CHUNK (256 * KIB)
#define SENT_MAX 0x7ffff000 /* The kernel's own limit for one call. */
#define CONTROL_MAX (4 * KIB)

/* Its arrays are too large to clear for each call. */
struct payload {
    struct iovec pieces[IOV_MAX]; /* In the caller's memory. */
    size_t first, count;          /* Of the pieces that are left. */
    size_t len;
    _Alignas(struct cmsghdr) char control[CONTROL_MAX];
    int fds[CONTROL_MAX / sizeof(int)];
    size_t control_len, fd_count;
};

static bool refuse(int number) {
    errno = number;
    return false;
}

bool socket_call_read(struct socket_call *socket_call, struct notif_target *notif) {
    int call = notif->call.data.nr;
    uint64_t address = notif_target_argument(notif, call == SYS_sendto ? 4 : 1);
    socket_call->address_len = (socklen_t)notif_target_argument(notif, call == SYS_sendto ? 5 : 2);
    socket_call->flags = (int)notif_target_argument(notif, call == SYS_sendmsg ? 2 : 3);
    socket_call->socket = notif_target_take(notif, (int)notif_target_argument(notif, 0));
    if (socket_call->socket < 0) return false;
    if (call == SYS_sendmsg || call == SYS_sendmmsg) {
        if (!notif_target_read(notif, address, &socket_call->theirs, sizeof socket_call->theirs))
            return false;
        address = (uintptr_t)socket_call->theirs.msg_name;
        socket_call->address_len =
            address ? MIN(socket_call->theirs.msg_namelen, sizeof(struct sockaddr_storage)) : 0;
    }
    if (socket_call->address_len > sizeof(struct sockaddr_storage)) return refuse(EINVAL);
    return !socket_call->address_len ||
           notif_target_read(notif, address, &socket_call->address, socket_call->address_len);
}

int socket_call_option(const struct socket_call *socket_call, int name) {
    int value = -1;
    getsockopt(socket_call->socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* Descriptors become ours. Credentials would be refused as another process's, so they are left
 * out, and the kernel adds its own for a receiver that wants them. */
static bool add_control(struct payload *payload, struct notif_target *notif, struct str theirs) {
    for (struct cmsghdr head; theirs.len >= sizeof head;
         theirs = str_skip(theirs, CMSG_ALIGN(head.cmsg_len))) {
        memcpy(&head, theirs.ptr, sizeof head);
        if (head.cmsg_len < sizeof head || head.cmsg_len > theirs.len) return refuse(EINVAL);
        bool is_general = head.cmsg_level == SOL_SOCKET;
        if (is_general && head.cmsg_type == SCM_CREDENTIALS) continue;
        char *copy = memcpy(payload->control + payload->control_len, theirs.ptr, head.cmsg_len);
        payload->control_len += CMSG_ALIGN(head.cmsg_len);
        if (!is_general || head.cmsg_type != SCM_RIGHTS) continue;
        for (size_t at = CMSG_LEN(0); at + sizeof(int) <= head.cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, copy + at, sizeof fd);
            if ((fd = notif_target_take(notif, fd)) < 0) return false;
            payload->fds[payload->fd_count++] = fd;
            memcpy(copy + at, &fd, sizeof fd);
        }
    }
    return true;
}

static bool payload_read(struct payload *payload, const struct msghdr *theirs,
                         struct notif_target *notif) {
    char control[CONTROL_MAX];
    payload->first = payload->count = payload->len = payload->control_len = payload->fd_count = 0;
    if (notif->call.data.nr == SYS_sendto) {
        payload->pieces[payload->count++] =
            notif_target_span(notif_target_argument(notif, 1), notif_target_argument(notif, 2));
    } else {
        if (theirs->msg_iovlen > IOV_MAX) return refuse(EMSGSIZE);
        if (theirs->msg_controllen > CONTROL_MAX) return refuse(ENOBUFS);
        payload->count = theirs->msg_iovlen;
        if (!notif_target_read(notif, (uintptr_t)theirs->msg_iov, payload->pieces,
                               payload->count * sizeof *payload->pieces) ||
            !notif_target_read(notif, (uintptr_t)theirs->msg_control, control,
                               theirs->msg_controllen))
            return false;
    }
    for (size_t i = 0; i < payload->count; i++) {
        if (payload->pieces[i].iov_len > SSIZE_MAX) return refuse(EINVAL);
        payload->len = MIN(payload->len + payload->pieces[i].iov_len, SENT_MAX);
    }
    return add_control(payload, notif, (struct str){control, theirs->msg_controllen});
}

static void payload_skip(struct payload *payload, size_t len) {
    payload->len -= len;
    for (; payload->count && len >= payload->pieces[payload->first].iov_len; payload->count--)
        len -= payload->pieces[payload->first++].iov_len;
    if (!payload->count) return;
    struct iovec *piece = &payload->pieces[payload->first];
    *piece = notif_target_span((uintptr_t)piece->iov_base + len, piece->iov_len - len);
}

static void payload_close(struct payload *payload) {
    for (size_t i = 0; i < payload->fd_count; i++) fd_close(&payload->fds[i]);
}

/* An interrupt may also come from postern's own stop and continue. */
static bool is_to_repeat(long result, const struct blocking_call *blocking) {
    return result < 0 && errno == EINTR && !blocking->is_interrupted;
}

static bool is_blocking(const struct socket_call *socket_call) {
    return !(fcntl(socket_call->socket, F_GETFL) & O_NONBLOCK);
}

/* False: the caller's own send would not wait, or too many calls wait already. */
static bool begin_waiting(const struct socket_call *socket_call, const struct notif_target *notif,
                          struct blocking_call *blocking) {
    return !(socket_call->flags & MSG_DONTWAIT) && is_blocking(socket_call) &&
           blocking_call_begin(blocking, notif);
}

/* A stream's data is copied a chunk at a time. Most sends find room, so each is first tried without
 * waiting, unless a second try would not mean the same. */
static ssize_t send_payload(const struct socket_call *socket_call, struct notif_target *notif,
                            struct payload *payload, struct blocking_call *blocking) {
    int flags = (socket_call->flags & ~MSG_ZEROCOPY) | MSG_NOSIGNAL;
    bool waits = (flags & (MSG_OOB | MSG_FASTOPEN)) && begin_waiting(socket_call, notif, blocking);
    bool is_split =
        payload->len > STREAM_CHUNK && socket_call_option(socket_call, SO_TYPE) == SOCK_STREAM;
    size_t size = is_split ? STREAM_CHUNK : payload->len;
    char *data = size <= DATAGRAM_MAX ? malloc(size + 1) : NULL;
    struct iovec chunk = {data};
    struct msghdr message = {socket_call->address_len ? (void *)&socket_call->address : NULL,
                             socket_call->address_len,
                             &chunk,
                             1,
                             payload->control_len ? payload->control : NULL,
                             payload->control_len};
    ssize_t total = -1;
    errno = size <= DATAGRAM_MAX ? ENOBUFS : EMSGSIZE;
    while (data) {
        chunk.iov_len = MIN(size, payload->len);
        if (!notif_target_gather(notif, payload->pieces + payload->first, payload->count, data,
                                 chunk.iov_len) ||
            !notif_target_waits(notif))
            break;
        int only_last = chunk.iov_len < payload->len ? MSG_OOB | MSG_EOR : 0;
        ssize_t sent = sendmsg(socket_call->socket, &message,
                               (flags & ~only_last) | (waits ? 0 : MSG_DONTWAIT));
        if (is_to_repeat(sent, blocking)) continue;
        if (sent < 0 && errno != EAGAIN) break;
        if (sent >= 0) {
            total = MAX(total, 0) + sent;
            payload_skip(payload, (size_t)sent);
            if (!payload->len || blocking->is_interrupted) break;
            message = (struct msghdr){.msg_iov = &chunk, .msg_iovlen = 1};
            flags &= ~MSG_FASTOPEN;
        }
        if (sent == (ssize_t)chunk.iov_len) continue;
        if (waits || !(waits = begin_waiting(socket_call, notif, blocking))) {
            errno = EAGAIN;
            break;
        }
    }
    free(data);
    return total;
}

static long make_send(const struct socket_call *socket_call, struct notif_target *notif,
                      struct blocking_call *blocking) {
    AUTO(payload_close) struct payload payload;
    if (!payload_read(&payload, &socket_call->theirs, notif)) return -1;
    ssize_t sent = send_payload(socket_call, notif, &payload, blocking);
    if (sent < 0 && errno == EPIPE && !(socket_call->flags & MSG_NOSIGNAL)) {
        tgkill(notif_target_process(notif), (pid_t)notif->call.pid, SIGPIPE);
        errno = EPIPE;
    }
    if (sent < 0 || notif->call.data.nr != SYS_sendmmsg) return sent;
    notif_target_write(notif, notif_target_argument(notif, 1) + offsetof(struct mmsghdr, msg_len),
                       &(unsigned){(unsigned)sent}, sizeof(unsigned));
    return 1;
}

static long make_connect(const struct socket_call *socket_call, const struct notif_target *notif,
                         struct blocking_call *blocking) {
    long result = -1;
    if (is_blocking(socket_call) && !blocking_call_begin(blocking, notif)) {
        errno = EAGAIN;
        return -1;
    }
    while (notif_target_waits(notif)) {
        result = connect(socket_call->socket, &socket_call->address.any, socket_call->address_len);
        if (!is_to_repeat(result, blocking)) break;
    }
    return result;
}

/* The kernel never restarts a call on such a socket. */
static bool has_timeout(const struct socket_call *socket_call) {
    struct timeval timeout = {0};
    getsockopt(socket_call->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout,
               &(socklen_t){sizeof timeout});
    return timeout.tv_sec || timeout.tv_usec;
}

void socket_call_make(const struct socket_call *socket_call, struct notif_target *notif,
                      struct blocking_calls *blocking_calls) {
    struct blocking_call blocking = {blocking_calls};
    long result = notif->call.data.nr == SYS_connect ? make_connect(socket_call, notif, &blocking)
                                                     : make_send(socket_call, notif, &blocking);
    blocking_call_end(&blocking);
    if (result < 0 && errno == EINTR && blocking.is_interrupted && !has_timeout(socket_call))
        notif_target_interrupt(notif);
    else notif_target_return(notif, result);
}

void socket_call_close(struct socket_call *socket_call) { fd_close(&socket_call->socket); }
