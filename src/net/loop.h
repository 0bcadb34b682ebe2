/* One thread's event loop, and the tasks that run on it. A task is a function that looks at its own
 * state and does what it can. Whatever may let it do more (a socket, a deadline, another task) only
 * wakes it, so no callback ever runs inside another and freeing something is always safe. */
#pragma once

#include <sys/epoll.h>

#include "base/heap.h"
#include "base/list.h"

struct loop {
    int epoll;
    struct list ready;
    struct heap timers;
    uint64_t now_ms; /* The steady clock, as of this turn. */
    bool stopping;
};

struct task {
    struct loop *loop;
    void (*run)(struct task *task);
    struct list link;
    uint64_t deadline_ms;   /* 0: none. */
    struct heap_node timer; /* Its key is no later than the deadline, or 0 while it is unset. */
};

/* A descriptor that the loop looks at. */
struct watch {
    int fd;
    struct loop *loop; /* NULL once it is stopped. */
    void (*on_ready)(struct watch *watch, uint32_t events);
    struct task *task; /* For watch_start. */
};

/* What polling a slow operation says. While it is pending, it wakes its task when that changes. */
enum progress { PROGRESS_FAILED, PROGRESS_PENDING, PROGRESS_DONE };

MUST_USE bool loop_init(struct loop *loop);
/* Returns once a task has set `stopping`. */
void loop_run(struct loop *loop);
/* Wakes the tasks whose descriptors are ready or whose deadlines have come, and runs none. */
void loop_poll(struct loop *loop, bool waits);
/* Safe on a zeroed loop. */
void loop_free(struct loop *loop);

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *task));
/* Runs the task soon, and never from here. Waking it twice runs it once. */
static inline void task_wake(struct task *task) {
    if (list_is_empty(&task->link)) list_append(&task->loop->ready, &task->link);
}
/* Sets the task's one deadline. Moving it later costs nothing. */
void task_wake_at(struct task *task, uint64_t deadline_ms);
static inline void task_wake_in(struct task *task, uint64_t delay_ms) {
    task_wake_at(task, task->loop->now_ms + delay_ms);
}
static inline void task_forget_deadline(struct task *task) { task->deadline_ms = 0; }
static inline bool task_is_due(const struct task *task) {
    return task->deadline_ms && task->loop->now_ms >= task->deadline_ms;
}
/* The task does not run again. Safe from inside it, and on a zeroed task. */
void task_end(struct task *task);

/* The events are epoll's. on_ready may only take note of them and wake a task. */
MUST_USE bool watch_add(struct watch *watch, struct loop *loop, int fd, uint32_t events,
                        void (*on_ready)(struct watch *watch, uint32_t events));
/* Wakes the task for as long as one of the events holds. */
MUST_USE bool watch_start_for(struct watch *watch, struct task *task, int fd, uint32_t events);
MUST_USE static inline bool watch_start(struct watch *watch, struct task *task, int fd) {
    return watch_start_for(watch, task, fd, EPOLLIN);
}
/* Call it before the descriptor is closed. Safe on a zeroed or stopped watch. */
void watch_stop(struct watch *watch);
