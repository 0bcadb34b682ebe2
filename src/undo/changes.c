#include "undo/changes.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "undo/space.h"
#include "undo/staged.h"

/* The run may have lived until its next heartbeat was due, and that may have been late. */
#define DEATH_MARGIN_MS (CHANGE_LOG_HEARTBEAT_MS * 3 / 2)

struct change_list {
    struct change **items;
    size_t count;
};

struct change *changes_find(const struct changes *changes, struct str path) {
    return table_get(&changes->by_path, path);
}

static void index_change(struct table *table, struct str key, struct change *change) {
    table_must_put(table, key, change);
}

static struct change *add_change(struct changes *changes, struct change_list *list,
                                 const char *path) {
    struct change *change = arena_alloc(&changes->arena, 1, sizeof *change);
    *change = (struct change){path, .before.link = "",
                              .content = arena_alloc(&changes->arena, 1, sizeof *change->content)};
    ARENA_PUSH(&changes->arena, list, change);
    index_change(&changes->by_path, str_of(path), change);
    return change;
}

static void take_entry(struct changes *changes, struct change_list *list,
                       const struct log_entry *entry) {
    if (entry->head.kind == LOG_NAME) {
        struct change *change = add_change(changes, list, entry->path.ptr);
        change->before = (struct name_state){entry->state, entry->text.ptr};
        change->content = list->items[entry->head.name]->content;
        change->content->name_count++;
        return;
    }
    assert(entry->head.name < list->count);
    struct change *change = list->items[entry->head.name];
    if (entry->head.kind == LOG_WRITTEN) change->content->is_written = true;
    if (entry->head.kind == LOG_KEPT) change->content->kept = *entry;
    if (entry->head.kind == LOG_LOST) {
        change->content->kept = (struct log_entry){0};
        change->content->why_lost = entry->text.ptr;
    }
    if (entry->head.kind != LOG_AFTER) return;
    bool is_index = S_ISREG(entry->state.mode) && entry->text.len;
    change->after = (struct name_state){entry->state, is_index ? "" : entry->text.ptr};
    change->staged_after = is_index ? entry->text.ptr : NULL;
    change->has_after = entry->state.mode != FILE_UNKNOWN;
}

static bool read_log(struct changes *changes, struct change_list *list, struct error *err) {
    const char *path =
        arena_printf(&changes->arena, "%s/" UNDO_FOLDER "/%s", changes->state_dir, changes->run);
    AUTO(fd_close) int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT)
        return error_set(err,
                         "nothing is kept of what run %s changed: it has left the trash, or ran "
                         "with filesystem.trash, filesystem.watch or supervise set to false",
                         changes->run);
    if (folder < 0) return error_sys(err, errno, "cannot read %s", path);
    changes->is_live = undo_folder_is_live(folder);
    AUTO(fd_close) int fd = openat(folder, CHANGE_LOG_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) return true;
    changes->log = buf_with_limit(CHANGE_LOG_MAX + 1);
    if (fd < 0 || !fd_read_all(fd, &changes->log))
        return error_sys(err, errno, "cannot read %s/" CHANGE_LOG_FILE, path);
    struct str bytes = buf_view(&changes->log);
    if (changes->is_live && (!bytes.len || !bytes.ptr[0])) return true; /* It is being made. */
    if (!change_log_take_header(&bytes, &changes->header, err))
        return error_wrap(err, "cannot read %s/" CHANGE_LOG_FILE, path);
    changes->has_gaps = changes->header.has_gaps;
    for (struct log_entry entry; bytes.len; take_entry(changes, list, &entry))
        if (!change_log_take_entry(&bytes, list->count, &entry)) return changes->has_gaps = true;
    return true;
}

static int compare_paths(const void *one, const void *other) {
    return strcmp((*(struct change *const *)one)->path, (*(struct change *const *)other)->path);
}

static bool looks_the_same(const struct name_state *a, const struct name_state *b) {
    return a->file.mode == b->file.mode && strcmp(a->link, b->link) == 0 &&
           (!S_ISREG(a->file.mode) || file_state_has_same_size_and_time(&a->file, &b->file));
}

static void compare_with_end(const struct changes *changes, struct change *change) {
    const struct file_state *now = &change->now.file, *after = &change->after.file;
    if (change->has_after) {
        change->is_outdated = !looks_the_same(&change->after, &change->now);
        change->is_touched_later = S_ISREG(now->mode) && now->links == 1 && after->links == 1 &&
                                   now->changed_ns != after->changed_ns;
        return;
    }
    change->after = change->now;
    if (changes->is_live || !now->mode || S_ISDIR(now->mode)) return;
    uint64_t end_ms = changes->header.alive_ms + DEATH_MARGIN_MS;
    change->is_touched_later = now->changed_ns / 1000000 > end_ms;
    change->is_outdated = change->is_touched_later &&
                          now->modified_s * 1000 + now->modified_ns / 1000000 > (int64_t)end_ms;
}

static void read_present(struct changes *changes) {
    AUTO(path_cursor_close) struct path_cursor cursor = PATH_CURSOR_NEW;
    char link[PATH_MAX];
    for (size_t i = changes->count; i-- > 0;) {
        struct change *change = changes->items[i];
        change->now.file = path_cursor_read(&cursor, change->path, link);
        change->now.link = link[0] ? arena_copy(&changes->arena, str_of(link)) : "";
        if (change->staged_after &&
            strcmp(staged_digest(&cursor, change->path, link), change->staged_after) == 0)
            change->after = change->now;
        compare_with_end(changes, change);
        struct str key = file_state_inode_key(&change->now.file);
        change->same_inode_now = table_get(&changes->by_inode_now, key);
        if (change->now.file.inode) index_change(&changes->by_inode_now, key, change);
        if (change->after.file.inode)
            index_change(&changes->by_inode_after, file_state_inode_key(&change->after.file),
                         change);
    }
}

/* Someone may have put a file in a folder that the run made, before the run first touched that
 * file. The folder then stays. */
static void link_folders(struct changes *changes) {
    for (size_t i = changes->count; i-- > 0;) {
        struct change *change = changes->items[i];
        struct change *folder = change->folder = changes_find(
            changes,
            (struct str){change->path, (size_t)(path_last_name(change->path) - change->path - 1)});
        if (!folder || !change->before.file.mode || S_ISDIR(folder->before.file.mode)) continue;
        if (folder->before.file.mode) change->before = (struct name_state){.link = ""};
        else if (S_ISDIR(folder->after.file.mode)) folder->before = folder->after;
        else
            folder->before.file = (struct file_state){.mode = S_IFDIR | 0700,
                                                      .modified_ns = UTIME_OMIT,
                                                      .owner = geteuid(),
                                                      .group = getegid()};
    }
}

static enum change_kind classify(const struct changes *changes, const struct change *change) {
    const struct file_state *before = &change->before.file, *after = &change->after.file;
    if (!before->mode)
        return after->mode && after->mode != FILE_UNKNOWN ? CHANGE_CREATED : CHANGE_NONE;
    if (!after->mode) return CHANGE_DELETED;
    if (before->mode != after->mode || strcmp(change->before.link, change->after.link) != 0)
        return CHANGE_MODIFIED;
    if (!S_ISREG(before->mode)) return CHANGE_NONE;
    if (!change->has_after || !change->is_outdated)
        return change_has_old_content(changes, change, change) ? CHANGE_NONE : CHANGE_MODIFIED;
    return file_state_is_same_file(before, after) &&
                   (!change_was_at_risk(change) || file_state_has_same_size_and_time(before, after))
               ? CHANGE_NONE
               : CHANGE_MODIFIED;
}

static void pair_renames(struct changes *changes) {
    for (size_t i = 0; i < changes->count; i++) {
        struct change *from = changes->items[i];
        struct change *to =
            from->kind == CHANGE_DELETED
                ? table_get(&changes->by_inode_after, file_state_inode_key(&from->before.file))
                : NULL;
        if (!to || to->kind != CHANGE_CREATED ||
            !file_state_is_same_file(&from->before.file, &to->after.file))
            continue;
        from->kind = CHANGE_RENAMED_AWAY;
        to->kind = CHANGE_RENAMED;
        from->partner = to;
        to->partner = from;
    }
}

static bool had_tag(void *arg, const char *path) {
    const struct changes *changes = arg;
    const struct change *change = changes_find(changes, str_of(path));
    AUTO(path_cursor_close) struct path_cursor cursor = PATH_CURSOR_NEW;
    char link[PATH_MAX];
    if (change) return S_ISREG(change->before.file.mode);
    struct file_state tag = path_cursor_read(&cursor, path, link);
    return S_ISREG(tag.mode) && tag.changed_ns / 1000000 <= changes->header.started_ms;
}

bool changes_load(struct changes *changes, const char *state_dir, const char *run,
                  const struct strings *more, struct error *err) {
    struct change_list list = {0};
    *changes = (struct changes){state_dir, run, .caches = {had_tag, changes}};
    if (!read_log(changes, &list, err)) return false;
    for (size_t i = 0; more && i < more->count; i++)
        if (!changes_find(changes, str_of(more->items[i])))
            add_change(changes, &list, arena_copy(&changes->arena, str_of(more->items[i])));
    changes->items = list.items;
    changes->count = list.count;
    if (list.items) qsort(list.items, list.count, sizeof(struct change *), compare_paths);
    read_present(changes);
    link_folders(changes);
    for (size_t i = 0; i < list.count; i++) {
        struct change *change = list.items[i];
        change->kind = classify(changes, change);
        if (change->kind != CHANGE_NONE && change->folder) change->folder->has_changes_below = true;
    }
    pair_renames(changes);
    return true;
}

void changes_free(struct changes *changes) {
    cache_folders_free(&changes->caches);
    table_free(&changes->by_path);
    table_free(&changes->by_inode_now);
    table_free(&changes->by_inode_after);
    buf_free(&changes->log);
    arena_free(&changes->arena);
    *changes = (struct changes){0};
}
