/* What postern does about a run's files beyond mounting them: it holds the layer over the home
 * folder, keeps mirrored files in step, refuses what no mount can, and says at exit what was
 * planted and what is lost. */
#pragma once

#include <pthread.h>

#include "run/throwaway.h"
#include "sandbox/plan/persistence_check.h"
#include "sandbox/supervisor/supervisor.h"

struct run_monitor;

/* All of it is private. */
struct file_guards {
    const struct layout *layout;
    int home_layer;
    struct persistence_snapshot before;
    struct {
        struct added_watch {
            const struct layout *layout;
            struct persistence_snapshot before;
        } * items;
        size_t count;
    } added;
    struct throwaway_folders throwaway;
    struct file_mirror *mirror;
    pthread_mutex_t telling;
    struct strings told;             /* What git has changed. */
    _Atomic bool has_refused_hidden; /* A change to a hidden file that git tracks. */
    struct arena arena;
};
#define FILE_GUARDS_NONE \
    { .home_layer = -1, .telling = PTHREAD_MUTEX_INITIALIZER }

/* Call it between layout_make and sandbox_start. */
void file_guards_open(struct file_guards *guards, struct layout *layout);
/* Call it between sandbox_prepare and sandbox_go. */
MUST_USE bool file_guards_begin(struct file_guards *guards, const struct sandbox *sandbox,
                                struct run_monitor *monitor, struct error *err);
/* Call it before a folder is added to the live run. Borrows its layout until file_guards_end. */
void file_guards_add(struct file_guards *guards, const struct layout *added);
/* Call it once the tree is gone, also if file_guards_begin failed. */
void file_guards_end(struct file_guards *guards, const struct sandbox *sandbox,
                     struct run_monitor *monitor);
/* Call it last, whatever failed. */
void file_guards_close(struct file_guards *guards);

/* Records that a change to the path was refused. */
void file_guards_record_refusal(struct run_monitor *monitor, const char *path);
/* For the observer's guard_change. The context is the monitor. */
int file_guards_check(void *context, const struct guarded_change *change);
