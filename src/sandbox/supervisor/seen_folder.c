#include "sandbox/supervisor/seen_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "os/kernel.h"
#include "sandbox/supervisor/host_path.h"
#include "sandbox/supervisor/watch.h"

#define FOLDER_MASK (STATX_TYPE | STATX_MODE | STATX_UID | STATX_INO | STATX_MNT_ID)
/* Nothing tells of a rename from outside the run. */
#define TRUSTED_MS 100
/* A rename is made some time after it is allowed. */
#define RENAME_DELAY_MS 100

/* Each folder takes two descriptors, and most of those are the broker's. */
void seen_folders_init(struct seen_folders *folders) {
    *folders = (struct seen_folders){.lock = PTHREAD_MUTEX_INITIALIZER};
    folders->slot_count = MIN((size_t)getdtablesize() / 32 + 1, COUNT(folders->slots));
}

void seen_folder_release(struct seen_folder **folder) {
    if (*folder && !--(*folder)->users) {
        fd_close(&(*folder)->view);
        fd_close(&(*folder)->host);
        free(*folder);
    }
    *folder = NULL;
}

void seen_folders_forget(struct seen_folders *folders) {
    pthread_mutex_lock(&folders->lock);
    folders->distrusted_until_ms = clock_steady_ms() + RENAME_DELAY_MS;
    for (size_t i = 0; i < COUNT(folders->slots); i++) seen_folder_release(&folders->slots[i]);
    pthread_mutex_unlock(&folders->lock);
}

/* File systems hand out the numbers of folders in strides, which a product evens out. */
static struct seen_folder **slot_of(struct seen_folders *folders, uint64_t inode) {
    return &folders->slots[(inode * 0x9e3779b97f4a7c15 >> 32) % folders->slot_count];
}

static bool is_still_there(struct seen_folder *folder) {
    uint64_t now_ms = clock_steady_ms();
    char path[PATH_MAX];
    if (now_ms - folder->checked_ms < TRUSTED_MS) return true;
    if (folder->host < 0 || !fd_path(folder->host, path) || strcmp(path, folder->path) != 0)
        return false;
    folder->checked_ms = now_ms;
    return true;
}

/* Its open descriptor keeps the mount's id and the inode's number from being used again. */
static struct seen_folder *recall(struct seen_folders *folders, const struct statx *info) {
    pthread_mutex_lock(&folders->lock);
    struct seen_folder *folder = *slot_of(folders, info->stx_ino);
    if (folder && folder->inode == info->stx_ino && folder->mount == info->stx_mnt_id &&
        folder->device_minor == info->stx_dev_minor)
        folder->users++;
    else folder = NULL;
    pthread_mutex_unlock(&folders->lock);
    if (folder && !is_still_there(folder)) seen_folder_release(&folder);
    return folder;
}

static void remember(struct seen_folders *folders, struct seen_folder *folder) {
    struct seen_folder *replaced = NULL;
    pthread_mutex_lock(&folders->lock);
    if (folder->checked_ms > folders->distrusted_until_ms) {
        struct seen_folder **slot = slot_of(folders, folder->inode);
        replaced = *slot;
        (*slot = folder)->users++;
    }
    pthread_mutex_unlock(&folders->lock);
    seen_folder_release(&replaced);
}

/* A link to an absolute path leads this to one of the host's mounts, which is never remembered. */
static bool glance(const struct supervisor *supervisor, const struct notif_target *notif, int at,
                   const char *path, struct statx *info) {
    char whole[PATH_MAX + 64];
    if (path[0] == '/') {
        const char *below = path + strspn(path, "/");
        return statx(supervisor->view.root, below, AT_EMPTY_PATH, FOLDER_MASK, info) == 0;
    }
    if (at == AT_FDCWD) snprintf(whole, sizeof whole, "/proc/%u/cwd/%s", notif->call.pid, path);
    else snprintf(whole, sizeof whole, "/proc/%u/fd/%d/%s", notif->call.pid, at, path);
    return statx(AT_FDCWD, whole, 0, FOLDER_MASK, info) == 0;
}

static struct seen_folder *describe(const struct supervisor *supervisor, struct notif_target *notif,
                                    int *view, const struct statx *info) {
    char path[PATH_MAX];
    struct statfs system;
    uint64_t now_ms = clock_steady_ms();
    if (fstatfs(*view, &system) != 0) return NULL;
    bool is_read_only = system.f_flags & ST_RDONLY;
    AUTO(fd_close)
    int host = is_read_only ? -1 : host_path_open(supervisor, notif, *view, info, &system, path);
    if (host < 0 && lacked_resources()) return NULL; /* It must not pass for the run's own. */
    size_t len = host < 0 ? 0 : strlen(path);
    struct seen_folder *folder = malloc(sizeof *folder + len + 1);
    if (!folder) return NULL;
    *folder = (struct seen_folder){.view = fd_take(view),
                                   .host = fd_take(&host),
                                   .is_read_only = is_read_only,
                                   .is_on_overlay = system.f_type == OVERLAYFS_SUPER_MAGIC,
                                   .users = 1,
                                   .mount = info->stx_mnt_id,
                                   .inode = info->stx_ino,
                                   .checked_ms = now_ms,
                                   .device_minor = info->stx_dev_minor};
    str_copy(folder->path, len + 1, (struct str){path, len});
    return folder;
}

struct seen_folder *seen_folder_find(struct supervisor *supervisor, struct notif_target *notif,
                                     int at, const char *path, struct statx *info) {
    struct seen_folders *folders = &supervisor->seen_folders;
    /* A nested sandbox has its own root, and an open descriptor would keep it from unmounting. */
    bool remembers = !notif_target_is_nested(notif);
    struct seen_folder *folder =
        remembers && glance(supervisor, notif, at, path, info) ? recall(folders, info) : NULL;
    if (folder) return folder;
    AUTO(fd_close) int view = notif_target_open(notif, at, path, O_DIRECTORY);
    if (view < 0 || statx(view, "", AT_EMPTY_PATH, FOLDER_MASK, info) != 0) return NULL;
    if ((folder = recall(folders, info))) return folder;
    if ((folder = describe(supervisor, notif, &view, info)) && remembers) remember(folders, folder);
    return folder;
}
