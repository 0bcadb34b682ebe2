#include "net/loop.h"

#include "base/clock.h"

/* How many tasks run between two looks at the sockets. */
#define TASKS_A_TURN 2048

bool loop_init(struct loop *loop) {
    *loop = (struct loop){.now_ms = clock_steady_ms()};
    list_init(&loop->ready);
    struct event_config *config = event_config_new();
    if (!config) return false;
    event_config_require_features(config, EV_FEATURE_ET | EV_FEATURE_EARLY_CLOSE);
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    loop->base = event_base_new_with_config(config);
    event_config_free(config);
    return loop->base;
}

void loop_run(struct loop *loop) {
    while (!loop->stopping) {
        event_base_loop(loop->base,
                        list_is_empty(&loop->ready) ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
        loop->now_ms = clock_steady_ms();
        for (int left = TASKS_A_TURN; left && !list_is_empty(&loop->ready); left--) {
            struct task *task = CONTAINER_OF(list_pop(&loop->ready), struct task, link);
            task->run(task);
        }
    }
}

void loop_free(struct loop *loop) {
    if (loop->base) event_base_free(loop->base);
    loop->base = NULL;
}

static void arm(struct task *task) {
    uint64_t delay_ms = task->deadline_ms - MIN(task->deadline_ms, task->loop->now_ms);
    struct timeval delay = {(time_t)(delay_ms / SECOND_MS),
                            (suseconds_t)(delay_ms % SECOND_MS * 1000)};
    task->armed_ms = event_add(&task->timer, &delay) == 0 ? task->deadline_ms : 0;
}

static void on_timer(UNUSED int fd, UNUSED short what, void *arg) {
    struct task *task = arg;
    task->armed_ms = 0;
    task->loop->now_ms = clock_steady_ms();
    if (task_is_due(task)) task_wake(task);
    else if (task->deadline_ms) arm(task);
}

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *task)) {
    task->loop = loop;
    task->run = run;
    task->deadline_ms = task->armed_ms = 0;
    list_init(&task->link);
    evtimer_assign(&task->timer, loop->base, on_timer, task);
}

void task_wake_at(struct task *task, uint64_t deadline_ms) {
    task->deadline_ms = deadline_ms;
    if (!task->armed_ms || deadline_ms < task->armed_ms) arm(task);
}

void task_end(struct task *task) {
    if (!task->loop) return;
    list_remove(&task->link);
    if (task->armed_ms) event_del(&task->timer);
    task->deadline_ms = task->armed_ms = 0;
}

static void on_readable(UNUSED int fd, UNUSED short what, void *task) { task_wake(task); }

bool watch_start(struct event *watch, struct task *task, int fd) {
    return event_assign(watch, task->loop->base, fd, EV_READ | EV_PERSIST, on_readable, task) ==
               0 &&
           event_add(watch, NULL) == 0;
}

void watch_stop(struct event *watch) {
    if (event_initialized(watch)) event_del(watch);
}
