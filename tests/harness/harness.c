#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "net/pipe.h"
#include "os/thread.h"

#define JOURNAL_SIZE (8 * MIB)
#define TURNS_MAX 100000

void (*harness_on_dial)(const struct endpoint *endpoint, int fd);
size_t harness_dns_count;
static _Atomic uint64_t skipped_ms;

/* The caller's socket becomes one end of a pair. */
int connect(int fd, __CONST_SOCKADDR_ARG addr, UNUSED socklen_t len) {
    struct endpoint endpoint;
    int pair[2];
    bool is_ip = endpoint_from_socket(addr.__sockaddr__, &endpoint);
    bool is_dns = is_ip && endpoint.port == 53;
    harness_dns_count += is_dns;
    errno = ECONNREFUSED;
    if (!is_ip || is_dns || !harness_on_dial ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0)
        return -1;
    dup3(pair[0], fd, O_CLOEXEC);
    close(pair[0]);
    harness_on_dial(&endpoint, pair[1]);
    return 0;
}

/* The steady clocks run ahead by the time that was skipped. */
int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    if (clock_id != CLOCK_MONOTONIC && clock_id != CLOCK_MONOTONIC_COARSE)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (syscall(SYS_clock_gettime, CLOCK_MONOTONIC, tp) != 0) return -1;
    uint64_t skipped = skipped_ms, ns = (uint64_t)tp->tv_nsec + skipped % 1000 * 1000000;
    tp->tv_sec += (time_t)(skipped / 1000 + ns / 1000000000);
    tp->tv_nsec = (long)(ns % 1000000000);
    return 0;
}

void harness_skip_time(uint64_t duration_ms) { skipped_ms += duration_ms; }

/* It runs as one of the worker's tasks, so the loop is at rest and free for the test to turn. */
static bool park(struct worker *worker, const struct listener *listener) {
    struct harness *harness = listener->context;
    if (harness->worker) return false;
    harness->worker = worker;
    sem_post(&harness->parked);
    sem_wait(&harness->released);
    return false;
}

bool harness_start(struct harness *harness, const char *config_path, struct error *err) {
    struct config *config = &harness->config;
    struct broker *broker = &harness->service.broker;
    *broker = (struct broker){.worker_count = 1, .source = "proxy"};
    harness->reloader = (struct reloader){config, broker};
    sem_init(&harness->parked, 0, 0);
    sem_init(&harness->released, 0, 0);
    if (!config_load(config, config_path, NULL, err) || !config_load_secrets(config, err) ||
        !reload_begin(&harness->reloader, err) ||
        !service_open(&harness->service, config, 0, JOURNAL_SIZE, err))
        return false;
    ARENA_PUSH(&config->arena, &broker->listeners,
               (struct listener){.fd = wakeup_open(), .receive = park, .context = harness});
    if (!broker_start(broker, err)) return false;
    sem_wait(&harness->parked);
    return true;
}

bool harness_settle(struct harness *harness) {
    struct loop *loop = &harness->worker->loop;
    for (int turns = 0; turns < TURNS_MAX; turns++) {
        loop_poll(loop, false);
        if (list_is_empty(&loop->ready)) return true;
        struct task *task = CONTAINER_OF(list_pop(&loop->ready), struct task, link);
        task->run(task);
    }
    return false;
}

void harness_stop(struct harness *harness) {
    sem_post(&harness->released);
    service_close(&harness->service);
    reload_end(&harness->reloader);
    config_free(&harness->config);
    queue_free_spares();
    pipe_free_spares();
    *harness = (struct harness){0};
}
