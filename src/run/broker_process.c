#include "run/broker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "broker/door/address_book.h"
#include "broker/door/capture.h"
#include "broker/door/door_dns.h"
#include "broker/door/door_fetch.h"
#include "broker/door/door_proxy.h"
#include "broker/door/host_ports.h"
#include "broker/door/publish.h"
#include "config/lists.h"
#include "os/confine.h"
#include "os/fd_message.h"
#include "os/kernel.h"
#include "os/privsep.h"
#include "os/thread.h"
#include "run/broker_outbox.h"
#include "run/broker_questions.h"
#include "run/generations.h"
#include "run/trust.h"
#include "sandbox/linux/network.h"

#define TIDY_MS 1000
#define CATCH_UP_MS 100

struct process {
    const struct broker_plan *plan;
    const struct config *config;
    struct broker broker;
    struct ca ca;
    struct trust trust;
    struct address_book address_book;
    struct run_generations generations;
    struct overrides overrides;
    int channel, wakeup, journal, host_port_set;
    size_t journal_size;
    uint64_t started_ms; /* 0 while it only waits. */
    uint64_t hung_up;    /* A bit for each listener, of which there are about ten. */
    bool has_changed, is_stopping;
    struct arena arena;
    struct error err;
};

static bool is_kept(const struct broker_plan *plan, int fd) {
    for (size_t i = 0; i < plan->kept.count; i++)
        if (plan->kept.items[i] == fd) return true;
    return false;
}

/* The terminal goes too: whoever holds it can read what the person types. */
static bool drop_descriptors(const struct broker_plan *plan, int channel, int errors) {
    int last = channel, nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
        dup2(errors, STDERR_FILENO) < 0)
        return false;
    for (size_t i = 0; i < plan->kept.count; i++) last = MAX(last, plan->kept.items[i]);
    for (int fd = STDERR_FILENO + 1; fd < last; fd++)
        if (fd != channel && !is_kept(plan, fd)) close(fd);
    return close_range((unsigned)last + 1, ~0U, 0) == 0;
}

/* The launcher says when it ends. Only its own faults get through. */
static void block_signals(void) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT(faults); i++) sigdelset(&set, faults[i]);
    sigprocmask(SIG_SETMASK, &set, NULL);
}

/* The user's variables often hold keys that the config does not name. These are what the libraries
 * and a reload read. */
static void wipe_environment(void) {
    static const char *const needed[] = {"HOME=*",    "XDG_*_HOME=*",  "SSL_CERT_*",
                                         "OPENSSL_*", "RES_OPTIONS=*", "LOCALDOMAIN=*",
                                         "TZ=*"};
    char **left = environ;
    for (char **each = environ; *each; each++) {
        bool is_needed = false;
        for (size_t i = 0; i < COUNT(needed); i++) is_needed |= fnmatch(needed[i], *each, 0) == 0;
        if (is_needed) *left++ = *each;
        else explicit_bzero(*each, strlen(*each));
    }
    *left = NULL;
}

static void on_refusal(UNUSED void *context, const struct record *record) {
    char bytes[RECORD_MAX];
    broker_outbox_send(FROM_BROKER_REFUSED, 0, (struct str){bytes, record_encode(record, bytes)});
}

static void on_traffic(UNUSED void *context, const struct gate_txn *txn, bool has_ended) {
    struct run_traffic traffic;
    if (run_traffic_describe(txn, has_ended, &traffic))
        broker_outbox_send(FROM_BROKER_TRAFFIC, 0,
                           (struct str){(const char *)&traffic, sizeof traffic});
}

static void on_recorded(void) { broker_outbox_send(FROM_BROKER_RECORDED, 0, STR("")); }

static bool ask_for_secret(void *context, const struct secret *secret) {
    const struct secrets *secrets = context;
    for (size_t i = 0; i < secrets->count; i++)
        if (secrets->items[i] == secret)
            return broker_outbox_send(FROM_BROKER_RENEW_SECRET, i, STR(""));
    return false;
}

static bool prepare(struct process *process, int errors) {
    const struct layout *layout = process->plan->layout;
    if (!drop_descriptors(process->plan, process->channel, errors) ||
        (process->wakeup = wakeup_open()) < 0)
        return error_sys(&process->err, errno, "cannot start the broker");
    broker_outbox_open(process->channel, process->wakeup);
    return !layout->has_ca || (ca_create(&process->ca, PACKAGE_NAME " run", &process->err) &&
                               trust_make(&process->trust, layout, &process->ca, &process->err));
}

/* The folder is closed again before the broker starts. */
static bool give_trust(struct process *process, int fd) {
    AUTO(fd_close) int own_folder = fd;
    return trust_give(&process->trust, own_folder, &process->err) &&
           broker_outbox_send(FROM_BROKER_APPLIED, 0, STR(""));
}

static bool confine(struct process *process) {
    struct error ignored; /* Each connection that needs TLS reports it. */
    /* These are the user's files, which are about to be out of reach. */
    if (process->config->upstream_ca || getenv("SSL_CERT_FILE"))
        (void)!tls_prepare(process->generations.tls, &ignored);
    broker_raise_file_limit();
    fd_table_expand();
    wipe_environment();
    struct confine_needs needs = {.to_read = tls_root_places(&process->arena),
                                  .state_dir = process->config->state_dir};
    return !process->config->confines || (confine_drop_privileges(NULL, NULL, &process->err) &&
                                          confine_self(&needs, &process->err));
}

static bool start(struct process *process) {
    const struct broker_plan *plan = process->plan;
    struct broker *broker = &process->broker;
    if (process->started_ms) return true;
    broker->config = process->config;
    broker->on_refusal = on_refusal;
    broker->on_traffic = on_traffic;
    broker->address_book = &process->address_book;
    address_book_init(&process->address_book);
    run_generations_begin(&process->generations, plan->launch, broker, &process->ca, plan->subject);
    tls_trust(process->generations.tls, buf_view(&process->trust.parent));
    struct listener late = host_ports_listener();
    process->host_port_set = late.fd;
    if (late.fd >= 0) ARENA_PUSH(&process->arena, &broker->listeners, late);
    broker_questions_relay();
    secrets_keep_in_forks(&process->config->secrets, false);
    secrets_relay(&(struct secret_relay){(void *)&process->config->secrets, ask_for_secret});
    broker->recorder = recorder_attach(fd_take(&process->journal), process->journal_size,
                                       on_recorded, &process->err);
    bool has_started = broker->recorder && confine(process) && broker_start(broker, &process->err);
    process->started_ms = clock_steady_ms();
    return has_started;
}

static void add_listener(struct process *process, enum socket_role role, int fd) {
    const struct listener by_role[] = {
        [SOCKET_PROXY] = PROXY_LISTENER,
        [SOCKET_CAPTURE] = {.open = capture_open},
        [SOCKET_RESOLVER] = {.receive = door_dns_receive},
        [SOCKET_RESOLVER_TCP] = {.open = door_dns_open},
        [SOCKET_REFUSALS] = {.receive = capture_note_refused},
        [SOCKET_FETCH] = {.open = door_fetch_open},
        [SOCKET_PUBLISHED] = {.receive = publish_receive},
    };
    struct listener listener = by_role[role];
    listener.fd = fd;
    ARENA_PUSH(&process->arena, &process->broker.listeners, listener);
}

/* Parses the very bytes that the launcher has read, checked and recorded. */
static bool reload(struct process *process, struct str body) {
    const char *name = process->plan->launch->base->name;
    struct str path = str_take(&body, '\0'), digest = str_take(&body, '\0');
    struct config first = {.path = path.len ? path.ptr : NULL,
                           .state_dir = process->config->state_dir};
    struct config *config = must_have(calloc(1, sizeof *config));
    privsep_replay(&body);
    bool is_read = config_load_again(config, &first, &process->err) &&
                   config_load_lists(config, name, &process->err) &&
                   (str_eq(digest, str_of(config->digest)) ||
                    error_set(&process->err, "its files changed as they were read"));
    privsep_replay(NULL);
    const struct profile *base = is_read ? config_find_profile(config, name, &process->err) : NULL;
    if (base) {
        run_generations_renew(&process->generations, &process->overrides, config, base);
        return true;
    }
    config_free(config);
    free(config);
    return error_wrap(&process->err, "the broker cannot take the edited config");
}

static bool change(struct process *process, const struct broker_message *message, int fd) {
    struct arena *arena = &process->arena;
    struct host_pattern pattern;
    process->has_changed = true;
    if (message->head.verb == TO_BROKER_RELOAD) return reload(process, message->body);
    if (message->head.verb == TO_BROKER_HOST_PORT_SOCKET)
        return host_ports_add(process->host_port_set, fd) ||
               error_sys(&process->err, errno, "cannot watch a host port");
    if (message->head.verb == TO_BROKER_HOST_PORT)
        overrides_host_port(&process->overrides, arena, (uint16_t)message->head.number);
    else if (host_pattern_parse(message->body, &pattern, &process->err))
        overrides_allow(&process->overrides, arena, &pattern,
                        arena_printf(arena, LIVE_RULE_FORMAT, message->body.ptr));
    else return false;
    run_generations_renew(&process->generations, &process->overrides, NULL, NULL);
    return true;
}

static bool obey(struct process *process, const struct broker_message *message, int fd) {
    uint64_t number = message->head.number;
    switch ((enum launcher_verb)message->head.verb) {
    case TO_BROKER_OWN_FOLDER: return give_trust(process, fd);
    case TO_BROKER_LISTENER: add_listener(process, (enum socket_role)number, fd); return true;
    case TO_BROKER_JOURNAL:
        process->journal = fd;
        process->journal_size = (size_t)number;
        return true;
    case TO_BROKER_ANSWER: broker_questions_answer(message); return true;
    case TO_BROKER_SECRET:
    case TO_BROKER_SECRET_FAILED:
        secret_take_relayed(process->config->secrets.items[number],
                            message->head.verb == TO_BROKER_SECRET ? &message->body : NULL);
        return true;
    case TO_BROKER_STOP: return process->is_stopping = true;
    default:
        return start(process) && change(process, message, fd) &&
               broker_outbox_send(FROM_BROKER_APPLIED, 0, STR(""));
    }
}

static bool receive(struct process *process) {
    struct broker_message message;
    struct fd_message attached;
    AUTO(buf_free) struct buf room = {0};
    if (fd_message_receive(process->channel, &message.head, sizeof message.head, &attached) !=
            sizeof message.head ||
        !broker_message_read_body(process->channel, &message, &room))
        _exit(EXIT_FAILURE); /* The launcher has died, and the sandbox with it. */
    return obey(process, &message, attached.fds[0]);
}

/* Waits for the two descriptors and, if it listens, for the listeners. True: a listener has
 * something. */
static bool await(struct process *process, struct pollfd own[2], bool listens, int timeout_ms) {
    AUTO(arena_free) struct arena arena = {0};
    const struct listeners *listeners = &process->broker.listeners;
    size_t count = listens ? listeners->count : 0;
    struct pollfd *waits =
        memcpy(arena_alloc(&arena, 2 + count, sizeof *own), own, 2 * sizeof *own);
    for (size_t i = 0; i < count; i++)
        waits[2 + i] =
            (struct pollfd){process->hung_up >> i % 64 & 1 ? -1 : listeners->items[i].fd, POLLIN};
    poll(waits, 2 + count, timeout_ms);
    memcpy(own, waits, 2 * sizeof *own);
    bool is_wanted = false;
    for (size_t i = 0; i < count; i++) {
        /* A sandbox's end of a socket pair closes with it, which also reads as input. */
        if (waits[2 + i].revents & POLLHUP) process->hung_up |= 1ULL << i % 64;
        else is_wanted |= waits[2 + i].revents != 0;
    }
    return is_wanted;
}

static bool take_turn(struct process *process, int timeout_ms) {
    bool is_flushed = broker_outbox_flush();
    struct pollfd own[] = {{process->channel, is_flushed ? POLLIN : POLLIN | POLLOUT},
                           {process->wakeup, POLLIN}};
    if (await(process, own, !process->started_ms && process->journal >= 0, timeout_ms) &&
        !start(process))
        return false;
    if (own[1].revents) wakeup_clear(process->wakeup);
    if (process->has_changed) run_generations_tidy(&process->generations);
    return !(own[0].revents & ~POLLOUT) || receive(process);
}

/* What a command sent just before it ended is recorded too, though the broker woke only for it. */
static bool is_catching_up(struct process *process) {
    struct pollfd none[] = {{-1}, {-1}};
    return process->started_ms && clock_steady_ms() < process->started_ms + CATCH_UP_MS &&
           (await(process, none, true, 0) || process->broker.connection_count);
}

static bool serve(struct process *process) {
    while (!process->is_stopping)
        if (!take_turn(process, process->has_changed ? TIDY_MS : -1)) return false;
    while (is_catching_up(process))
        if (!take_turn(process, 1)) return false;
    return true;
}

static void stop(struct process *process) {
    broker_stop(&process->broker);
    broker_outbox_send(FROM_BROKER_STOPPED, process->broker.was_asked, STR(""));
    while (!broker_outbox_flush()) poll(&(struct pollfd){process->channel, POLLOUT}, 1, -1);
    recorder_stop(process->broker.recorder);
    run_generations_end(&process->generations);
    address_book_free(&process->address_book);
    trust_free(&process->trust);
    ca_free(&process->ca);
}

_Noreturn void broker_process_run(const struct broker_plan *plan, int channel, int errors) {
    struct process process = {.plan = plan,
                              .config = plan->launch->config,
                              .broker = plan->broker,
                              .overrides = plan->launch->overrides,
                              .channel = channel,
                              .wakeup = -1,
                              .journal = -1};
    block_signals();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, PACKAGE_NAME "-broker");
    if (!prepare(&process, errors) || !serve(&process)) {
        log_line("%s", process.err.text);
        _exit(EXIT_FAILURE);
    }
    if (!process.started_ms) {
        close_range(STDERR_FILENO, (unsigned)channel, 0); /* The launcher waits only for this. */
        _exit(EXIT_SUCCESS);
    }
    stop(&process);
    exit(EXIT_SUCCESS);
}
