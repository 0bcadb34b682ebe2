#include "sandbox/linux/network.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "os/kernel.h"
#include "policy/fake_ip.h"
#include "sandbox/linux/netfilter.h"
#include "sandbox/linux/netlink.h"
#include "sandbox/plan/plan.h"

#define LOOPBACK_INDEX 1
#define BACKLOG 4096
#define REACH_TIMEOUT_MS 1000

static const struct ip loopback[] = {IP_V4(127, 0, 0, 1), IP_V6(0, 0, 0, 0, 0, 0, 0, 1)};
static const struct ip own[] = {FAKE_IP_OWN_V4, FAKE_IP_OWN_V6};

static bool change_routing(struct netlink_batch *batch) {
    AUTO(fd_close) int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    return netlink_send(batch, fd);
}

static bool raise_loopback(void) {
    struct netlink_batch batch = {0};
    struct ifinfomsg link = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    netlink_add(&batch, RTM_NEWLINK, NLM_F_ACK, &link, sizeof link);
    return change_routing(&batch);
}

static void put_address(struct nlmsghdr *message, uint16_t type, const struct ip *ip) {
    mnl_attr_put(message, type, ip_is_v4(ip) ? 4 : 16, ip->bytes + (ip_is_v4(ip) ? 12 : 0));
}

static bool add_address(const struct ip *ip) {
    struct netlink_batch batch = {0};
    struct ifaddrmsg address = {ip_is_v4(ip) ? AF_INET : AF_INET6, ip_is_v4(ip) ? 32 : 128,
                                IFA_F_NODAD, RT_SCOPE_UNIVERSE, LOOPBACK_INDEX};
    put_address(
        netlink_add(&batch, RTM_NEWADDR, NLM_F_ACK | NLM_F_CREATE, &address, sizeof address),
        IFA_LOCAL, ip);
    return change_routing(&batch);
}

/* Every address becomes the namespace's own, so that packets to it pass the rules. */
static bool add_route(const struct ip *source) {
    struct netlink_batch batch = {0};
    struct rtmsg route = {.rtm_family = ip_is_v4(source) ? AF_INET : AF_INET6,
                          .rtm_table = RT_TABLE_MAIN,
                          .rtm_protocol = RTPROT_BOOT,
                          .rtm_scope = RT_SCOPE_HOST,
                          .rtm_type = RTN_LOCAL};
    struct nlmsghdr *message =
        netlink_add(&batch, RTM_NEWROUTE, NLM_F_ACK | NLM_F_CREATE, &route, sizeof route);
    mnl_attr_put_u32(message, RTA_OIF, LOOPBACK_INDEX);
    put_address(message, RTA_PREFSRC, source);
    return change_routing(&batch);
}

static int new_socket(const struct ip *ip, int type, int protocol) {
    return socket(ip_is_v4(ip) ? AF_INET : AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
}

static bool add_socket(struct arena *arena, struct network_sockets *sockets, enum socket_role role,
                       struct endpoint endpoint) {
    bool is_v4 = ip_is_v4(&endpoint.ip),
         listens = role != SOCKET_RESOLVER && role != SOCKET_REFUSALS;
    union socket_address address;
    socklen_t len = endpoint_to_socket(&endpoint, &address);
    AUTO(fd_close)
    int fd = role == SOCKET_REFUSALS
                 ? new_socket(&endpoint.ip, SOCK_RAW, is_v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6)
                 : new_socket(&endpoint.ip, listens ? SOCK_STREAM : SOCK_DGRAM, 0);
    /* A server of the run's may just have left the port. */
    if (listens) setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (fd < 0 ||
        (endpoint.port == NETWORK_CAPTURE_PORT &&
         setsockopt(fd, is_v4 ? IPPROTO_IP : IPPROTO_IPV6,
                    is_v4 ? IP_TRANSPARENT : IPV6_TRANSPARENT, &(int){1}, sizeof(int)) != 0) ||
        (endpoint.port && bind(fd, &address.any, len) != 0) ||
        (listens && listen(fd, BACKLOG) != 0))
        return false;
    ARENA_PUSH(arena, sockets, (struct network_socket){role, fd_take(&fd)});
    return true;
}

static bool add_fetch_socket(struct arena *arena, struct network_sockets *sockets) {
    struct sockaddr_un address = {AF_UNIX, "\0" FETCH_SOCKET};
    AUTO(fd_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fd, BACKLOG) != 0)
        return false;
    ARENA_PUSH(arena, sockets, (struct network_socket){SOCKET_FETCH, fd_take(&fd)});
    return true;
}

bool network_open(const struct network_plan *plan, struct arena *arena,
                  struct network_sockets *sockets, struct error *err) {
    struct endpoint resolver = {.port = 53};
    char groups[32];
    snprintf(groups, sizeof groups, "%u %u", getegid(), getegid());
    write_setting("/proc/sys/net/ipv4/ping_group_range", groups);
    write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    bool ready =
        raise_loopback() && add_address(&own[0]) && ip_parse(STR(NETWORK_RESOLVER), &resolver.ip) &&
        add_fetch_socket(arena, sockets) &&
        (!plan->has_resolver || (add_socket(arena, sockets, SOCKET_RESOLVER, resolver) &&
                                 (ports_have(&plan->host_ports, resolver.port) ||
                                  add_socket(arena, sockets, SOCKET_RESOLVER_TCP, resolver)))) &&
        (!plan->has_proxy || add_socket(arena, sockets, SOCKET_PROXY,
                                        (struct endpoint){loopback[0], NETWORK_PROXY_PORT}));
    for (size_t i = 0; ready && i < plan->host_ports.count; i++) {
        uint16_t port = plan->host_ports.items[i];
        ready = add_socket(arena, sockets, SOCKET_CAPTURE, (struct endpoint){loopback[0], port}) ||
                errno == EADDRINUSE; /* It is listed twice. */
        add_socket(arena, sockets, SOCKET_CAPTURE, (struct endpoint){loopback[1], port});
    }
    return ready || error_sys(err, errno, "cannot set up the network namespace");
}

bool network_capture(struct arena *arena, struct network_sockets *sockets, struct error *err) {
    bool has_v6 = add_address(&own[1]), ready = netfilter_install(has_v6);
    for (size_t i = 0; ready && i < 1U + has_v6; i++)
        ready = add_socket(arena, sockets, SOCKET_CAPTURE,
                           (struct endpoint){loopback[i], NETWORK_CAPTURE_PORT}) &&
                add_socket(arena, sockets, SOCKET_REFUSALS, (struct endpoint){loopback[i], 0}) &&
                add_route(&own[i]);
    return ready || error_sys(err, errno, "nftables refused the capture rules");
}

bool network_listen(uint16_t port, struct arena *arena, int listeners[2]) {
    struct network_sockets sockets = {0};
    if (!add_socket(arena, &sockets, SOCKET_CAPTURE, (struct endpoint){loopback[0], port}))
        return false;
    add_socket(arena, &sockets, SOCKET_CAPTURE, (struct endpoint){loopback[1], port});
    for (size_t i = 0; i < sockets.count; i++) listeners[i] = sockets.items[i].fd;
    return true;
}

int network_reach(uint16_t port) {
    for (size_t i = 0; i < COUNT(loopback); i++) {
        union socket_address address;
        socklen_t len = endpoint_to_socket(&(struct endpoint){loopback[i], port}, &address);
        AUTO(fd_close) int fd = new_socket(&loopback[i], SOCK_STREAM, 0);
        struct pollfd wait = {.fd = fd, .events = POLLOUT};
        if (fd >= 0 && (connect(fd, &address.any, len) == 0 || errno == EINPROGRESS) &&
            poll(&wait, 1, REACH_TIMEOUT_MS) == 1 && wait.revents == POLLOUT)
            return fd_take(&fd);
    }
    return -1;
}
