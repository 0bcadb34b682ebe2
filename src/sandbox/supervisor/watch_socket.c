/* No namespace or mount keeps a program from connecting to a Unix socket by its path. And a call
 * that was checked and then continued could have its address or its descriptor swapped by another
 * thread. So while the host's sockets are shut, such calls are made here, on copies. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "os/kernel.h"
#include "sandbox/supervisor/socket_call.h"
#include "sandbox/supervisor/watch.h"

static bool is_opened(const struct supervisor *supervisor, int file) {
    const struct supervision *plan = &supervisor->plan;
    for (size_t i = 0; i < plan->sockets.count; i++)
        if (fd_is_same_file(supervisor->sockets[i], file)) return true;
    return plan->guarded_socket &&
           fd_is_same_file(supervisor->sockets[plan->sockets.count], file) &&
           plan->observer.may_use_guarded(plan->observer.context, plan->guarded_socket);
}

/* Returns the socket's file, or -1 with the call's errno. */
static int vet_path(struct supervisor *supervisor, struct notif_target *notif, const char *path) {
    const struct observer *observer = &supervisor->plan.observer;
    AUTO(fd_close) int file = notif_target_open(notif, AT_FDCWD, path, 0);
    char real[PATH_MAX];
    if (file < 0) return -1;
    bool is_open = is_opened(supervisor, file);
    enum unix_owner owner =
        is_open ? UNIX_OWNER_HOST : unix_owner_of(&supervisor->unix_owners, notif, file);
    struct verdict verdict = policy_judge_unix_socket(owner, is_open);
    if (!verdict_blocks(verdict)) return fd_take(&file);
    if (owner == UNIX_OWNER_HOST && fd_path(file, real))
        observer->on_refusal(observer->context, verdict.reason, real);
    /* A file that nobody listens on is how a program tells that its last run has ended. */
    errno = owner == UNIX_OWNER_HOST ? EACCES : ECONNREFUSED;
    return -1;
}

static bool may_reach(struct supervisor *supervisor, const struct socket_call *socket_call) {
    const struct observer *observer = &supervisor->plan.observer;
    struct endpoint endpoint;
    if (!observer->may_reach || !endpoint_from_socket(&socket_call->address.any, &endpoint))
        return true;
    int protocol = socket_call_option(socket_call, SO_PROTOCOL);
    struct request target = {socket_call_option(socket_call, SO_TYPE) == SOCK_STREAM ? PROTOCOL_TCP
                             : protocol == IPPROTO_UDP                               ? PROTOCOL_UDP
                                                       : PROTOCOL_ICMP,
                             .port = endpoint.port};
    host_from_ip(&endpoint.ip, &target.host);
    pthread_mutex_lock(&supervisor->reaching);
    bool is_allowed = observer->may_reach(observer->context, &target);
    pthread_mutex_unlock(&supervisor->reaching);
    return is_allowed;
}

static void note_host_port(struct supervisor *supervisor, const struct socket_call *socket_call) {
    struct unix_owners *owners = &supervisor->unix_owners;
    struct endpoint target;
    if (supervisor->plan.observer.on_host_port &&
        endpoint_from_socket(&socket_call->address.any, &target) &&
        socket_call_option(socket_call, SO_TYPE) == SOCK_STREAM)
        host_port_note(&supervisor->host_ports, &target, owners->diagnostics, &owners->lock);
}

/* Whether the caller's own call is safe: nobody can swap its socket, which takes no path. */
static bool can_continue(const struct supervisor *supervisor, struct notif_target *notif,
                         const struct socket_call *socket_call) {
    if (!supervisor->plan.shuts_sockets) return true;
    bool takes_path = socket_call_option(socket_call, SO_DOMAIN) == AF_UNIX &&
                      (notif->call.data.nr == SYS_connect ||
                       socket_call_option(socket_call, SO_TYPE) == SOCK_DGRAM);
    return !takes_path && !supervisor->shares_descriptors;
}

void watch_socket(struct supervisor *supervisor, struct notif_target *notif) {
    if (notif->call.data.nr == SYS_sendmmsg && !(unsigned)notif_target_argument(notif, 2)) {
        notif_target_continue(notif); /* It has no message, and no thread can give it one. */
        return;
    }
    /* This comes first: a second thread could swap the socket after it was looked at, and end. */
    bool is_alone = !supervisor->plan.shuts_sockets || notif_target_is_only_thread(notif);
    AUTO(socket_call_close) struct socket_call socket_call = {.socket = -1};
    AUTO(fd_close) int file = -1;
    if (!socket_call_read(&socket_call, notif)) {
        notif_target_fail(notif, errno);
        return;
    }
    if (!may_reach(supervisor, &socket_call)) {
        notif_target_fail(notif, ENETUNREACH);
        return;
    }
    note_host_port(supervisor, &socket_call);
    if (is_alone && can_continue(supervisor, notif, &socket_call)) {
        notif_target_continue(notif);
        return;
    }
    if (socket_call.address.any.sa_family == AF_UNIX && socket_call.address.local.sun_path[0]) {
        if ((file = vet_path(supervisor, notif, socket_call.address.local.sun_path)) < 0) {
            notif_target_fail(notif, errno);
            return;
        }
        snprintf(socket_call.address.local.sun_path, sizeof socket_call.address.local.sun_path,
                 "/proc/thread-self/fd/%d", file);
        socket_call.address_len = sizeof socket_call.address.local;
    }
    /* With an address, netlink would heed postern's rights over the namespace, not the caller's. */
    if (notif->call.data.nr != SYS_connect && socket_call.address_len &&
        socket_call_option(&socket_call, SO_DOMAIN) == AF_NETLINK)
        socket_call.address_len = 0;
    socket_call_make(&socket_call, notif, &supervisor->blocking_calls);
}
