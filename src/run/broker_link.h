/* The launcher's side of a run's broker, which is a confined process of its own. A thread takes the
 * broker's messages. One that run/broker_message.h does not list, or that comes out of turn, ends
 * the broker, and so the run. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "base/list.h"
#include "run/broker_message.h"
#include "run/broker_process.h"
#include "run/logins.h"
#include "run/monitor.h"

struct broker_link {
    _Atomic bool was_asked; /* Something came to the gate. Known once the broker has stopped. */

    /* The rest is private. */
    pid_t pid;
    int channel, errors, wakeup;
    struct run_monitor *monitor;
    struct run_logins *logins;
    const struct sandbox *sandbox;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t sending, lock;
    pthread_cond_t confirmed;
    _Atomic bool awaits_confirmation, is_stopping, has_failed, has_misbehaved;
    struct list questions; /* The thread's own, as is the next. */
    size_t question_bytes;
};
#define BROKER_LINK_NONE                                                                 \
    {                                                                                    \
        .channel = -1, .errors = -1, .wakeup = -1, .sending = PTHREAD_MUTEX_INITIALIZER, \
        .lock = PTHREAD_MUTEX_INITIALIZER, .confirmed = PTHREAD_COND_INITIALIZER         \
    }

/* Forks the broker. Call it once the secrets are read, and before the store is open or any thread
 * starts. It closes the plan's descriptors in this process. */
MUST_USE bool broker_link_fork(struct broker_link *link, const struct broker_plan *plan,
                               struct error *err);
/* Hands over the sandbox's sockets, which it closes here, and the recorder's first journal. */
MUST_USE bool broker_link_open(struct broker_link *link, struct run_monitor *monitor,
                               struct run_logins *logins, struct sandbox *sandbox,
                               struct error *err);
/* Waits until the broker has put its CA in the sandbox. Call it before the command starts. */
MUST_USE bool broker_link_await(struct broker_link *link, struct error *err);
/* Sends one of the changes that the broker confirms, and waits for that. fd may be -1. A broker
 * that cannot take it has failed. One thread at a time may call this. */
MUST_USE bool broker_link_change(struct broker_link *link, enum launcher_verb verb, uint64_t number,
                                 struct str body, int fd, struct error *err);
/* False: the broker is gone before its time, and the run must end. err may be NULL. */
bool broker_link_is_up(const struct broker_link *link, struct error *err);
/* Returns once every connection has ended and is recorded, and no question is open. Safe twice. */
void broker_link_stop(struct broker_link *link);
/* Stops it too. Call it before the secrets are unloaded. */
void broker_link_close(struct broker_link *link);
