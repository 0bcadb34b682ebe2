#include "net/dial.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "net/socket.h"

#define ATTEMPT_DELAY_MS 250

static void stop(struct dial *dial) {
    for (size_t i = 0; i < dial->started; i++) stream_free(dial->attempts[i]);
    dial->started = 0;
    task_end(&dial->task);
}

static void finish(struct dial *dial, enum progress progress) {
    stop(dial);
    dial->progress = progress;
    task_wake(dial->waiter);
}

static void note_failure(struct dial *dial, size_t index, int failure) {
    /* That one family has no route says less than what the other ran into. */
    if (dial->failure &&
        (failure == ENETUNREACH || failure == EAFNOSUPPORT || failure == EADDRNOTAVAIL))
        return;
    dial->failure = failure;
    dial->address = dial->addresses.items[index];
}

static bool start_next(struct dial *dial) {
    while (dial->started < dial->addresses.count) {
        size_t index = dial->started++;
        int fd = socket_connect(&(struct endpoint){dial->addresses.items[index], dial->port});
        if (fd >= 0 && (dial->attempts[index] = stream_new(&dial->task, fd))) {
            dial->attempts[index]->trusts_short_reads = true;
            if (dial->started < dial->addresses.count) task_wake_in(&dial->task, ATTEMPT_DELAY_MS);
            return true;
        }
        note_failure(dial, index, errno);
    }
    return false;
}

static int connect_failure(const struct stream *stream) {
    int failure = 0;
    socklen_t len = sizeof failure;
    /* A socket that failed is also readable, and one that was reset did connect. */
    if (stream->readable && getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &failure, &len) != 0)
        return errno;
    return failure == ECONNRESET || failure == EPIPE ? 0 : failure;
}

static void run(struct task *task) {
    struct dial *dial = CONTAINER_OF(task, struct dial, task);
    bool pending = false, wants_next = task_is_due(task) || !dial->started;
    for (size_t i = 0; i < dial->started; i++) {
        struct stream *attempt = dial->attempts[i];
        pending |= attempt && !attempt->writable;
        if (!attempt || !attempt->writable) continue;
        dial->attempts[i] = NULL;
        int failure = connect_failure(attempt);
        if (!failure) {
            dial->winner = attempt;
            dial->address = dial->addresses.items[i];
            attempt->task = dial->waiter;
            finish(dial, PROGRESS_DONE);
            return;
        }
        note_failure(dial, i, failure);
        stream_free(attempt);
        wants_next = true;
    }
    if (wants_next) pending |= start_next(dial);
    if (!pending) finish(dial, PROGRESS_FAILED);
}

struct dial *dial_start(const struct addresses *addresses, uint16_t port, struct task *waiter) {
    struct dial *dial = malloc(sizeof *dial);
    if (!dial) return NULL;
    *dial = (struct dial){.progress = PROGRESS_PENDING,
                          .address = addresses->items[0],
                          .waiter = waiter,
                          .addresses = *addresses,
                          .port = port};
    task_init(&dial->task, waiter->loop, run);
    task_wake(&dial->task);
    return dial;
}

struct stream *dial_take(struct dial *dial) {
    struct stream *winner = dial->winner;
    dial->winner = NULL;
    return winner;
}

void dial_free(struct dial *dial) {
    if (!dial) return;
    stop(dial);
    stream_free(dial->winner);
    free(dial);
}
