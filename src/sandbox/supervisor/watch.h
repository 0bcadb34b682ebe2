/* The parts of the supervisor. Each watch function chooses the caller's answer. It may block, and
 * several threads run them at once. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

#include "sandbox/linux/file_calls.h"
#include "sandbox/supervisor/blocking_call.h"
#include "sandbox/supervisor/host_port.h"
#include "sandbox/supervisor/seen_folder.h"
#include "sandbox/supervisor/supervisor.h"
#include "sandbox/supervisor/unix_owner.h"

/* Names that the kernel keeps only in the run's own mount namespace. A set never changes. */
struct pin_set {
    struct pin_set *older;
    size_t count;
    struct stat items[];
};

struct supervisor {
    struct supervision plan;
    struct run_view view;
    ino_t mount_namespace;
    uid_t user;
    struct pin_set *_Atomic pins;
    struct seen_folders seen_folders;
    /* The plan's sockets, then the guarded one, as they were at the start. By then the run has had
     * no chance to put another under their names. */
    int *sockets;
    /* Some process shares its descriptors with another, so one thread no longer means one user. */
    _Atomic bool shares_descriptors;
    _Atomic bool has_executed;
    _Atomic bool has_nested;  /* Some process has made a user namespace. */
    pthread_mutex_t reaching; /* For the observer's may_reach. */
    struct unix_owners unix_owners;
    struct host_port_watch host_ports; /* It shares the owners' socket and lock. */
    struct blocking_calls blocking_calls;
    struct receivers *receivers;
};

/* A path that cannot be followed is left to the kernel, which will fail the call too. That does not
 * hold if only the supervisor lacked the means, and the call would then go unseen. */
static inline bool lacked_resources(void) {
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM;
}

void watch_file(struct supervisor *supervisor, struct notif_target *notif,
                const struct file_call *call);
void watch_socket(struct supervisor *supervisor, struct notif_target *notif);
void watch_execution(struct supervisor *supervisor, struct notif_target *notif);
