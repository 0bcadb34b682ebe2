#include "run/file_mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/log.h"
#include "os/kernel.h"
#include "os/thread.h"

enum side { INSIDE, OUTSIDE, SIDE_COUNT };

struct mirrored {
    const char *path, *name;
    struct buf content; /* What both sides had last. */
    mode_t mode;        /* The real file's, which the run cannot change. */
};

struct file_mirror {
    mirror_fn *may_replace;
    void *context;
    int folders[SIDE_COUNT], watches[SIDE_COUNT];
    int events, stop_wakeup;
    pthread_t thread;
    sem_t has_stopped; /* The thread will copy no more. */
    bool has_thread;
    struct mirrored *items;
    size_t count;
    struct arena arena;
};

/* The run may have put a link or a pipe in its place. */
static bool read_regular(int folder, const char *name, struct buf *out, struct stat *info) {
    AUTO(fd_close) int found = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (found < 0 || fstat(found, info) != 0) return false;
    errno = EINVAL;
    AUTO(fd_close) int file = S_ISREG(info->st_mode) ? fd_reopen(found, O_RDONLY) : -1;
    return file >= 0 && fd_read_all(file, out);
}

static bool replace(int folder, const struct mirrored *file, struct str content) {
    char suffix[13], temporary[32];
    hex_random(suffix, sizeof suffix);
    snprintf(temporary, sizeof temporary, ".postern-%s", suffix);
    int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && fd_write_all(fd, content) && fchmod(fd, file->mode) == 0;
    fd_close(&fd);
    if (is_written && renameat(folder, temporary, folder, file->name) == 0) return true;
    int why = errno;
    unlinkat(folder, temporary, 0);
    errno = why;
    return false;
}

/* Copies the file from that side, if it is new there. */
static bool copy_from(struct file_mirror *mirror, struct mirrored *file, enum side from) {
    AUTO(buf_free) struct buf now = buf_with_limit(MIRRORED_SIZE_MAX);
    struct stat info;
    if (!read_regular(mirror->folders[from], file->name, &now, &info)) return false;
    if (from == OUTSIDE) file->mode = info.st_mode & 0777;
    if (str_eq(buf_view(&now), buf_view(&file->content))) return true;
    if (from == INSIDE && !mirror->may_replace(mirror->context, file->path)) return false;
    if (!replace(mirror->folders[!from], file, buf_view(&now))) return false;
    struct buf old = file->content;
    file->content = now;
    now = old;
    return true;
}

static void take_event(struct file_mirror *mirror, const struct inotify_event *event) {
    enum side side = event->wd == mirror->watches[OUTSIDE] ? OUTSIDE : INSIDE;
    for (size_t i = 0; i < mirror->count; i++)
        if (event->len ? strcmp(event->name, mirror->items[i].name) == 0
                       : event->mask & IN_Q_OVERFLOW)
            copy_from(mirror, &mirror->items[i], side);
}

static void *follow(void *arg) {
    struct file_mirror *mirror = arg;
    _Alignas(struct inotify_event) char events[4096];
    struct pollfd waits[] = {{mirror->events, POLLIN}, {mirror->stop_wakeup, POLLIN}};
    while (poll(waits, COUNT(waits), -1) < 0 || !waits[1].revents) {
        ssize_t len = read(mirror->events, events, sizeof events);
        for (ssize_t at = 0; at < len;) {
            const struct inotify_event *event = (const void *)(events + at);
            take_event(mirror, event);
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    sem_post(&mirror->has_stopped);
    fd_close(&mirror->events); /* This waits for the kernel's grace period, of about 8 ms. */
    return NULL;
}

static bool watch(struct file_mirror *mirror, enum side side) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", mirror->folders[side]);
    mirror->watches[side] = inotify_add_watch(mirror->events, path, IN_CLOSE_WRITE | IN_MOVED_TO);
    return mirror->watches[side] >= 0;
}

/* The run gets a copy of its own even where an overlay shows the real file, so that the two never
 * differ without an event. */
static bool copy_in(struct file_mirror *mirror, struct mirrored *file, struct error *err) {
    struct stat info;
    if (!read_regular(mirror->folders[OUTSIDE], file->name, &file->content, &info))
        return error_sys(err, errno, "cannot read %s", file->path);
    file->mode = info.st_mode & 0777;
    return replace(mirror->folders[INSIDE], file, buf_view(&file->content)) ||
           error_sys(err, errno, "cannot give the run %s", file->path);
}

bool file_mirror_start(struct file_mirror **out, const struct mount_plan *plan, int inside,
                       mirror_fn *may_replace, void *context, struct error *err) {
    struct file_mirror found = {
        .may_replace = may_replace, .context = context, .folders = {inside}};
    for (size_t i = 0; i < plan->steps.count; i++) {
        const char *path = plan->steps.items[i].path;
        bool is_new = plan->steps.items[i].kind == MOUNT_MIRROR;
        for (size_t j = 0; is_new && j < found.count; j++)
            is_new = strcmp(found.items[j].path, path) != 0;
        if (is_new)
            ARENA_PUSH(
                &found.arena, &found,
                (struct mirrored){path, strrchr(path, '/') + 1, buf_with_limit(MIRRORED_SIZE_MAX)});
    }
    if (!found.count) return true;
    struct file_mirror *mirror = *out = must_have(malloc(sizeof *mirror));
    *mirror = found;
    mirror->folders[OUTSIDE] = open(plan->home, O_PATH | O_CLOEXEC);
    sem_init(&mirror->has_stopped, 0, 0);
    mirror->stop_wakeup = wakeup_open();
    mirror->events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    bool is_live = mirror->stop_wakeup >= 0 && watch(mirror, OUTSIDE) && watch(mirror, INSIDE);
    for (size_t i = 0; i < mirror->count; i++)
        if (!copy_in(mirror, &mirror->items[i], err)) {
            buf_free(&mirror->items[i].content);
            mirror->count = i;
            return false;
        }
    if (is_live)
        return mirror->has_thread = thread_start(&mirror->thread, "mirror", follow, mirror, err);
    log_line("cannot watch %s, so it is saved only when the run ends; raise "
             "fs.inotify.max_user_instances and max_user_watches",
             mirror->items[0].path);
    return true;
}

void file_mirror_stop(struct file_mirror *mirror) {
    if (!mirror) return;
    if (mirror->has_thread) {
        wakeup_ring(mirror->stop_wakeup);
        TEMP_FAILURE_RETRY(sem_wait(&mirror->has_stopped));
    }
    for (size_t i = 0; i < mirror->count; i++) {
        struct mirrored *file = &mirror->items[i];
        if (!copy_from(mirror, file, INSIDE))
            log_line("%s keeps its last content, since the run's cannot be copied: %s", file->path,
                     strerror(errno));
        buf_free(&file->content);
    }
}

void file_mirror_free(struct file_mirror *mirror) {
    if (!mirror) return;
    if (mirror->has_thread) pthread_join(mirror->thread, NULL);
    sem_destroy(&mirror->has_stopped);
    fd_close(&mirror->folders[OUTSIDE]);
    fd_close(&mirror->events);
    fd_close(&mirror->stop_wakeup);
    arena_free(&mirror->arena);
    free(mirror);
}
