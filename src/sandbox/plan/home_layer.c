#include "sandbox/plan/home_layer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "os/tree.h"
#include "sandbox/plan/path_walk.h"

#define LAYERS_MAX 64 /* For runs that are live in one workspace. */
#define LINKED_FOLDERS_MAX 32
/* Settings lie near the top, as ~/.config/tool/settings does. Caches are deep and large. */
#define REFRESH_DEPTH 3
#define REFRESH_ENTRIES_MAX 2048

/* Whether a step of that kind, or a later one, covers the path. */
static bool is_covered(const struct layout *layout, const char *path, enum mount_kind from) {
    for (size_t i = 0; i < layout->plan.steps.count; i++) {
        const struct mount_step *step = &layout->plan.steps.items[i];
        if (step->kind >= from && step->kind != MOUNT_FREEZE && path_is_within(path, step->path))
            return true;
    }
    return false;
}

static bool needs_overlay(const struct layout *layout, const char *folder) {
    return folder[1] && layout_access(layout, folder) == ACCESS_READ &&
           !is_covered(layout, folder, MOUNT_PROTECT) && access(folder, W_OK) == 0;
}

static bool is_in_tool_folder(const char *path, const char *home) {
    return path_is_within(path, home) && strcmp(path, home) != 0 &&
           is_tool_name(str_until(str_of(path + strlen(home) + 1), "/"));
}

/* People move a large cache to another disk, and leave a link. */
static void add_linked_folders(struct layout *layout, const char *home) {
    AUTO(dir_close) DIR *dir = tree_open(AT_FDCWD, home);
    size_t count = 0;
    for (const struct dirent *entry; count < LINKED_FOLDERS_MAX && (entry = tree_next(dir));) {
        if (entry->d_type != DT_LNK || !is_tool_name(str_of(entry->d_name))) continue;
        struct path_walk walk =
            path_walk_follow(layout->arena, path_absolute(layout->arena, home, entry->d_name));
        if (!walk.end || !S_ISDIR(walk.type) || path_is_within(home, walk.end) ||
            is_in_tool_folder(walk.end, home) || !needs_overlay(layout, walk.end))
            continue;
        layout_add(layout, MOUNT_OVERLAY, walk.end, NULL);
        count++;
    }
}

/* Such a step would cover the layer with the host's read-only folder. A socket needs it, though:
 * none can be reached through an overlay. */
static void drop_needless_shows(struct layout *layout, const char *home) {
    struct mount_step *steps = layout->plan.steps.items;
    for (size_t i = layout->plan.steps.count; i-- > 0;)
        if (steps[i].kind == MOUNT_SHOW && is_in_tool_folder(steps[i].path, home) &&
            !is_covered(layout, steps[i].path, MOUNT_MASK) &&
            !S_ISSOCK(path_walk_follow(layout->arena, steps[i].path).type))
            steps[i] = steps[--layout->plan.steps.count];
}

static bool can_mirror(const char *path) {
    struct statx info;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &info) == 0 &&
           S_ISREG(info.stx_mode) && info.stx_nlink == 1 && info.stx_uid == geteuid() &&
           info.stx_size <= MIRRORED_SIZE_MAX / 2 && !(info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/* Programs save such a file by renaming another over it, which no mount allows. */
static void mirror_files(struct layout *layout, const char *home) {
    for (size_t i = 0; i < layout->plan.steps.count; i++) {
        struct mount_step *step = &layout->plan.steps.items[i];
        if (step->kind == MOUNT_WRITE && is_in_tool_folder(step->path, home) &&
            strcmp(path_parent(layout->arena, step->path), home) == 0 &&
            !is_covered(layout, step->path, MOUNT_PROTECT) && can_mirror(step->path))
            step->kind = MOUNT_MIRROR;
    }
}

void home_layer_plan(struct layout *layout) {
    const char *home = layout->plan.home;
    if (!home || layout->plan.root == ROOT_HOST) return;
    if (layout->plan.root == ROOT_HOST_READ_ONLY && needs_overlay(layout, home)) {
        layout->has_home_layer = true;
        layout_add(layout, MOUNT_OVERLAY, home, NULL);
        add_linked_folders(layout, home);
        drop_needless_shows(layout, home);
    }
    if (layout->has_home_layer || layout_access(layout, home) == ACCESS_NONE)
        mirror_files(layout, home);
}

/* The layer's copy of a file must not hide what the user has saved since, and a delete in the
 * layer, which is a device file or an opaque folder there, must not hide it for good. */
/* NOLINTNEXTLINE(misc-no-recursion): depth bounds it. */
static void drop_stale(DIR *layer, int real, unsigned depth, size_t *budget) {
    for (const struct dirent *entry; layer && *budget && (entry = tree_next(layer)); --*budget) {
        struct stat ours, theirs;
        if (fstatat(real, entry->d_name, &theirs, AT_SYMLINK_NOFOLLOW) != 0 ||
            fstatat(dirfd(layer), entry->d_name, &ours, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (!S_ISDIR(ours.st_mode) || !S_ISDIR(theirs.st_mode)) {
            if (S_ISCHR(ours.st_mode) || !time_is_later(ours.st_ctim, theirs.st_ctim))
                tree_remove(dirfd(layer), entry->d_name);
        } else if (depth > 1) {
            AUTO(dir_close) DIR *inner = tree_open(dirfd(layer), entry->d_name);
            AUTO(fd_close) int below = openat(real, entry->d_name, O_PATH | O_CLOEXEC);
            if (inner) fremovexattr(dirfd(inner), "user.overlay.opaque");
            size_t share = *budget / 2; /* One large cache leaves some for the others. */
            *budget -= share;
            drop_stale(inner, below, depth - 1, &share);
            *budget += share;
        }
    }
}

/* Leaves only the tools' folders. */
static void tidy(const struct layout *layout, int layer) {
    tree_remove(layer, OVERLAY_WORK);
    AUTO(dir_close)
    DIR *top = tree_open(layer, folder_for_path(layout->arena, OVERLAY_UPPER, layout->plan.home));
    for (const struct dirent *entry; (entry = tree_next(top));)
        if (entry->d_type != DT_DIR || !is_tool_name(str_of(entry->d_name)))
            tree_remove(dirfd(top), entry->d_name);
}

static void refresh(const struct layout *layout, int layer, const char *folder) {
    AUTO(dir_close)
    DIR *top = tree_open(layer, folder_for_path(layout->arena, OVERLAY_UPPER, folder));
    AUTO(fd_close) int real = top ? open(folder, O_PATH | O_CLOEXEC) : -1;
    drop_stale(top, real, REFRESH_DEPTH, &(size_t){REFRESH_ENTRIES_MAX});
}

/* Two overlays cannot share their upper folder, so each live run takes the first free one. */
int home_layer_open(struct layout *layout) {
    struct error ignored;
    for (int i = 1; layout->has_home_layer && layout->cache && i <= LAYERS_MAX; i++) {
        const char *path = arena_printf(layout->arena, "%s.home/%d", layout->cache, i);
        if (!dir_create(path, 0700, &ignored)) break;
        AUTO(fd_close) int layer = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (flock(layer, LOCK_EX | LOCK_NB) != 0) continue;
        tidy(layout, layer); /* The last run may have been killed. */
        for (size_t j = 0; j < layout->plan.steps.count; j++)
            if (layout->plan.steps.items[j].kind == MOUNT_OVERLAY)
                refresh(layout, layer, layout->plan.steps.items[j].path);
        layout->plan.overlays = path;
        return fd_take(&layer);
    }
    return -1;
}

void home_layer_close(const struct layout *layout, int *layer) {
    if (*layer >= 0) tidy(layout, *layer);
    fd_close(layer);
}

bool home_layer_refuses(const struct layout *layout, const char *path) {
    if (!layout->has_home_layer) return false;
    struct str name = str_of(path);
    return str_take_prefix(&name, str_of(layout->plan.home)) && str_take_prefix(&name, STR("/")) &&
           !str_has(name, '/') && !is_tool_name(name);
}
