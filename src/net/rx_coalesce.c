#include "net/rx_coalesce.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define AFTER_BYTES (2 * MIB)
#define WAKE_BYTES (256 * KIB)
#define TICK_NS 2000000
#define SILENT_TICKS 4

struct rx_coalesce {
    struct stream *stream;
    struct task task;
    struct watch tick;
    uint64_t received; /* As of the last tick. */
    int silent_ticks;
};

static void wake_at(const struct stream *stream, int bytes) {
    setsockopt(stream->fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

static void on_tick(struct task *task) {
    struct rx_coalesce *coalesce = CONTAINER_OF(task, struct rx_coalesce, task);
    struct stream *stream = coalesce->stream;
    uint64_t ticks;
    if (read(coalesce->tick.fd, &ticks, sizeof ticks) < 0) return;
    coalesce->silent_ticks =
        stream->received == coalesce->received ? coalesce->silent_ticks + 1 : 0;
    coalesce->received = stream->received;
    if (coalesce->silent_ticks == SILENT_TICKS) rx_coalesce_stop(stream);
    stream->readable = true;
    task_wake(stream->task);
}

void rx_coalesce_consider(struct stream *stream) {
    static const struct itimerspec ticks = {{0, TICK_NS}, {0, TICK_NS}};
    if (stream->coalesce || stream->received - stream->one_way_from < AFTER_BYTES) return;
    stream->one_way_from = stream->received; /* A failure is not tried again at once. */
    struct rx_coalesce *coalesce = calloc(1, sizeof *coalesce);
    if (!coalesce) return;
    coalesce->stream = stream;
    task_init(&coalesce->task, stream->task->loop, on_tick);
    int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (fd >= 0 && timerfd_settime(fd, 0, &ticks, NULL) == 0 &&
        watch_start(&coalesce->tick, &coalesce->task, fd)) {
        stream->coalesce = coalesce;
        wake_at(stream, WAKE_BYTES);
        return;
    }
    if (fd >= 0) close(fd);
    free(coalesce);
}

void rx_coalesce_stop(struct stream *stream) {
    stream->one_way_from = stream->received;
    if (!stream->coalesce) return;
    wake_at(stream, 1); /* This also tells of what has collected. */
    watch_stop(&stream->coalesce->tick);
    task_end(&stream->coalesce->task);
    close(stream->coalesce->tick.fd);
    free(stream->coalesce);
    stream->coalesce = NULL;
}
