#include "run/mcp_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "os/thread.h"
#include "run/output_redaction.h"
#include "sandbox/linux/job.h"

#define CUT_DRAIN_S 2

static bool open_pair(int *brokers, int *other) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
    *brokers = ends[0];
    *other = ends[1];
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
}

bool mcp_relay_open(struct mcp_relay *relay, const struct host *name, int streams[3],
                    struct error *err) {
    int output = streams[STDOUT_FILENO] > STDERR_FILENO ? streams[STDOUT_FILENO] : STDOUT_FILENO;
    *relay = (struct mcp_relay){.is_open = true,
                                .ends = {*name, -1, -1, -1},
                                .childs_ends = {-1, -1},
                                .socket = -1,
                                .output = fcntl(output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    struct mcp_stdio *ends = &relay->ends;
    if (relay->output < 0 || !open_pair(&ends->client, &relay->socket) ||
        !open_pair(&ends->to_server, &relay->childs_ends[STDIN_FILENO]) ||
        !open_pair(&ends->from_server, &relay->childs_ends[STDOUT_FILENO]))
        return error_sys(err, errno, "cannot connect to the MCP server's streams");
    memcpy(streams, relay->childs_ends, sizeof relay->childs_ends);
    return true;
}

/* Until `from` ends, or `to` has no reader. */
static void copy(int from, int to) {
    char piece[64 * KIB];
    struct pollfd waits[] = {{from, POLLIN}, {to, 0}};
    while (poll(waits, COUNT(waits), -1) >= 0 ? !waits[1].revents : errno == EINTR) {
        ssize_t len = read(from, piece, sizeof piece);
        if (len < 0 && (errno == EAGAIN || errno == EINTR)) continue;
        if (len <= 0 || !output_write_all(to, (struct str){piece, (size_t)len})) return;
    }
}

static void *read_client(void *arg) {
    const struct mcp_relay *relay = arg;
    copy(STDIN_FILENO, relay->socket);
    shutdown(relay->socket, SHUT_WR);
    return NULL;
}

static void *write_client(void *arg) {
    struct mcp_relay *relay = arg;
    copy(relay->socket, relay->output);
    fd_close(&relay->output); /* Under --mask-output, the run waits for the end of that pipe. */
    shutdown(relay->socket, SHUT_RDWR);
    return NULL;
}

bool mcp_relay_plan(struct mcp_relay *relay, struct broker_plan *plan, struct arena *arena,
                    struct error *err) {
    if (!relay->is_open) return true;
    for (size_t i = 0; i < COUNT(relay->childs_ends); i++) fd_close(&relay->childs_ends[i]);
    int wakeup = wakeup_open();
    if (wakeup < 0) return error_sys(err, errno, "cannot connect to the MCP server's streams");
    wakeup_ring(wakeup);
    ARENA_PUSH(arena, &plan->broker.listeners,
               (struct listener){wakeup, .receive = door_mcp_receive, .context = &relay->ends});
    const int kept[] = {wakeup, relay->ends.client, relay->ends.to_server, relay->ends.from_server};
    for (size_t i = 0; i < COUNT(kept); i++) ARENA_PUSH(arena, &plan->kept, kept[i]);
    return true;
}

bool mcp_relay_start(struct mcp_relay *relay, struct error *err) {
    if (!relay->is_open) return true;
    relay->has_reader = thread_start(&relay->reader, "mcp stdin", read_client, relay, err);
    relay->has_writer =
        relay->has_reader && thread_start(&relay->writer, "mcp stdout", write_client, relay, err);
    return relay->has_writer;
}

static void join(pthread_t thread, bool *is_running, time_t patience_s) {
    struct timespec deadline = {.tv_sec = (time_t)(clock_wall_ms() / SECOND_MS) + 1 + patience_s};
    if (*is_running) *is_running = pthread_timedjoin_np(thread, NULL, &deadline) != 0;
}

void mcp_relay_drain(struct mcp_relay *relay, bool was_cut) {
    while (relay->has_writer && !was_cut && !job_is_told_to_end())
        join(relay->writer, &relay->has_writer, 0);
    join(relay->writer, &relay->has_writer, CUT_DRAIN_S);
    if (relay->has_writer)
        log_line("the MCP client has stopped reading, so the end of the server's output is lost");
}

bool mcp_relay_close(struct mcp_relay *relay) {
    if (!relay->is_open) return true;
    shutdown(relay->socket, SHUT_RDWR);
    join(relay->reader, &relay->has_reader, 1);
    join(relay->writer, &relay->has_writer, 1);
    if (relay->has_reader || relay->has_writer) return false;
    int *fds[] = {&relay->childs_ends[0], &relay->childs_ends[1], &relay->socket, &relay->output};
    for (size_t i = 0; i < COUNT(fds); i++) fd_close(fds[i]);
    return true;
}
