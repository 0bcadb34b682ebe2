/* System calls that the supervisor makes in a caller's place, and that may wait. The kernel does
 * not say when a caller is signalled or killed meanwhile, so a thread looks at the callers in turn
 * and interrupts their calls. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "sandbox/supervisor/notif_target.h"

#define BLOCKING_CALLS_MAX 1024

struct blocking_calls {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list calls;
    size_t count;
    pthread_t thread; /* The first call starts it. */
    bool has_thread, was_used, sleeps, stops;
};

/* Set the first field, and zero the rest. */
struct blocking_call {
    struct blocking_calls *all;
    /* Its caller has a signal to take, or is gone. From then on the call fails with EINTR. */
    _Atomic bool is_interrupted;

    /* The rest is private. */
    struct list link;
    const struct notif_target *notif; /* NULL unless it has begun. */
    pthread_t thread;
};

void blocking_calls_init(struct blocking_calls *all);
/* No call may be left. */
void blocking_calls_stop(struct blocking_calls *all);

/* For a thread that allows interrupts. False: too many wait already. */
MUST_USE bool blocking_call_begin(struct blocking_call *call, const struct notif_target *notif);
/* Safe on one that has not begun. Leaves errno alone. */
void blocking_call_end(struct blocking_call *call);
