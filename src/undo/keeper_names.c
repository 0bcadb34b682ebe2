/* The names that a run has touched, and the originals that it found under them. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "undo/keeper_parts.h"

#define NAMES_MAX 2000000
/* A program writes a file this soon after it has opened it. */
#define WRITE_DELAY_MAX_MS 250
/* The kernel dates files by a coarse clock. */
#define CLOCK_LAG_MAX_MS 50

struct original *keeper_find_original(const struct keeper *keeper, const struct file_place *place) {
    struct file_state state = file_state_of(place->info);
    struct original *original =
        S_ISREG(state.mode) ? table_get(&keeper->originals, file_state_inode_key(&state)) : NULL;
    /* Inode numbers are used again. An overlay's copy is born anew, but is the same file. */
    return original && (place->is_on_overlay || original->state.born_ns == state.born_ns) ? original
                                                                                          : NULL;
}

/* Returns the name that owns the content. */
static const struct known_name *add_original(struct keeper *keeper, const struct file_place *place,
                                             const struct known_name *name,
                                             struct file_state *state) {
    struct original *original = keeper_find_original(keeper, place);
    if (original && original->state.links > 1) {
        *state = original->state; /* It may have been changed under its other name. */
        return original->name;
    }
    original = REGION_NEW(&keeper->region, struct original);
    *original = (struct original){*state, name};
    if (!table_put(&keeper->originals, file_state_inode_key(&original->state), original))
        keeper_note_gap(keeper, "postern ran out of memory");
    return name;
}

static struct known_name *add_name(struct keeper *keeper, const struct file_place *place,
                                   struct str path) {
    struct file_state state = file_state_of(place->info);
    struct known_name fresh = {.index = (uint32_t)keeper->names.count,
                               .maker = place->info ? MAKER_OTHER : MAKER_RUN,
                               .last_call_ms = keeper->now_ms,
                               .existed = state.mode != 0};
    if (place->info) {
        fresh.modified = place->info->stx_mtime;
        fresh.last_inode = place->info->stx_ino;
    }
    struct known_name *name = NULL;
    if (keeper->names.count < NAMES_MAX && path.len < PATH_MAX) {
        *(name = REGION_NEW(&keeper->region, struct known_name)) = fresh;
        name->path = region_join(&keeper->region, path, STR(""));
    }
    if (!name || !table_put(&keeper->names, name->path, name)) {
        keeper_note_gap(keeper, path.len < PATH_MAX ? "it touched over two million names"
                                                    : "it touched a path of over 4,095 bytes");
        keeper->unlisted = fresh;
        return &keeper->unlisted;
    }
    *(keeper->last_name ? &keeper->last_name->next : &keeper->first_name) = name;
    keeper->last_name = name;

    char link[PATH_MAX];
    ssize_t len = place->name && S_ISLNK(state.mode)
                      ? readlinkat(place->folder, place->name, link, PATH_MAX)
                      : 0;
    const struct known_name *owner =
        S_ISREG(state.mode) ? add_original(keeper, place, name, &state) : name;
    keeper_log(keeper,
               (struct log_entry){
                   {LOG_NAME, .name = owner->index}, state, path, {link, (size_t)MAX(len, 0)}});
    return name;
}

/* A change in a folder changes the folder's time. */
static void add_folder(struct keeper *keeper, const struct file_place *place) {
    struct str path = str_of(place->folder_path);
    struct statx info;
    if (path.len > 1 && !table_get(&keeper->names, path) &&
        statx(place->folder, "", AT_EMPTY_PATH, FILE_STATE_MASK, &info) == 0)
        add_name(keeper, &(struct file_place){.info = &info}, path);
}

static bool is_between(struct statx_timestamp time, uint64_t after_ms, uint64_t until_ms) {
    uint64_t time_ms = (uint64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
    return time_ms > after_ms && time_ms <= until_ms;
}

bool keeper_predates_run(const struct keeper *keeper, const struct statx *info) {
    return is_between(info->stx_ctime, 0, keeper->started_ms - CLOCK_LAG_MAX_MS);
}

static struct known_name *touch_path(struct keeper *keeper, const struct file_place *place,
                                     struct str path) {
    struct known_name *name = table_get(&keeper->names, path);
    const struct statx *info = place->info;
    if (place->folder_path && !(name && name->is_folder_known)) add_folder(keeper, place);
    bool is_new = !name;
    if (is_new) name = add_name(keeper, place, path);
    name->is_folder_known = true;
    if (is_new) return name;
    /* Not the time of modification, which `mv` and `cp -p` bring along. A file that arrives with
     * its folder keeps even this time, and may then be older than the run. */
    bool is_old = info && keeper_predates_run(keeper, info);
    bool was_saved =
        info && S_ISREG(info->stx_mode) &&
        (is_old ? info->stx_ino != name->last_inode && !keeper_find_original(keeper, place)
                : is_between(info->stx_ctime, name->last_call_ms + WRITE_DELAY_MAX_MS,
                             keeper->now_ms));
    if (!info) name->maker = MAKER_RUN;
    else if (is_old) name->maker = MAKER_OTHER;
    else if (was_saved && name->maker == MAKER_RUN) name->maker = MAKER_UNSURE;
    name->is_saved = info && (name->is_saved || was_saved);
    name->last_call_ms = keeper->now_ms;
    name->last_inode = info ? info->stx_ino : 0;
    return name;
}

static struct str join(char path[KEEPER_PATH_MAX], const struct file_place *place) {
    char *end = place->folder_path[1] ? stpcpy(path, place->folder_path) : path;
    *end++ = '/';
    return (struct str){path, (size_t)(stpcpy(end, place->name) - path)};
}

struct known_name *keeper_touch(struct keeper *keeper, const struct file_place *place,
                                char path[KEEPER_PATH_MAX]) {
    return touch_path(keeper, place, join(path, place));
}

struct moved_name {
    const char *rest; /* Of its path, below the folder that moves. */
    enum maker maker;
    bool is_saved, is_folder;
};

struct moved_tree {
    struct keeper *keeper;
    struct arena arena;
    const struct file_place *top;
    char top_path[KEEPER_PATH_MAX];
    const char *folder_rest; /* Of the folder that is being read. */
    struct {
        struct moved_name *items;
        size_t count;
    } names;
};

static bool touch_in_tree(void *arg, int folder, const char *name) {
    struct moved_tree *tree = arg;
    struct statx info;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, FILE_STATE_MASK, &info) != 0)
        return errno == ENOENT;
    struct file_place place = {folder, NULL, name, &info, tree->top->is_on_overlay};
    const char *path =
        arena_printf(&tree->arena, "%s%s/%s", tree->top_path, tree->folder_rest, name);
    const struct known_name *known = touch_path(tree->keeper, &place, str_of(path));
    struct moved_name moved = {path + strlen(tree->top_path), known->maker, known->is_saved,
                               S_ISDIR(info.stx_mode)};
    ARENA_PUSH(&tree->arena, &tree->names, moved);
    return true;
}

static void touch_tree(struct moved_tree *tree) {
    AUTO(path_cursor_close) struct path_cursor cursor = PATH_CURSOR_NEW;
    struct keeper *keeper = tree->keeper;
    join(tree->top_path, tree->top);
    if (!tree->top->info || !S_ISDIR(tree->top->info->stx_mode)) return;
    for (size_t i = 0; i <= tree->names.count && keeper->names.count < NAMES_MAX; i++) {
        if (i && !tree->names.items[i - 1].is_folder) continue;
        tree->folder_rest = i ? tree->names.items[i - 1].rest : "";
        const char *path = arena_printf(&tree->arena, "%s%s", tree->top_path, tree->folder_rest);
        if (!folder_each_name(path_cursor_enter(&cursor, path), path_last_name(path), touch_in_tree,
                              tree) &&
            errno != ENOENT)
            keeper_note_gap(keeper,
                            arena_printf(&tree->arena, "it moved %s, which cannot be read", path));
    }
}

/* The other tree has been read, so a name that is still unknown there holds nothing. */
static void touch_new_names(struct moved_tree *from, const struct moved_tree *to) {
    struct keeper *keeper = from->keeper;
    for (size_t i = 0; i < from->names.count; i++) {
        const char *path =
            arena_printf(&from->arena, "%s%s", to->top_path, from->names.items[i].rest);
        struct known_name *name = touch_path(keeper, &(struct file_place){0}, str_of(path));
        name->maker = from->names.items[i].maker;
        name->is_saved = from->names.items[i].is_saved;
    }
}

void keeper_touch_moved_trees(struct keeper *keeper, const struct file_change *change) {
    struct moved_tree source = {keeper, .top = &change->source};
    struct moved_tree target = {keeper, .top = &change->target};
    touch_tree(&source);
    touch_tree(&target);
    touch_new_names(&source, &target);
    touch_new_names(&target, &source);
    arena_free(&source.arena);
    arena_free(&target.arena);
}
