/* Mounts refuse a change to a protected path. This records the refusal, and tells the observer of
 * each change to the host's files before it is made. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "os/kernel.h"
#include "sandbox/supervisor/host_path.h"
#include "sandbox/supervisor/watch.h"
#include "undo/file_state.h"

#define ENTRY_MASK (FILE_STATE_MASK | STATX_MNT_ID)
#define LINKS_FOLLOWED_MAX 40

/* A name in a folder, as the caller means it. */
struct folder_entry {
    int at;
    struct seen_folder *folder; /* NULL until it is found. */
    const char *last;           /* In path, with any slashes that follow it. */
    bool exists;
    struct statx info, folder_info;
    /* For an entry that is found by its file: the host's folder, whose path is in `path`. */
    int host_folder;
    char name[NAME_MAX + 1]; /* Without the slashes. */
    char path[PATH_MAX];
};

struct watched_call {
    struct supervisor *supervisor;
    struct notif_target *notif;
    const struct file_call *call;
    unsigned flags;
    struct folder_entry target, source;
};

static void entry_close(struct folder_entry *entry) {
    seen_folder_release(&entry->folder);
    fd_close(&entry->host_folder);
}

static bool read_path(struct notif_target *notif, struct name_arguments where,
                      struct folder_entry *entry) {
    entry->at = where.folder_at == NO_ARGUMENT ? AT_FDCWD
                                               : (int)notif_target_argument(notif, where.folder_at);
    entry->path[0] = '\0';
    return where.path_at == NO_ARGUMENT ||
           notif_target_read_text(notif, notif_target_argument(notif, where.path_at), entry->path,
                                  PATH_MAX);
}

static bool find_folder(struct watched_call *watched, struct folder_entry *entry) {
    struct str whole = str_of(entry->path);
    char folder[PATH_MAX];
    while (whole.len > 1 && whole.ptr[whole.len - 1] == '/') whole.len--;
    struct str name = str_after_last(whole, '/');
    entry->last = entry->path + (whole.len - name.len);
    str_copy(folder, sizeof folder, str_first(whole, whole.len - name.len));
    entry_close(entry);
    errno = ENAMETOOLONG;
    if (!str_copy(entry->name, sizeof entry->name, name)) return false;
    entry->folder = seen_folder_find(watched->supervisor, watched->notif, entry->at, folder,
                                     &entry->folder_info);
    entry->exists = entry->folder && statx(entry->folder->view, entry->name, AT_SYMLINK_NOFOLLOW,
                                           ENTRY_MASK, &entry->info) == 0;
    return entry->folder;
}

static bool find_entry(struct watched_call *watched, struct name_arguments where,
                       struct folder_entry *entry) {
    return read_path(watched->notif, where, entry) && find_folder(watched, entry);
}

static bool is_mount_point(const struct folder_entry *entry) {
    return entry->exists && (entry->info.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool has_own_name(const struct folder_entry *entry) {
    return entry->name[0] && !str_in(str_of(entry->name), ". ..");
}

static bool is_read_only(int fd) {
    struct statfs mount;
    return fstatfs(fd, &mount) == 0 && (mount.f_flags & ST_RDONLY);
}

static bool is_pinned(const struct supervisor *supervisor, const struct statx *info) {
    dev_t device = makedev(info->stx_dev_major, info->stx_dev_minor);
    for (const struct pin_set *set = supervisor->pins; set; set = set->older)
        for (size_t i = 0; i < set->count; i++)
            if (set->items[i].st_ino == info->stx_ino && set->items[i].st_dev == device)
                return true;
    return false;
}

/* Whether the run's mounts would refuse it without those of a nested sandbox. fd is the file or,
 * with a name, its folder. */
static bool is_refused_by_run(const struct supervisor *supervisor, int fd, const char *path,
                              const char *name) {
    AUTO(fd_close)
    int ours = open_resolved(supervisor->view.root, path, 0, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
    struct statx info;
    return fd_is_same_file(ours, fd) &&
           (is_read_only(ours) ||
            (name && statx(ours, name, AT_SYMLINK_NOFOLLOW, STATX_INO, &info) == 0 &&
             ((info.stx_attributes & STATX_ATTR_MOUNT_ROOT) || is_pinned(supervisor, &info))));
}

static void append_name(char *path, const char *name) {
    snprintf(path + strlen(path), NAME_MAX + 2, "%s%s", path[1] ? "/" : "", name);
}

static void report(const struct watched_call *watched, int fd, const char *name) {
    const struct observer *observer = &watched->supervisor->plan.observer;
    char path[PATH_MAX + NAME_MAX + 2];
    if (!fd_path(fd, path) || (notif_target_is_nested(watched->notif) &&
                               !is_refused_by_run(watched->supervisor, fd, path, name)))
        return;
    /* git copies its sample hooks again and does without. Their folder stands for all of them. */
    bool is_sample = str_ends(str_of(name), STR(".sample"));
    if (is_sample && watched->call->change < CHANGE_UNLINK) return;
    if (name && !is_sample) append_name(path, name);
    observer->on_refusal(observer->context, REASON_PROTECTED_PATH, path);
}

/* Its folder is -1 unless the entry is one of the host's that the run can change. */
static struct file_place place_of(const struct folder_entry *entry) {
    struct file_place place = {-1, entry->path, entry->name, entry->exists ? &entry->info : NULL};
    if (entry->host_folder >= 0) {
        place.folder = entry->host_folder;
        place.is_on_overlay = folder_is_on_overlay(place.folder);
    } else if (entry->folder && has_own_name(entry) && !is_mount_point(entry)) {
        place.folder = entry->folder->host;
        place.folder_path = entry->folder->path;
        place.is_on_overlay = entry->folder->is_on_overlay;
    }
    return place;
}

static int ask_guards(const struct watched_call *watched, const struct folder_entry *entry,
                      const struct file_place *place, enum file_action action) {
    const struct observer *observer = &watched->supervisor->plan.observer;
    char path[PATH_MAX + NAME_MAX + 2];
    if (!observer->guard_change) return 0;
    if (place->folder >= 0) str_copy(path, PATH_MAX, str_of(place->folder_path));
    else if (action != FILE_CREATE || !entry->folder->is_on_overlay ||
             entry->folder->is_read_only || !fd_path(entry->folder->view, path))
        return 0;
    append_name(path, place->name);
    struct guarded_change change = {path, action, (pid_t)watched->notif->call.pid,
                                    watched->call->change == CHANGE_OPEN &&
                                        (watched->flags & O_EXCL)};
    return observer->guard_change(observer->context, &change);
}

/* Every change to the host's files passes here. Returns the errno that refuses it, or 0. */
static int announce(const struct watched_call *watched, enum file_action action, bool has_source) {
    const struct observer *observer = &watched->supervisor->plan.observer;
    struct file_change change = {action, place_of(&watched->target)};
    if (has_source) change.source = place_of(&watched->source);
    /* A new link is refused as any new name is. */
    int refusal = ask_guards(watched, &watched->target, &change.target,
                             action == FILE_LINK ? FILE_CREATE : action);
    if (!refusal && has_source)
        refusal = ask_guards(watched, &watched->source, &change.source, action);
    if (refusal) return refusal;
    if (!observer->may_change || change.target.folder < 0 || change.source.folder < 0) return 0;
    return observer->may_change(observer->context, &change) ? 0 : EPERM;
}

/* Makes the entry the host's name of a file that was reached by a descriptor, a link or a mount.
 * False: the file is the run's own, or cannot be changed. */
static bool find_by_file(struct watched_call *watched, int file, struct folder_entry *entry) {
    struct statfs mount;
    AUTO(path_cursor_close) struct path_cursor cursor = PATH_CURSOR_NEW;
    entry_close(entry);
    if (statx(file, "", AT_EMPTY_PATH, ENTRY_MASK, &entry->info) != 0 ||
        !file_state_of(&entry->info).mode || fstatfs(file, &mount) != 0)
        return false;
    if (mount.f_flags & ST_RDONLY) {
        if (watched->call->change < CHANGE_MODE && S_ISREG(entry->info.stx_mode))
            report(watched, file, NULL);
        return false;
    }
    AUTO(fd_close)
    int host = host_path_open(watched->supervisor, watched->notif, file, &entry->info, &mount,
                              entry->path);
    if (host < 0 || !entry->path[1] || path_cursor_enter(&cursor, entry->path) < 0) return false;
    str_copy(entry->name, sizeof entry->name, str_of(path_last_name(entry->path)));
    str_copy(entry->path, sizeof entry->path, str_of(cursor.path));
    entry->host_folder = fd_take(&cursor.folder);
    return entry->exists = true;
}

/* An open makes the file that a dangling link names. */
static bool step_through_link(struct watched_call *watched, struct folder_entry *entry) {
    char link[PATH_MAX];
    ssize_t len = readlinkat(entry->folder->view, entry->name, link, sizeof link);
    size_t start = len > 0 && link[0] != '/' ? (size_t)(entry->last - entry->path) : 0;
    return len > 0 &&
           str_copy(entry->path + start, PATH_MAX - start, (struct str){link, (size_t)len}) &&
           find_folder(watched, entry);
}

/* Finds the file that a call on the entry's path acts on, or the name that it would make. */
static bool find_file(struct watched_call *watched, struct folder_entry *entry, bool follows) {
    if (entry->path[0] && !find_folder(watched, entry)) return false;
    for (int count = 0; count < LINKS_FOLLOWED_MAX; count++) {
        if (entry->path[0] && (!entry->exists || S_ISCHR(entry->info.stx_mode))) return true;
        bool is_link = entry->path[0] && S_ISLNK(entry->info.stx_mode);
        if (entry->path[0] && has_own_name(entry) && !is_mount_point(entry) &&
            !(is_link && follows))
            return true;
        AUTO(fd_close) int file = notif_target_open(watched->notif, entry->at, entry->path, 0);
        if (file >= 0) return find_by_file(watched, file, entry);
        if (!is_link || errno != ENOENT || !step_through_link(watched, entry)) return false;
    }
    return false;
}

static int watch_creation(struct watched_call *watched) {
    struct folder_entry *target = &watched->target, *source = &watched->source;
    if (target->exists) return 0;
    /* Programs try to make their folders in /usr, which is not the user's outside either. */
    if (target->folder->is_read_only &&
        !(watched->call->change == CHANGE_CREATE &&
          faccessat(target->folder->view, ".", W_OK, AT_EACCESS) != 0 && errno == EACCES))
        report(watched, target->folder->view, target->name);
    bool has_source = watched->call->change == CHANGE_LINK && target->folder->host >= 0 &&
                      read_path(watched->notif, watched->call->source, source) &&
                      find_file(watched, source, watched->flags & AT_SYMLINK_FOLLOW) &&
                      source->exists && place_of(source).folder >= 0;
    return announce(watched, has_source ? FILE_LINK : FILE_CREATE, has_source);
}

static int watch_open(struct watched_call *watched) {
    struct folder_entry *target = &watched->target;
    const struct notif_target *notif = watched->notif;
    struct open_how how = {watched->call->change == CHANGE_WRITE ? O_WRONLY | O_CREAT
                                                                 : watched->flags};
    if (watched->call->change == CHANGE_OPEN_HOW &&
        !notif_target_read(notif, notif_target_argument(notif, watched->call->flags_at), &how,
                           sizeof how))
        return 0;
    bool writes = how.flags & (O_ACCMODE | O_TRUNC), creates = how.flags & O_CREAT;
    bool only_creates = creates && (how.flags & O_EXCL);
    if (!(writes || creates) || !read_path(watched->notif, watched->call->target, target)) return 0;
    if ((how.resolve & RESOLVE_IN_ROOT) && target->path[0] == '/') {
        const char *below = target->path + strspn(target->path, "/");
        memmove(target->path, below, strlen(below) + 1);
    }
    if (!target->path[0] || !(only_creates ? find_folder(watched, target)
                                           : find_file(watched, target, !(how.flags & O_NOFOLLOW))))
        return 0;
    if (!target->exists) return creates ? watch_creation(watched) : 0;
    if (only_creates || !writes || !S_ISREG(target->info.stx_mode)) return 0;
    if (target->folder && target->folder->is_read_only)
        report(watched, target->folder->view, target->name);
    return announce(watched, FILE_WRITE, false);
}

static int watch_mode(struct watched_call *watched) {
    struct folder_entry *target = &watched->target;
    const struct observer *observer = &watched->supervisor->plan.observer;
    return (observer->may_change || observer->guard_change) &&
                   read_path(watched->notif, watched->call->target, target) &&
                   find_file(watched, target, !(watched->flags & AT_SYMLINK_NOFOLLOW)) &&
                   target->exists
               ? announce(watched, FILE_SET_MODE, false)
               : 0;
}

/* The errno with which the kernel keeps the name as it is, or 0. */
static int holds(const struct supervisor *supervisor, const struct folder_entry *entry) {
    if (entry->folder->is_read_only) return EROFS;
    if (!entry->exists) return 0;
    return is_mount_point(entry) || is_pinned(supervisor, &entry->info) ? EBUSY : 0;
}

static bool is_folder(const struct folder_entry *entry) {
    return entry->exists && S_ISDIR(entry->info.stx_mode);
}

static bool is_protected_folder(const struct folder_entry *entry) {
    AUTO(fd_close)
    int folder =
        is_mount_point(entry) ? openat(entry->folder->view, entry->name, O_PATH | O_CLOEXEC) : -1;
    return is_read_only(folder) && !entry->folder->is_read_only;
}

/* Programs try to remove the folders above one that they emptied, and expect that to fail. The
 * kernel refuses "." and ".." whatever is mounted. */
static int check(const struct watched_call *watched, const struct folder_entry *entry,
                 bool renames) {
    int refusal = holds(watched->supervisor, entry);
    if (refusal && has_own_name(entry) &&
        (renames || !is_folder(entry) || is_protected_folder(entry)))
        report(watched, entry->folder->view, entry->name);
    return refusal;
}

/* In a user namespace of its own, a caller overrides the modes of the user's folders. */
static bool may_edit_folder(const struct watched_call *watched, const struct folder_entry *entry) {
    if (entry->folder_info.stx_uid != watched->supervisor->user)
        return faccessat(entry->folder->view, ".", W_OK, AT_EACCESS) == 0;
    return (entry->folder_info.stx_mode & S_IWUSR) || watched->notif->may_be_nested;
}

/* Tells of a delete or a rename, unless it is sure to fail or to do nothing. */
static int announce_removal(struct watched_call *watched) {
    const struct folder_entry *target = &watched->target, *source = &watched->source;
    unsigned flags = watched->flags;
    if (target->folder->host < 0 || !may_edit_folder(watched, target)) return 0;
    if (watched->call->change != CHANGE_RENAME)
        return is_folder(target) ==
                       (watched->call->change == CHANGE_RMDIR || (flags & AT_REMOVEDIR))
                   ? announce(watched, FILE_DELETE, false)
                   : 0;
    bool exchanges = flags & RENAME_EXCHANGE;
    if (source->folder_info.stx_mnt_id != target->folder_info.stx_mnt_id ||
        (target->exists ? (flags & RENAME_NOREPLACE) ||
                              (!exchanges && is_folder(source) != is_folder(target)) ||
                              (source->info.stx_ino == target->info.stx_ino &&
                               source->info.stx_dev_minor == target->info.stx_dev_minor)
                        : exchanges))
        return 0;
    int refusal = announce(watched, exchanges ? FILE_EXCHANGE : FILE_RENAME, true);
    if (is_folder(source) || is_folder(target))
        seen_folders_forget(&watched->supervisor->seen_folders);
    return refusal;
}

/* The kernel guards a pin only against those whose mount namespace has it, and a nested one can
 * drop its copy. So the call of a nested caller is made here, on what was checked. */
static void finish_removal(const struct watched_call *watched, int failure) {
    const struct folder_entry *target = &watched->target, *source = &watched->source;
    struct notif_target *notif = watched->notif;
    if (!notif->may_be_nested ||
        notif_target_namespace(notif, "ns/mnt") == watched->supervisor->mount_namespace)
        notif_target_continue(notif);
    else if (failure || !notif_target_waits(notif)) notif_target_fail(notif, failure);
    else if (watched->call->change == CHANGE_RENAME)
        notif_target_return(notif, renameat2(source->folder->view, source->last,
                                             target->folder->view, target->last, watched->flags));
    else
        notif_target_return(
            notif,
            unlinkat(target->folder->view, target->last,
                     watched->call->change == CHANGE_RMDIR ? AT_REMOVEDIR : (int)watched->flags));
}

static void watch_removal(struct watched_call *watched) {
    struct folder_entry *target = &watched->target, *source = &watched->source;
    const struct file_call *call = watched->call;
    bool renames = call->change == CHANGE_RENAME;
    int failure = 0;
    if (!find_entry(watched, call->target, target) ||
        (renames && !find_entry(watched, call->source, source))) {
        if (lacked_resources()) notif_target_fail(watched->notif, errno);
        else finish_removal(watched, errno ? errno : EIO);
        return;
    }
    if (!(renames ? source->exists : target->exists)) failure = ENOENT;
    /* This is how mv finds out that its target is a folder. */
    else if (renames && target->exists && (watched->flags & RENAME_NOREPLACE)) failure = EEXIST;
    else if (!renames || !(failure = check(watched, source, true)))
        failure = check(watched, target, renames);
    int refusal = failure ? 0 : announce_removal(watched);
    if (!refusal && lacked_resources()) refusal = errno;
    if (refusal) notif_target_fail(watched->notif, refusal);
    else finish_removal(watched, failure);
}

static void watch_edit(struct watched_call *watched) {
    const struct file_call *call = watched->call;
    int refusal = call->change < CHANGE_MODE                            ? watch_open(watched)
                  : call->change == CHANGE_MODE                         ? watch_mode(watched)
                  : find_entry(watched, call->target, &watched->target) ? watch_creation(watched)
                                                                        : 0;
    if (!refusal && lacked_resources()) refusal = errno;
    if (refusal) notif_target_fail(watched->notif, refusal);
    else notif_target_continue(watched->notif);
}

void watch_file(struct supervisor *supervisor, struct notif_target *notif,
                const struct file_call *call) {
    struct watched_call watched = {
        supervisor,
        notif,
        call,
        call->flags_at == NO_ARGUMENT ? 0 : (unsigned)notif_target_argument(notif, call->flags_at),
        {.host_folder = -1},
        {.host_folder = -1}};
    errno = 0;
    if (call->change >= CHANGE_UNLINK) watch_removal(&watched);
    else watch_edit(&watched);
    entry_close(&watched.target);
    entry_close(&watched.source);
}
