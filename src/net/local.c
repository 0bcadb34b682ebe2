#include "net/local.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/file.h"

static void add_range(struct arena *arena, struct ranges *own, struct range range) {
    for (size_t i = 0; i < own->count; i++)
        if (own->items[i].prefix <= range.prefix && range_has(&own->items[i], &range.base)) return;
    ARENA_PUSH(arena, own, range);
}

/* A leaf is "|-- 10.0.0.1", and each of its routes follows as "/32 host LOCAL". */
static void read_v4(FILE *file, struct arena *arena, struct ranges *own) {
    struct ip leaf = {0};
    for (char text[256]; fgets(text, sizeof text, file);) {
        struct str line = str_trim(str_of(text));
        struct ip ip;
        uint64_t prefix;
        if (str_take_prefix(&line, STR("|-- ")) && ip_parse(line, &ip)) leaf = ip;
        else if (str_ends(line, STR(" LOCAL")) &&
                 str_to_number(str_skip(str_until(line, " "), 1), 10, 32, &prefix) && prefix)
            add_range(arena, own, (struct range){leaf, (uint8_t)(96 + prefix)});
    }
}

/* A line starts with the address, as 32 digits. */
static void read_v6(FILE *file, struct arena *arena, struct ranges *own) {
    for (char text[256]; fgets(text, sizeof text, file) && strlen(text) > 32;) {
        struct range range = {.prefix = 128};
        for (size_t i = 0; i < sizeof range.base.bytes; i++)
            range.base.bytes[i] = (uint8_t)(char_hex(text[2 * i]) * 16 + char_hex(text[2 * i + 1]));
        add_range(arena, own, range);
    }
}

static bool read_interfaces(struct arena *arena, struct ranges *own) {
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0) return false;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        struct endpoint endpoint;
        if (each->ifa_addr && endpoint_from_socket(each->ifa_addr, &endpoint))
            add_range(arena, own, (struct range){endpoint.ip, 128});
    }
    freeifaddrs(all);
    return true;
}

static bool read_table(const char *path, void (*read)(FILE *, struct arena *, struct ranges *),
                       struct arena *arena, struct ranges *own) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    read(file, arena, own);
    return fclose(file) == 0;
}

bool local_read(struct arena *arena, struct ranges *own, struct error *err) {
    *own = (struct ranges){0};
    bool known = read_table("/proc/net/fib_trie", read_v4, arena, own)
                     ? read_table("/proc/net/if_inet6", read_v6, arena, own) || errno == ENOENT
                     : read_interfaces(arena, own);
    return known || error_sys(err, errno, "cannot list this machine's addresses");
}

static void run(struct task *task) {
    struct local *local = CONTAINER_OF(task, struct local, task);
    char ignored;
    for (int i = 0; i < 256 && recv(local->changes, &ignored, 1, 0) >= 0; i++) continue;
    local->is_current = false;
}

/* Where the kernel refuses to tell of changes, the first reading stands. */
static void watch_changes(struct local *local, struct loop *loop) {
    struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                 .nl_groups =
                                     RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE};
    task_init(&local->task, loop, run);
    local->changes = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (local->changes < 0 && (errno == EMFILE || errno == ENFILE)) local->task.loop = NULL;
    if (local->changes < 0 ||
        bind(local->changes, (struct sockaddr *)&groups, sizeof groups) != 0 ||
        !watch_start(&local->watch, &local->task, local->changes))
        fd_close(&local->changes);
}

const struct ranges *local_get(struct local *local, struct loop *loop) {
    if (!local->task.loop) watch_changes(local, loop);
    if (!local->task.loop) return NULL; /* The next request tries again. */
    if (!local->is_current) {
        struct error err;
        arena_free(&local->arena);
        local->is_current = local_read(&local->arena, &local->own, &err);
    }
    return local->is_current ? &local->own : NULL;
}

void local_free(struct local *local) {
    if (!local->task.loop) return;
    watch_stop(&local->watch);
    task_end(&local->task);
    fd_close(&local->changes);
    arena_free(&local->arena);
}
