/* A thread of the run that waits in a system call for the supervisor's answer. Other threads may
 * change its memory and descriptors meanwhile, so what must be enforced is done on copies. */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "base/macros.h"

/* What all of a run's processes have in common, until one makes a user namespace. */
struct run_view {
    int root;
    ino_t user_namespace;
};

/* What one supervisor thread keeps of its callers. A zeroed one is empty. */
struct notif_cache {
    struct notif_cache_slot {
        uint32_t thread;
        int pidfd;
        unsigned counts_to_skip; /* Its process had more threads when they were last counted. */
    } slots[16];
    /* A call's arguments tend to lie close together, so a read copies their surroundings too. */
    struct memory_window {
        uint64_t call, address; /* It holds for that one call. */
        size_t len;
        char bytes[KIB];
    } windows[2];
    unsigned last_window;
};

struct notif_target {
    int listener;
    struct seccomp_notif call;
    /* False: no process of the run has made a user namespace, so the caller has the run's root and
     * all of its namespaces. */
    bool may_be_nested;

    /* The rest is private. */
    const struct run_view *view;
    struct notif_cache *cache;
    int folder, root; /* In /proc, and the caller's own. Each is -1 until it is needed. */
    struct seccomp_notif_resp answer;
    bool has_answer; /* That is yet to be sent. */
};

static inline struct notif_target notif_target_of(int listener, const struct run_view *view,
                                                  struct notif_cache *cache) {
    return (struct notif_target){.listener = listener,
                                 .may_be_nested = true,
                                 .view = view,
                                 .cache = cache,
                                 .folder = -1,
                                 .root = -1};
}

static inline uint64_t notif_target_argument(const struct notif_target *notif, unsigned number) {
    return notif->call.data.args[number];
}

/* A piece of its memory. */
static inline struct iovec notif_target_span(uint64_t address, size_t len) {
    return (struct iovec){(void *)(uintptr_t)address, len}; /* NOLINT(performance-no-int-to-ptr) */
}

/* Each of these fails with the errno that the call itself would give. */
MUST_USE bool notif_target_read(const struct notif_target *notif, uint64_t address, void *to,
                                size_t len);
/* Reads len bytes from pieces of its memory, which hold at least that many. */
MUST_USE bool notif_target_gather(const struct notif_target *notif, const struct iovec *pieces,
                                  size_t count, void *to, size_t len);
MUST_USE bool notif_target_read_text(const struct notif_target *notif, uint64_t address, char *to,
                                     size_t size);
bool notif_target_write(const struct notif_target *notif, uint64_t address, const void *from,
                        size_t len);
/* A copy of one of its descriptors. */
int notif_target_take(struct notif_target *notif, int fd);
/* An O_PATH descriptor for what the path means to it, starting at its descriptor or AT_FDCWD. The
 * flags are O_DIRECTORY and O_NOFOLLOW. An empty path gives a copy of that descriptor. */
int notif_target_open(struct notif_target *notif, int at, const char *path, int flags);
/* Its folder in /proc. */
int notif_target_folder(struct notif_target *notif);
/* Its process, or 0. */
pid_t notif_target_process(struct notif_target *notif);
/* True is certain. False may last for a few calls after the other threads have ended. */
bool notif_target_is_only_thread(struct notif_target *notif);
/* Tells one of its namespaces, such as "ns/mnt", from others. 0 if it cannot be read. */
ino_t notif_target_namespace(struct notif_target *notif, const char *name);
/* Whether it is in a user namespace that the run made. */
bool notif_target_is_nested(struct notif_target *notif);
/* Whether it still waits. If so, its pid was its own for all that was read before. */
bool notif_target_waits(const struct notif_target *notif);
/* Whether a signal would have interrupted its call by now, had it made the call itself. */
bool notif_target_is_signalled(const struct notif_target *notif);

/* One of these chooses the answer. */
void notif_target_continue(struct notif_target *notif);
/* A negative result fails with errno, so this takes what a system call returned. */
void notif_target_return(struct notif_target *notif, long result);
void notif_target_fail(struct notif_target *notif, int number);
/* Only after notif_target_is_signalled. The kernel runs the handler, and then restarts the call or
 * fails it with EINTR, as SA_RESTART says. */
void notif_target_interrupt(struct notif_target *notif);
/* Its process exits with that status. If a debugger traces it, the call fails with EPERM. */
void notif_target_exit(struct notif_target *notif, unsigned status);
/* Ends its wait. The caller then tends to take this thread's processor, so do all else first. */
void notif_target_send_answer(struct notif_target *notif);

void notif_target_close(struct notif_target *notif);
void notif_cache_close(struct notif_cache *cache);
