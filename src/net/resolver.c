#include "net/resolver.h"

#define CARES_NO_DEPRECATED /* The calls that replace ours are missing from c-ares 1.18. */
#include <ares.h>
#include <arpa/nameser.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cache.h"
#include "base/clock.h"

#define ANSWERS_MAX 4096
#define QUERIES_MAX 1024
#define TTL_MAX_S 3600
#define TRY_TIMEOUT_MS 1500 /* c-ares doubles it for each round. */
#define TRIES 3
#define DEADLINE_MS (10 * SECOND_MS)
#define BOTH_FAMILIES_MS (2 * SECOND_MS)
#define KEY_SIZE (HOST_MAX + 16)

struct resolver {
    const struct endpoints *servers;
    ares_channel channel;          /* Made on first use. */
    struct timespec settings_time; /* When resolv.conf had last changed, as of the channel. */
    bool is_stale;                 /* The channel is replaced once no query runs. */
    struct task timeouts;
    struct list sockets;
    struct table queries;
    struct cache answers;
};

struct dns_query {
    struct resolver *resolver;
    struct host host;
    char key[KEY_SIZE];
    struct task deadline;
    struct list lookups;
    unsigned awaited_replies;
    bool has_asked_for_all; /* Nothing is left to try at the deadline. */
};

struct cached {
    struct addresses addresses;
    uint64_t expiry_ms;
};

struct dns_socket {
    struct resolver *resolver;
    struct list link;
    struct task task;
    struct watch watch;
    bool reads, writes;
};

static void schedule_timeouts(struct resolver *resolver) {
    struct timeval storage;
    const struct timeval *wait = ares_timeout(resolver->channel, NULL, &storage);
    if (wait)
        task_wake_in(&resolver->timeouts,
                     (uint64_t)wait->tv_sec * SECOND_MS + (uint64_t)wait->tv_usec / 1000 + 1);
}

static void run_timeouts(struct task *task) {
    struct resolver *resolver = CONTAINER_OF(task, struct resolver, timeouts);
    ares_process_fd(resolver->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    schedule_timeouts(resolver);
}

static void run_socket(struct task *task) {
    const struct dns_socket *watched = CONTAINER_OF(task, struct dns_socket, task);
    struct resolver *resolver = watched->resolver; /* c-ares may close the socket. */
    ares_process_fd(resolver->channel, watched->reads ? watched->watch.fd : ARES_SOCKET_BAD,
                    watched->writes ? watched->watch.fd : ARES_SOCKET_BAD);
    schedule_timeouts(resolver);
}

/* A socket that cannot be watched makes its queries time out. */
static void on_socket_state(void *arg, ares_socket_t fd, int reads, int writes) {
    struct resolver *resolver = arg;
    LIST_EACH (at, &resolver->sockets) {
        struct dns_socket *old = CONTAINER_OF(at, struct dns_socket, link);
        if (old->watch.fd != fd) continue;
        watch_stop(&old->watch);
        task_end(&old->task);
        list_remove(at);
        free(old);
        break;
    }
    struct dns_socket *watched = reads || writes ? malloc(sizeof *watched) : NULL;
    if (!watched) return;
    *watched = (struct dns_socket){.resolver = resolver, .reads = reads, .writes = writes};
    task_init(&watched->task, resolver->timeouts.loop, run_socket);
    if (watch_start_for(&watched->watch, &watched->task, fd,
                        (reads ? EPOLLIN : 0) | (writes ? EPOLLOUT : 0)))
        list_append(&resolver->sockets, &watched->link);
    else free(watched);
}

static bool use_servers(ares_channel channel, const struct endpoints *servers) {
    struct ares_addr_port_node *nodes = calloc(servers->count, sizeof *nodes);
    for (size_t i = 0; nodes && i < servers->count; i++) {
        const struct endpoint *server = &servers->items[i];
        bool v4 = ip_is_v4(&server->ip);
        nodes[i].next = i + 1 < servers->count ? &nodes[i + 1] : NULL;
        nodes[i].family = v4 ? AF_INET : AF_INET6;
        nodes[i].udp_port = nodes[i].tcp_port = server->port;
        memcpy(&nodes[i].addr, server->ip.bytes + (v4 ? 12 : 0), v4 ? 4 : 16);
    }
    bool used = nodes && ares_set_servers_ports(channel, nodes) == ARES_SUCCESS;
    free(nodes);
    return used;
}

/* Returns c-ares's status. */
static int open_channel(struct resolver *resolver) {
    /* With ndots at 1, a name that has a dot is tried as it is before any search domain. */
    struct ares_options options = {.timeout = TRY_TIMEOUT_MS,
                                   .tries = TRIES,
                                   .ndots = 1,
                                   .flags = ARES_FLAG_NOALIASES,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = resolver};
    int mask = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_NDOTS | ARES_OPT_FLAGS |
               ARES_OPT_SOCK_STATE_CB;
#ifdef ARES_OPT_QUERY_CACHE
    mask |= ARES_OPT_QUERY_CACHE; /* With a TTL of 0, since it would also keep "no such name". */
#endif
    if (resolver->servers->count) mask |= ARES_OPT_DOMAINS; /* The system's are not for these. */
    ares_channel channel;
    int status = ares_init_options(&channel, &options, mask);
    if (status != ARES_SUCCESS) return status;
    if (resolver->servers->count && !use_servers(channel, resolver->servers)) ares_destroy(channel);
    else resolver->channel = channel;
    return resolver->channel ? ARES_SUCCESS : ARES_ENOMEM;
}

/* c-ares reads resolv.conf once, but a VPN or another network changes it. */
static void drop_stale_channel(struct resolver *resolver) {
    struct stat file;
    if (resolver->queries.count) return;
    if (!resolver->servers->count && stat("/etc/resolv.conf", &file) == 0) {
        resolver->is_stale |= file.st_ctim.tv_sec != resolver->settings_time.tv_sec ||
                              file.st_ctim.tv_nsec != resolver->settings_time.tv_nsec;
        resolver->settings_time = file.st_ctim;
    }
    if (resolver->channel && resolver->is_stale) {
        ares_destroy(resolver->channel);
        resolver->channel = NULL;
        task_end(&resolver->timeouts);
    }
    resolver->is_stale = false;
}

/* A program that was built before c-ares had a cache cannot turn that of a newer one off. */
static bool remembers_failures(void) {
#ifdef ARES_OPT_QUERY_CACHE
    return false;
#else
    int version;
    ares_version(&version);
    return version >= (1 << 16 | 31 << 8);
#endif
}

/* It must come before any thread. It cannot fail on Linux, and leaves nothing to clean up. */
__attribute__((constructor)) static void start_ares(void) { ares_library_init(ARES_LIB_INIT_ALL); }

struct resolver *resolver_new(struct loop *loop, const struct endpoints *servers) {
    struct resolver *resolver = calloc(1, sizeof *resolver);
    if (!resolver) return NULL;
    resolver->servers = servers;
    task_init(&resolver->timeouts, loop, run_timeouts);
    list_init(&resolver->sockets);
    cache_init(&resolver->answers, ANSWERS_MAX, free);
    return resolver;
}

void resolver_free(struct resolver *resolver) {
    if (!resolver) return;
    if (resolver->channel) ares_destroy(resolver->channel); /* Ends every query. */
    task_end(&resolver->timeouts);
    table_free(&resolver->queries);
    cache_free(&resolver->answers);
    free(resolver);
}

/* Alternates the families, IPv6 first (RFC 8305, 4). Returns the least TTL, in seconds. */
static int read_answer(const struct ares_addrinfo *info, struct addresses *answer) {
    struct addresses families[2] = {0};
    int ttl = TTL_MAX_S;
    for (const struct ares_addrinfo_cname *alias = info->cnames; alias; alias = alias->next)
        ttl = MIN(ttl, alias->ttl);
    for (const struct ares_addrinfo_node *node = info->nodes; node; node = node->ai_next) {
        struct endpoint endpoint;
        if (!endpoint_from_socket(node->ai_addr, &endpoint)) continue;
        struct addresses *family = &families[ip_is_v4(&endpoint.ip)];
        if (family->count < ADDRESSES_MAX && !addresses_have(family, &endpoint.ip))
            family->items[family->count++] = endpoint.ip;
        ttl = MIN(ttl, node->ai_ttl);
    }
    for (size_t i = 0; i / 2 < ADDRESSES_MAX && answer->count < ADDRESSES_MAX; i++)
        if (i / 2 < families[i % 2].count)
            answer->items[answer->count++] = families[i % 2].items[i / 2];
    return ttl;
}

static const char *describe_failure(int status) {
    if (status == ARES_ENOTFOUND) return "there is no such name";
    if (status == ARES_ENOMEM) return "there was no memory for the lookup";
    if (status == ARES_EFILE) return "the resolver's settings could not be read";
    if (status == ARES_SUCCESS || status == ARES_ENODATA) return "the name has no address";
    return status == ARES_ETIMEOUT ? "no DNS server answered in time" : ares_strerror(status);
}

static void settle(struct lookup *lookup, const struct addresses *answer, const char *failure) {
    bool is_found = answer->count || lookup->reply.len;
    lookup->answer = *answer;
    lookup->failure = is_found ? NULL : failure;
    lookup->progress = is_found ? PROGRESS_DONE : PROGRESS_FAILED;
}

static void tell_lookups(struct dns_query *query, const struct addresses *answer, struct str reply,
                         int status) {
    while (!list_is_empty(&query->lookups)) {
        struct lookup *lookup = CONTAINER_OF(list_pop(&query->lookups), struct lookup, link);
        lookup->reply = buf_with_limit(DNS_MESSAGE_MAX + 1);
        if (reply.len) buf_add(&lookup->reply, reply);
        lookup->is_absent = status == ARES_ENOTFOUND;
        lookup->is_empty =
            status == ARES_ENODATA || (status == ARES_SUCCESS && !answer->count && !reply.len);
        settle(lookup, answer, describe_failure(status));
        task_wake(lookup->task);
    }
}

/* Frees the query after its last reply. */
static void take_reply(struct dns_query *query, const struct addresses *answer, struct str reply,
                       int status) {
    struct resolver *resolver = query->resolver;
    /* Without a descriptor for resolv.conf, c-ares settles for 127.0.0.1 and reports nothing. */
    resolver->is_stale |= status == ARES_ECONNREFUSED || status == ARES_ETIMEOUT ||
                          (status != ARES_SUCCESS && remembers_failures());
    if (!--query->awaited_replies || answer->count) tell_lookups(query, answer, reply, status);
    if (query->awaited_replies) return;
    table_remove(&resolver->queries, str_of(query->key));
    task_end(&query->deadline);
    free(query);
}

static void on_addresses(void *arg, int status, UNUSED int timeouts, struct ares_addrinfo *info) {
    struct dns_query *query = arg;
    struct addresses answer = {0};
    int ttl = status == ARES_SUCCESS && info ? read_answer(info, &answer) : 0;
    if (info) ares_freeaddrinfo(info);
    struct cached *cached = answer.count && ttl > 0 ? malloc(sizeof *cached) : NULL;
    if (cached) {
        *cached = (struct cached){answer, query->deadline.loop->now_ms + (uint64_t)ttl * SECOND_MS};
        cache_put(&query->resolver->answers, str_of(query->key), cached);
    }
    take_reply(query, &answer, STR(""), status);
}

/* c-ares fixes the parameters' types. NOLINTNEXTLINE(readability-non-const-parameter) */
static void on_records(void *arg, int status, UNUSED int timeouts, unsigned char *reply, int len) {
    take_reply(arg, &(struct addresses){0},
               status == ARES_SUCCESS ? (struct str){(const char *)reply, (size_t)len} : STR(""),
               status);
}

/* It may free the query. */
static void ask_for_records(struct dns_query *query, enum dns_type type) {
    struct resolver *resolver = query->resolver;
    struct host host = query->host;
    query->awaited_replies++;
    query->has_asked_for_all = true;
    task_wake_in(&query->deadline, DEADLINE_MS);
    ares_query(resolver->channel, host.text, ns_c_in, (int)type, on_records, query);
    schedule_timeouts(resolver);
}

/* It may free the query. */
static void ask(struct dns_query *query, int family) {
    struct resolver *resolver = query->resolver;
    /* Sorting would connect a socket to each address, before any is vetted. */
    struct ares_addrinfo_hints hints = {
        .ai_flags = ARES_AI_NOSORT, .ai_family = family, .ai_socktype = SOCK_STREAM};
    struct host host = query->host;
    query->awaited_replies++;
    ares_getaddrinfo(resolver->channel, host.text, NULL, &hints, on_addresses, query);
    schedule_timeouts(resolver);
}

/* c-ares waits for both families, and some servers never answer for IPv6 (RFC 4074, 4.1). It cannot
 * cancel one query either, so that goes on past the deadline, and later lookups may join it. */
static void run_deadline(struct task *task) {
    struct dns_query *query = CONTAINER_OF(task, struct dns_query, deadline);
    if (query->has_asked_for_all) {
        tell_lookups(query, &(struct addresses){0}, STR(""), ARES_ETIMEOUT);
        task_wake_in(task, DEADLINE_MS);
        return;
    }
    query->has_asked_for_all = true;
    task_wake_in(task, DEADLINE_MS - BOTH_FAMILIES_MS);
    ask(query, AF_INET);
}

/* Why no query can start now, or NULL. */
static const char *prepare_query(struct resolver *resolver) {
    drop_stale_channel(resolver);
    if (resolver->queries.count >= QUERIES_MAX) return "too many names are being looked up";
    int status = resolver->channel ? ARES_SUCCESS : open_channel(resolver);
    return status == ARES_SUCCESS ? NULL : describe_failure(status);
}

/* NULL: no memory. */
static struct dns_query *query_new(struct resolver *resolver, const struct host *host,
                                   struct str key) {
    struct dns_query *query = malloc(sizeof *query);
    if (!query) return NULL;
    *query = (struct dns_query){.resolver = resolver, .host = *host};
    str_copy(query->key, sizeof query->key, key);
    if (!table_put(&resolver->queries, str_of(query->key), query)) {
        free(query);
        return NULL;
    }
    list_init(&query->lookups);
    task_init(&query->deadline, resolver->timeouts.loop, run_deadline);
    task_wake_in(&query->deadline, BOTH_FAMILIES_MS);
    return query;
}

static struct str make_key(const struct host *host, enum dns_type type, char out[KEY_SIZE]) {
    if (dns_type_is_address(type)) return host_view(host);
    snprintf(out, KEY_SIZE, "%s %s", dns_type_name(type), host->text);
    return str_of(out);
}

static const struct cached *find_cached(struct resolver *resolver, struct str key) {
    const struct cached *cached = cache_get(&resolver->answers, key);
    return cached && resolver->timeouts.loop->now_ms < cached->expiry_ms ? cached : NULL;
}

bool lookup_would_leave(struct resolver *resolver, const struct host *host, enum dns_type type) {
    char text[KEY_SIZE];
    struct str key = make_key(host, type, text);
    return !find_cached(resolver, key) && !table_get(&resolver->queries, key);
}

void lookup_start(struct lookup *lookup, struct resolver *resolver, const struct host *host,
                  enum dns_type type, struct task *task) {
    char text[KEY_SIZE];
    struct str key = make_key(host, type, text);
    lookup->task = task;
    const struct cached *cached = find_cached(resolver, key);
    if (cached) {
        settle(lookup, &cached->addresses, NULL);
        return;
    }
    struct dns_query *running = table_get(&resolver->queries, key);
    const char *failure = running ? NULL : prepare_query(resolver);
    struct dns_query *query = running || failure ? running : query_new(resolver, host, key);
    if (!query) {
        settle(lookup, &(struct addresses){0}, failure ? failure : describe_failure(ARES_ENOMEM));
        return;
    }
    lookup->progress = PROGRESS_PENDING;
    list_append(&query->lookups, &lookup->link);
    if (running) return;
    if (dns_type_is_address(type)) ask(query, AF_UNSPEC);
    else ask_for_records(query, type);
}

void lookup_cancel(struct lookup *lookup) {
    if (!lookup) return;
    if (lookup->reply.data) buf_free(&lookup->reply);
    if (lookup->progress != PROGRESS_PENDING) return;
    list_remove(&lookup->link);
    lookup->progress = PROGRESS_FAILED;
}
