#include "undo/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "undo/keeper_parts.h"

/* A file that may be the run's own goes to the trash only if it is of a size that people edit. */
#define UNSURE_SIZE_MAX MIB

static bool had_tag(void *arg, const char *path) {
    const struct keeper *keeper = arg;
    const struct known_name *name = table_get(&keeper->names, str_of(path));
    return name ? name->existed : access(path, F_OK) == 0;
}

struct keeper *keeper_start(const struct keeper_plan *plan) {
    struct keeper *keeper = must_have(malloc(sizeof *keeper));
    struct error ignored;
    *keeper = (struct keeper){.plan = *plan,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .started_ms = clock_wall_ms(),
                              .space = {plan->state_dir, plan->run, plan->limits.retention_ms,
                                        plan->limits.max_size, plan->undone_run},
                              .folder = -1,
                              .bin = {plan->state_dir, plan->run},
                              .caches = {had_tag, keeper},
                              .deletes = {plan->on_delete, plan->arg},
                              .stop_wakeup = -1};
    keeper_open_folder(keeper, &ignored); /* It is tried again at the first change. */
    return keeper;
}

static bool is_folder(const struct file_place *place) {
    return place->info && S_ISDIR(place->info->stx_mode);
}

static bool find_none(void *is_empty, UNUSED int folder, UNUSED const char *name) {
    return *(bool *)is_empty = false;
}

/* Then no call can remove it. */
static bool is_full_folder(const struct file_place *place) {
    bool is_empty = true;
    if (is_folder(place)) folder_each_name(place->folder, place->name, find_none, &is_empty);
    return !is_empty;
}

static bool belongs_in_trash(struct keeper *keeper, const struct file_place *place,
                             const char *path) {
    mode_t mode = place->info->stx_mode;
    return !keeper->plan.undone_run && (S_ISREG(mode) || S_ISLNK(mode) || S_ISDIR(mode)) &&
           !cache_folders_find(&keeper->caches, str_of(S_ISDIR(mode) ? path : place->folder_path));
}

/* What someone saved during the run is no part of an undo, but must not be lost. */
static void keep_saved_file(struct keeper *keeper, const struct file_place *place, const char *path,
                            enum occasion occasion) {
    struct error ignored;
    uint64_t size_max = keeper_predates_run(keeper, place->info) ? keeper->plan.limits.max_file_size
                                                                 : UNSURE_SIZE_MAX;
    if (place->info->stx_size <= size_max && belongs_in_trash(keeper, place, path))
        keeper_put_in_trash(keeper, place, path, occasion, EVICT_OTHER_RUNS, &ignored);
}

/* git writes NAME.lock and renames it to NAME. */
static bool is_git_update(const struct file_change *change) {
    struct str rest = str_of(change->source.name);
    return str_take_prefix(&rest, str_of(change->target.name)) && str_eq(rest, STR(".lock"));
}

static bool keep_removed(struct keeper *keeper, const struct file_change *change,
                         const struct known_name *name, const char *path, struct error *err) {
    struct file_place place = change->target;
    struct statx info = *place.info;
    if (name->existed && S_ISDIR(info.stx_mode)) info.stx_mtime = name->modified;
    place.info = &info;
    if (name->maker == MAKER_UNSURE && !is_git_update(change))
        keep_saved_file(keeper, &place, path, BEFORE_DELETE);
    if (name->maker == MAKER_OTHER && !is_git_update(change) &&
        belongs_in_trash(keeper, &place, path) &&
        !keeper_put_in_trash(keeper, &place, path, BEFORE_DELETE, EVICT_ANY, err))
        return false;
    keeper_keep_content(keeper, &place, BEFORE_DELETE);
    return true;
}

static bool note_delete(struct keeper *keeper, const struct file_change *change,
                        struct error *err) {
    char path[KEEPER_PATH_MAX];
    if (is_full_folder(&change->target)) return true;
    struct known_name *name = keeper_touch(keeper, &change->target, path);
    if (!keep_removed(keeper, change, name, path, err)) return false;
    if (name->maker == MAKER_OTHER && file_state_of(change->target.info).mode) {
        path_events_add(&keeper->deletes, path);
        keeper->last_delete_ms = keeper->now_ms;
    }
    /* If the run makes something here again, it will have seen the name empty first. */
    if (!is_folder(&change->target)) name->maker = MAKER_OTHER;
    return true;
}

static bool note_move(struct keeper *keeper, const struct file_change *change, struct error *err) {
    char path[KEEPER_PATH_MAX];
    bool exchanges = change->action == FILE_EXCHANGE;
    if (!exchanges && is_full_folder(&change->target)) return true;
    struct known_name *source = keeper_touch(keeper, &change->source, path);
    struct known_name *target = keeper_touch(keeper, &change->target, path);
    if (!exchanges && change->target.info && !is_folder(&change->target) &&
        !keep_removed(keeper, change, target, path, err))
        return false;
    if (is_folder(&change->source) || is_folder(&change->target))
        keeper_touch_moved_trees(keeper, change);
    if (change->target.is_on_overlay) {
        keeper_keep_content(keeper, &change->source, BEFORE_COPY_UP);
        keeper_keep_content(keeper, &change->target, BEFORE_COPY_UP);
    }
    bool is_saved = source->is_saved;
    if (exchanges) source->is_saved = target->is_saved;
    target->is_saved = is_saved;
    enum maker maker = source->maker;
    if (exchanges) source->maker = target->maker;
    else if (change->action == FILE_RENAME && !is_folder(&change->source))
        source->maker = MAKER_OTHER; /* As after a delete. */
    target->maker = change->action == FILE_LINK ? MAKER_RUN : maker;
    return true;
}

static void note_edit(struct keeper *keeper, const struct file_change *change) {
    const struct file_place *place = &change->target;
    char path[KEEPER_PATH_MAX];
    struct known_name *name = keeper_touch(keeper, place, path);
    if (change->action == FILE_WRITE) {
        struct original *original = keeper_find_original(keeper, place);
        if (original && original->state.links > 1 && !original->is_written) {
            keeper_log(keeper, (struct log_entry){{LOG_WRITTEN, .name = original->name->index}});
            original->is_written = true;
        }
        if (name->is_saved && !(original && original->content == CONTENT_IN_PLACE))
            keep_saved_file(keeper, place, path, BEFORE_WRITE);
        name->is_saved = false;
        keeper_keep_content(keeper, place, BEFORE_WRITE);
    } else if (place->is_on_overlay) {
        keeper_keep_content(keeper, place, BEFORE_COPY_UP);
    }
}

bool keeper_note(struct keeper *keeper, const struct file_change *change, struct error *err) {
    bool may_go_on = true;
    pthread_mutex_lock(&keeper->lock);
    keeper->now_ms = clock_wall_ms();
    if (change->action == FILE_DELETE) may_go_on = note_delete(keeper, change, err);
    else if (change->source.name) may_go_on = note_move(keeper, change, err);
    else note_edit(keeper, change);
    if (keeper->log.header) keeper->log.header->alive_ms = keeper->now_ms;
    pthread_mutex_unlock(&keeper->lock);
    return may_go_on;
}

bool keeper_note_path(struct keeper *keeper, enum file_action action, const char *path,
                      struct error *err) {
    AUTO(path_cursor_close) struct path_cursor cursor = PATH_CURSOR_NEW;
    struct statx info;
    struct file_change change = {
        action, {path_cursor_enter(&cursor, path), cursor.path, path_last_name(path), &info}};
    if (cursor.folder < 0) return error_sys(err, errno, "cannot reach %s", path);
    change.target.is_on_overlay = folder_is_on_overlay(cursor.folder);
    if (statx(cursor.folder, change.target.name, AT_SYMLINK_NOFOLLOW, FILE_STATE_MASK, &info) !=
        0) {
        if (errno != ENOENT) return error_sys(err, errno, "cannot reach %s", path);
        change.action = FILE_CREATE;
        change.target.info = NULL;
    }
    return keeper_note(keeper, &change, err);
}

void keeper_finish(struct keeper *keeper) {
    if (!keeper) return;
    keeper_close_log(keeper);
    path_events_flush(&keeper->deletes);
    keeper_report_losses(keeper);
    trash_bin_close(&keeper->bin);
    space_close(&keeper->space);
    cache_folders_free(&keeper->caches);
    table_free(&keeper->names);
    table_free(&keeper->originals);
    region_free(&keeper->region);
    free(keeper);
}
