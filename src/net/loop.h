/* One thread's event loop, and the tasks that run on it. A task is a function that looks at its own
 * state and does what it can. Whatever may let it do more (a socket, a deadline, another task) only
 * wakes it, so no callback ever runs inside another and freeing something is always safe. */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>

#include "base/list.h"

struct loop {
    struct event_base *base;
    struct list ready;
    uint64_t now_ms; /* The steady clock, as of this turn. */
    bool stopping;
};

struct task {
    struct loop *loop;
    void (*run)(struct task *task);
    struct list link;
    uint64_t deadline_ms, armed_ms; /* 0: none. */
    struct event timer;
};

/* What polling a slow operation says. While it is pending, it wakes its task when that changes. */
enum progress { PROGRESS_FAILED, PROGRESS_PENDING, PROGRESS_DONE };

MUST_USE bool loop_init(struct loop *loop);
/* Returns once a task has set `stopping`. */
void loop_run(struct loop *loop);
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

/* Wakes the task for as long as the descriptor is readable. */
MUST_USE bool watch_start(struct event *watch, struct task *task, int fd);
/* Safe on a zeroed or stopped watch. */
void watch_stop(struct event *watch);
