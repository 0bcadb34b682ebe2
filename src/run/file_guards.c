#include "run/file_guards.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/pattern.h"
#include "run/file_mirror.h"
#include "run/monitor.h"
#include "sandbox/plan/home_layer.h"
#include "sandbox/plan/known_paths.h"
#include "sandbox/plan/layout_guards.h"
#include "sandbox/plan/repository.h"
#include "sandbox/plan/tracked.h"
#include "secret/mask.h"
#include "undo/keeper.h"

#define TOLD_MAX 8 /* The rest wait for the report at exit. */
/* What a shell takes as it is. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+"

void file_guards_open(struct file_guards *guards, struct layout *layout) {
    guards->layout = layout;
    guards->home_layer = home_layer_open(layout);
}

static bool keep_for_undo(void *context, const char *path) {
    const struct run_monitor *monitor = context;
    struct error ignored;
    return !monitor->keeper || keeper_note_path(monitor->keeper, FILE_WRITE, path, &ignored);
}

bool file_guards_begin(struct file_guards *guards, const struct sandbox *sandbox,
                       struct run_monitor *monitor, struct error *err) {
    const struct layout *layout = guards->layout;
    monitor->guards = guards;
    guards->before = persistence_check_snapshot(layout);
    int home = throwaway_open(&guards->throwaway, layout, sandbox);
    return file_mirror_start(&guards->mirror, &layout->plan, home, keep_for_undo, monitor, err);
}

static void tell(const struct run_monitor *monitor, const char *path, const char *change) {
    AUTO(buf_free) struct buf line = buf_with_limit(16 * KIB);
    char masked[16 * KIB];
    buf_printf(&line, "%s %s; check it, since it can run outside the sandbox", path, change);
    /* The run may have chosen the name, and a person will paste this. */
    if (monitor->keeper && !monitor->layout->rules->ephemeral &&
        layout_is_left_to_git(monitor->layout, path))
        buf_printf(&line, "; to take it back: postern undo --run %s %s", monitor->run.id,
                   path[strspn(path, PLAIN_CHARACTERS)] ? "PATH" : path);
    struct str text =
        mask_text(&monitor->run.config->secrets, buf_view(&line), masked, sizeof masked);
    log_line("%.*s", STR_ARG(text));
}

static void report_change(void *context, const char *path, const char *change) {
    run_monitor_record(context, "files",
                       (struct verdict){DECISION_DIAGNOSTIC, REASON_PROTECTED_PATH},
                       (struct record){.path = str_of(path), .detail = str_of(change)});
    tell(context, path, change);
}

void file_guards_add(struct file_guards *guards, const struct layout *added) {
    ARENA_PUSH(added->arena, &guards->added,
               (struct added_watch){added, persistence_check_snapshot(added)});
}

/* A checkout goes on although it cannot replace a hidden file, and the user's next `commit -a`
 * would put the old version back. */
static void report_hidden_tracked(struct file_guards *guards) {
    const struct layout *layout = guards->layout;
    if (!layout->hidden_tracked.count) return;
    AUTO(tracked_close)
    struct tracked tracked = {&guards->arena,
                              repository_project(&guards->arena, layout->workspace)};
    for (size_t i = 0, told = 0; i < layout->hidden_tracked.count && told < TOLD_MAX; i++) {
        const char *path = layout->hidden_tracked.items[i];
        struct strings ids = tracked_find(&tracked, path, 1).ids;
        struct stat info;
        if (!ids.count || strcmp(ids.items[0], layout->hidden_ids.items[i]) == 0 ||
            lstat(path, &info) != 0 || time_is_later(info.st_ctim, guards->before.taken))
            continue;
        log_line("%s is hidden, so git could not bring it up to date; before you commit, compare "
                 "the versions with `git diff`",
                 path);
        told++;
    }
    if (guards->has_refused_hidden)
        log_line("to make git leave a hidden file alone, so that stash, merge and rebase work: git "
                 "update-index --skip-worktree FILE");
}

void file_guards_end(struct file_guards *guards, const struct sandbox *sandbox,
                     struct run_monitor *monitor) {
    if (!monitor->guards) return;
    file_mirror_stop(guards->mirror);
    persistence_check_report(&guards->before, guards->layout, report_change, monitor);
    for (size_t i = 0; i < guards->added.count; i++)
        persistence_check_report(&guards->added.items[i].before, guards->added.items[i].layout,
                                 report_change, monitor);
    report_hidden_tracked(guards);
    throwaway_report(&guards->throwaway, guards->layout, sandbox);
}

void file_guards_close(struct file_guards *guards) {
    home_layer_close(guards->layout, &guards->home_layer);
    arena_free(&guards->arena);
    file_mirror_free(guards->mirror);
}

void file_guards_record_refusal(struct run_monitor *monitor, const char *path) {
    const struct layout *layout = monitor->layout;
    if (known_paths_is_incidental(path)) return;
    if (strings_have(&layout->hidden_tracked, str_of(path)))
        monitor->guards->has_refused_hidden = true;
    run_monitor_record(
        monitor, "files", verdict_block(REASON_PROTECTED_PATH, layout_rule_for(layout, path)),
        (struct record){.path = str_of(path), .object = str_of(layout_protected_by(layout, path))});
}

/* A program that the run made or renamed does not count. */
static bool is_git(const struct file_guards *guards, pid_t caller) {
    char link[32], program[PATH_MAX] = "";
    struct stat info;
    snprintf(link, sizeof link, "/proc/%d/exe", caller);
    return readlink(link, program, sizeof program - 1) > 0 &&
           pattern_in(str_after_last(str_of(program), '/'), "git git-*") &&
           stat(link, &info) == 0 && time_is_later(guards->before.taken, info.st_ctim);
}

static void tell_once(struct run_monitor *monitor, const char *path) {
    struct file_guards *guards = monitor->guards;
    pthread_mutex_lock(&guards->telling);
    bool is_new = guards->told.count < TOLD_MAX && !strings_have(&guards->told, str_of(path));
    if (is_new) ARENA_PUSH(&guards->arena, &guards->told, arena_copy(&guards->arena, str_of(path)));
    pthread_mutex_unlock(&guards->telling);
    if (is_new) tell(monitor, path, "is protected, and git is changing it");
}

int file_guards_check(void *context, const struct guarded_change *change) {
    struct run_monitor *monitor = context;
    const char *path = change->path;
    bool moves_above = (change->action == FILE_RENAME || change->action == FILE_EXCHANGE) &&
                       strings_have(&monitor->layout->above_left_to_git, str_of(path));
    if (moves_above || layout_is_left_to_git(monitor->layout, path)) {
        if (is_git(monitor->guards, change->caller)) {
            tell_once(monitor, path);
            return 0;
        }
        /* As with a mount: a program copies what it cannot link, and does without a new mode. */
        if (change->action == FILE_LINK) return EXDEV;
        if (change->action == FILE_SET_MODE) return EROFS;
    } else if (change->action != FILE_CREATE || !home_layer_refuses(monitor->layout, path) ||
               (change->is_exclusive &&
                monitor->guards->mirror)) { /* It may replace a mirrored one. */
        return 0;
    }
    file_guards_record_refusal(monitor, path);
    return EROFS;
}
