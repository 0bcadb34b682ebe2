#include "sandbox/supervisor/notif_target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"

#define PAGE 4096
#define SHORT_PIECE 256
#define COUNT_THREADS_EVERY 64
#define OF_THREAD O_EXCL     /* PIDFD_THREAD, since Linux 6.9. */
#define RESTART_IF_ASKED 512 /* ERESTARTSYS, which the kernel keeps to itself. */

static bool has_moved(ssize_t moved, size_t len) {
    if (moved >= 0) errno = EFAULT;
    return moved == (ssize_t)len;
}

bool notif_target_gather(const struct notif_target *notif, const struct iovec *pieces, size_t count,
                         void *to, size_t len) {
    return !len || has_moved(process_vm_readv((pid_t)notif->call.pid, &(struct iovec){to, len}, 1,
                                              pieces, count, 0),
                             len);
}

static bool window_holds(const struct memory_window *window, const struct notif_target *notif,
                         uint64_t address, size_t len) {
    return window->call == notif->call.id && len <= window->len &&
           address - window->address <= window->len - len;
}

/* For a short piece within one page. The window stays in that page, as the next may be missing. */
static const struct memory_window *window_on(const struct notif_target *notif, uint64_t address,
                                             size_t len) {
    struct notif_cache *cache = notif->cache;
    if (!window_holds(&cache->windows[cache->last_window], notif, address, len))
        cache->last_window ^= 1;
    struct memory_window *window = &cache->windows[cache->last_window];
    if (window_holds(window, notif, address, len)) return window;
    window->call = notif->call.id;
    window->address = address - MIN(address % PAGE, SHORT_PIECE);
    window->len = MIN(sizeof window->bytes, PAGE - window->address % PAGE);
    struct iovec from = notif_target_span(window->address, window->len);
    if (notif_target_gather(notif, &from, 1, window->bytes, window->len)) return window;
    window->len = 0;
    return NULL;
}

bool notif_target_read(const struct notif_target *notif, uint64_t address, void *to, size_t len) {
    struct iovec from = notif_target_span(address, len);
    if (!len || len > MIN(SHORT_PIECE, PAGE - address % PAGE))
        return notif_target_gather(notif, &from, 1, to, len);
    const struct memory_window *window = window_on(notif, address, len);
    return window && memcpy(to, window->bytes + (address - window->address), len);
}

bool notif_target_write(const struct notif_target *notif, uint64_t address, const void *from,
                        size_t len) {
    struct iovec ours = {(void *)from, len}, theirs = notif_target_span(address, len);
    return has_moved(process_vm_writev((pid_t)notif->call.pid, &ours, 1, &theirs, 1, 0), len);
}

bool notif_target_read_text(const struct notif_target *notif, uint64_t address, char *to,
                            size_t size) {
    for (size_t len = 0; len < size;) {
        size_t piece =
            MIN(size - len, PAGE - (address + len) % PAGE); /* The next may be missing. */
        if (!len) piece = MIN(piece, SHORT_PIECE);
        if (!notif_target_read(notif, address + len, to + len, piece)) return false;
        if (memchr(to + len, '\0', piece)) return true;
        len += piece;
    }
    errno = ENAMETOOLONG;
    return false;
}

int notif_target_folder(struct notif_target *notif) {
    char path[32];
    if (notif->folder >= 0) return notif->folder;
    snprintf(path, sizeof path, "/proc/%u", notif->call.pid);
    return notif->folder = open(path, O_PATH | O_CLOEXEC);
}

static struct buf read_status(uint32_t thread) {
    struct buf status = buf_with_limit(MIB); /* It lists every group of the user. */
    struct error ignored;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/status", thread);
    if (!file_read(path, &status, &ignored)) buf_truncate(&status, 0);
    return status;
}

/* The name starts with a line end, which the kernel escapes in the thread's own name. */
static struct str status_field(const struct buf *status, struct str name) {
    size_t at = str_find(buf_view(status), name);
    return at == SIZE_MAX ? STR("") : str_until(str_skip(buf_view(status), at + name.len), " \n");
}

static uint64_t status_number(const struct buf *status, struct str name, unsigned base) {
    uint64_t number;
    return str_to_number(status_field(status, name), base, UINT64_MAX, &number) ? number : 0;
}

pid_t notif_target_process(struct notif_target *notif) {
    AUTO(buf_free) struct buf status = read_status(notif->call.pid);
    return (pid_t)status_number(&status, STR("\nTgid:\t"), 10);
}

/* A signal wakes the thread, which then waits on in state D, where only a fatal one ends the wait.
 * That state tells which thread was chosen for a signal to the whole process. */
bool notif_target_is_signalled(const struct notif_target *notif) {
    AUTO(buf_free) struct buf status = read_status(notif->call.pid);
    if (!str_eq(status_field(&status, STR("\nState:\t")), STR("D"))) return false;
    uint64_t pending = status_number(&status, STR("\nSigPnd:\t"), 16) |
                       status_number(&status, STR("\nShdPnd:\t"), 16);
    if (pending & ~status_number(&status, STR("\nSigBlk:\t"), 16)) return true;
    /* The main thread took a signal that stops them all. */
    AUTO(buf_free)
    struct buf leader = read_status((uint32_t)status_number(&status, STR("\nTgid:\t"), 10));
    return str_eq(status_field(&leader, STR("\nState:\t")), STR("T"));
}

static struct notif_cache_slot *slot_of(const struct notif_target *notif) {
    return &notif->cache->slots[notif->call.pid % COUNT(notif->cache->slots)];
}

bool notif_target_is_only_thread(struct notif_target *notif) {
    struct notif_cache_slot *slot = slot_of(notif);
    bool is_cached = slot->thread == notif->call.pid;
    if (is_cached && slot->counts_to_skip) {
        slot->counts_to_skip--;
        return false;
    }
    struct stat info;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/task", notif->call.pid);
    bool is_alone = stat(path, &info) == 0 && info.st_nlink == 3;
    if (is_cached && !is_alone) slot->counts_to_skip = COUNT_THREADS_EVERY - 1;
    return is_alone;
}

ino_t notif_target_namespace(struct notif_target *notif, const char *name) {
    char text[64];
    uint64_t number;
    ssize_t len = readlinkat(notif_target_folder(notif), name, text, sizeof text);
    struct str digits =
        str_until(str_after_last((struct str){text, (size_t)MAX(len, 0)}, '['), "]");
    return str_to_number(digits, 10, UINT64_MAX, &number) ? number : 0;
}

bool notif_target_is_nested(struct notif_target *notif) {
    return notif->may_be_nested &&
           notif_target_namespace(notif, "ns/user") != notif->view->user_namespace;
}

/* An older kernel has pidfds only for a main thread, which has no descriptors once it has left. */
static int take_from_process(struct notif_target *notif, int fd) {
    AUTO(fd_close) int process = (int)syscall(SYS_pidfd_open, notif->call.pid, 0);
    if (process < 0) process = (int)syscall(SYS_pidfd_open, notif_target_process(notif), 0);
    return process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

int notif_target_take(struct notif_target *notif, int fd) {
    uint32_t thread = notif->call.pid;
    struct notif_cache_slot *slot = slot_of(notif);
    if (slot->thread == thread) {
        int copy = (int)syscall(SYS_pidfd_getfd, slot->pidfd, fd, 0);
        if (copy >= 0 || errno != ESRCH) return copy; /* Else its number is another thread's now. */
    }
    if (slot->thread) close(slot->pidfd);
    slot->pidfd = (int)syscall(SYS_pidfd_open, thread, OF_THREAD);
    slot->thread = slot->pidfd < 0 ? 0 : thread;
    slot->counts_to_skip = 0;
    return slot->thread ? (int)syscall(SYS_pidfd_getfd, slot->pidfd, fd, 0)
                        : take_from_process(notif, fd);
}

bool notif_target_waits(const struct notif_target *notif) {
    return TEMP_FAILURE_RETRY(
               ioctl(notif->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &notif->call.id)) == 0;
}

static void answer(struct notif_target *notif, struct seccomp_notif_resp reply) {
    notif->answer = reply;
    notif->answer.id = notif->call.id;
    notif->has_answer = true;
}

void notif_target_continue(struct notif_target *notif) {
    answer(notif, (struct seccomp_notif_resp){.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

void notif_target_fail(struct notif_target *notif, int number) {
    answer(notif, (struct seccomp_notif_resp){.error = -(number ? number : EIO)});
}

void notif_target_return(struct notif_target *notif, long result) {
    if (result < 0) notif_target_fail(notif, errno);
    else answer(notif, (struct seccomp_notif_resp){.val = result});
}

void notif_target_interrupt(struct notif_target *notif) {
    notif_target_fail(notif, RESTART_IF_ASKED);
}

void notif_target_send_answer(struct notif_target *notif) {
    if (notif->has_answer)
        TEMP_FAILURE_RETRY(ioctl(notif->listener, SECCOMP_IOCTL_NOTIF_SEND, &notif->answer));
    notif->has_answer = false;
}

void notif_target_close(struct notif_target *notif) {
    fd_close(&notif->folder);
    fd_close(&notif->root);
}

void notif_cache_close(struct notif_cache *cache) {
    for (size_t i = 0; i < COUNT(cache->slots); i++)
        if (cache->slots[i].thread) close(cache->slots[i].pidfd);
}
