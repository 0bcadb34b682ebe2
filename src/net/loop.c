#include "net/loop.h"

#include <limits.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"

/* How many tasks run between two looks at the sockets, unless the kernel's clock ticks first. */
#define TASKS_A_TURN 2048
#define EVENTS_A_TURN 512

bool loop_init(struct loop *loop) {
    *loop = (struct loop){.epoll = epoll_create1(EPOLL_CLOEXEC), .now_ms = clock_steady_ms()};
    list_init(&loop->ready);
    return loop->epoll >= 0;
}

static void disarm(struct task *task) {
    if (task->timer.key) heap_remove(&task->loop->timers, &task->timer);
    task->timer.key = 0;
}

static void arm(struct task *task) {
    disarm(task);
    task->timer.key = task->deadline_ms;
    if (task->timer.key) heap_add(&task->loop->timers, &task->timer);
}

/* -1: for ever. */
static int ms_to_next_timer(const struct loop *loop) {
    const struct heap_node *next = loop->timers.top;
    return next ? (int)MIN(next->key - MIN(next->key, clock_steady_ms()), INT_MAX) : -1;
}

void loop_poll(struct loop *loop, bool waits) {
    struct epoll_event events[EVENTS_A_TURN];
    int count = epoll_wait(loop->epoll, events, COUNT(events), waits ? ms_to_next_timer(loop) : 0);
    loop->now_ms = clock_steady_ms();
    for (int i = 0; i < count; i++) {
        struct watch *watch = events[i].data.ptr;
        watch->on_ready(watch, events[i].events);
    }
    while (loop->timers.top && loop->timers.top->key <= loop->now_ms) {
        struct task *task = CONTAINER_OF(loop->timers.top, struct task, timer);
        if (task_is_due(task)) {
            disarm(task);
            task_wake(task);
        } else {
            arm(task); /* Its deadline has moved. */
        }
    }
}

/* It changes every 1 to 10 ms, and costs a fraction of the exact time. */
static long read_tick(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_nsec;
}

void loop_run(struct loop *loop) {
    while (!loop->stopping) {
        loop_poll(loop, list_is_empty(&loop->ready));
        long tick = read_tick();
        for (int left = TASKS_A_TURN; left && !list_is_empty(&loop->ready); left--) {
            struct task *task = CONTAINER_OF(list_pop(&loop->ready), struct task, link);
            task->run(task);
            if (read_tick() != tick) break;
        }
    }
}

void loop_free(struct loop *loop) {
    if (loop->ready.next) fd_close(&loop->epoll);
}

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *task)) {
    *task = (struct task){.loop = loop, .run = run};
    list_init(&task->link);
}

void task_wake_at(struct task *task, uint64_t deadline_ms) {
    task->deadline_ms = deadline_ms;
    if (!task->timer.key || deadline_ms < task->timer.key) arm(task);
}

void task_end(struct task *task) {
    if (!task->loop) return;
    list_remove(&task->link);
    disarm(task);
    task->deadline_ms = 0;
}

bool watch_add(struct watch *watch, struct loop *loop, int fd, uint32_t events,
               void (*on_ready)(struct watch *watch, uint32_t events)) {
    struct epoll_event event = {events, {.ptr = watch}};
    bool is_added = epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
    *watch = (struct watch){.fd = fd, .loop = is_added ? loop : NULL, .on_ready = on_ready};
    return is_added;
}

static void wake_task(struct watch *watch, UNUSED uint32_t events) { task_wake(watch->task); }

bool watch_start_for(struct watch *watch, struct task *task, int fd, uint32_t events) {
    bool is_added = watch_add(watch, task->loop, fd, events, wake_task);
    watch->task = task;
    return is_added;
}

void watch_stop(struct watch *watch) {
    if (watch->loop) epoll_ctl(watch->loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->loop = NULL;
}
