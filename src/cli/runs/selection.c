#include "cli/runs/selection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "cli/output.h"
#include "undo/patch.h"

/* The path need not exist any more, so ".." is taken by the letter. */
static const char *without_dots(struct arena *arena, const char *path) {
    const char *plain = "/";
    for (struct str rest = str_of(path); rest.len;) {
        struct str name = str_take(&rest, '/');
        if (str_eq(name, STR(".."))) plain = path_parent(arena, plain);
        else if (name.len)
            plain = arena_printf(arena, "%s/%.*s", plain[1] ? plain : "", STR_ARG(name));
    }
    return plain;
}

/* The log has real paths, and a person may come to a folder by a link. */
static bool add_path(struct selection *selection, struct cli_context *call, const char *typed) {
    struct arena *arena = &call->arena;
    char real[PATH_MAX];
    const char *path = path_absolute(arena, NULL, typed);
    if (!path)
        return error_set(&call->err, "cannot tell where %s is; give its absolute path", typed);
    path = without_dots(arena, path);
    ARENA_PUSH(arena, &selection->paths, path);
    if (path[1] && realpath(path_parent(arena, path), real))
        ARENA_PUSH(arena, &selection->paths,
                   arena_printf(arena, "%s/%s", real[1] ? real : "", path_last_name(path)));
    return true;
}

bool selection_open(struct selection *selection, struct cli_context *call, const char *id,
                    const struct strings *paths) {
    struct store *store = &selection->query.store;
    char folder[PATH_MAX];
    selection->query.call = call;
    if (!query_open(&selection->query, false)) return false;
    if (!id && !getcwd(folder, sizeof folder))
        return error_sys(&call->err, errno,
                         "cannot tell the current folder, so name a run with --run");
    if (!(id ? runs_find(store, id, &call->arena, &selection->run, &call->err)
             : runs_find_last(store, folder, &call->arena, &selection->run, &call->err)))
        return false;
    for (size_t i = 0; i < paths->count; i++)
        if (!add_path(selection, call, paths->items[i])) return false;
    for (size_t i = 0; i < selection->paths.count; i++)
        ARENA_PUSH(&call->arena, &selection->opened, selection->paths.items[i]);
    ARENA_PUSH(&call->arena, &selection->opened, selection->run.workspace);
    return true;
}

void selection_close(struct selection *selection) {
    tally_free(&selection->sums);
    query_close(&selection->query);
}

bool selection_check_paths(const struct selection *selection, const struct changes *changes) {
    const char *run = selection->run.id;
    if (!selection->paths.count) return true;
    for (size_t i = 0; i < changes->count; i++)
        if (change_is_listed(changes->items[i]) &&
            change_is_within(changes->items[i], &selection->paths))
            return true;
    log_line("run %s changed nothing there; see `postern diff --stat --run %s`", run, run);
    return false;
}

/* Unlisted changes count too, since an undo takes the files of a moved folder away with it. */
static bool is_known(const struct changes *changes, const char *path) {
    struct stat info;
    if (lstat(path, &info) == 0) return true;
    for (size_t i = 0; i < changes->count; i++)
        if (change_is_within(changes->items[i], &(struct strings){&path, 1})) return true;
    return false;
}

bool selection_check_names(const struct selection *selection, const struct changes *changes) {
    const char *run = selection->run.id;
    bool are_known = true;
    for (size_t i = 0; i < selection->paths.count; i++) {
        const char *path = selection->paths.items[i];
        if (is_known(changes, path)) continue;
        log_line("%s does not exist, and run %s changed nothing there; see `postern diff --stat "
                 "--run %s`",
                 path, run, run);
        are_known = false;
    }
    return are_known;
}

bool selection_sum_up(struct selection *selection, struct changes *changes,
                      const struct change *change) {
    return tally_add(&selection->sums, change_summed_folder(changes, change, &selection->opened),
                     &(struct record){0});
}

void selection_print_sums(struct selection *selection, const char *prefix) {
    for (size_t i = 0; i < selection->sums.count; i++) {
        const struct count *sum = selection->sums.items[i];
        output_line("%s%ju %s in %s/", prefix, (uintmax_t)sum->events,
                    sum->events == 1 ? "change" : "changes",
                    patch_name(selection->run.workspace, sum->name));
    }
}

void selection_print_change(const struct selection *selection, const struct change *change,
                            const char *prefix, const char *suffix) {
    const char *workspace = selection->run.workspace;
    mode_t mode = change->after.file.mode ? change->after.file.mode : change->before.file.mode;
    output_line("%s%-9s %s%s%s%s%s", prefix, change_kind_name(change->kind),
                change->partner ? patch_name(workspace, change->partner->path) : "",
                change->partner ? " -> " : "", patch_name(workspace, change->path),
                S_ISDIR(mode) ? "/" : "", suffix);
}
