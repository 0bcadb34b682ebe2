/* A run's processes, as postern sees them from outside: an init in new namespaces, and below it the
 * command. */
#pragma once

#include "sandbox/linux/network.h"
#include "sandbox/linux/syscall_filter.h"
#include "sandbox/plan/plan.h"

struct publication {
    int listener; /* On the host. */
    uint16_t port;
};

struct publications {
    struct publication *items;
    size_t count;
};

struct sandbox_spec {
    struct mount_plan *mounts;
    struct network_plan network;
    struct syscall_filter_plan filter;
    bool shares_ipc;
    struct publications published;
    char **argv;
    const char *folder; /* In which the command starts. */
    int streams[3];     /* Above 2: what replaces that standard stream. */
};

struct sandbox {
    pid_t init, command; /* The command leads a process group. */
    int channel;
    /* What sandbox_prepare gets. The sockets become the caller's. */
    struct network_sockets sockets;
    int own_folder, requests, listener, diagnostics;
    const char *no_capture; /* Why connections cannot be captured, or NULL. */
    bool has_ended;
};
#define SANDBOX_NONE \
    { .channel = -1, .own_folder = -1, .requests = -1, .listener = -1, .diagnostics = -1 }

/* Whether this process is in a run. */
bool sandbox_is_inside(void);
/* Fails where no sandbox may be started. */
MUST_USE bool sandbox_check(struct error *err);
/* Starts the init, which sets the sandbox up meanwhile. It is a copy of this process, so call this
 * before any thread starts, any secret is read or the store is open. */
MUST_USE bool sandbox_start(struct sandbox *sandbox, const struct sandbox_spec *spec,
                            struct error *err);
/* Waits until the command's process is confined. It has run nothing yet. */
MUST_USE bool sandbox_prepare(struct sandbox *sandbox, struct arena *arena, struct error *err);
/* Writes a file in a sandbox's OWN_FOLDER. */
MUST_USE bool sandbox_give(int own_folder, const char *name, struct str content, struct error *err);
/* Lets the command run, with these "NAME=value" strings as its environment. */
MUST_USE bool sandbox_go(const struct sandbox *sandbox, const struct strings *environment,
                         struct error *err);
/* Kills whatever is left, and waits until it is gone. Safe twice. */
void sandbox_end(struct sandbox *sandbox);
/* Also closes its descriptors. Call it last: the kernel takes a while to free the namespaces. */
void sandbox_close(struct sandbox *sandbox);
