#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void fd_close(int *fd) {
    int saved = errno;
    if (*fd >= 0) close(*fd);
    *fd = -1;
    errno = saved;
}

bool fd_write_all(int fd, struct str bytes) {
    while (bytes.len) {
        ssize_t written = write(fd, bytes.ptr, bytes.len);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) bytes = str_skip(bytes, (size_t)written);
    }
    return true;
}

bool fd_read_all(int fd, struct buf *out) {
    char piece[16 * KIB];
    ssize_t got;
    do {
        got = read(fd, piece, sizeof piece);
        if (got > 0) buf_add(out, (struct str){piece, (size_t)got});
    } while (!out->failed && (got > 0 || (got < 0 && errno == EINTR)));
    explicit_bzero(piece, sizeof piece);
    if (out->failed) errno = EFBIG;
    return got == 0;
}

void dir_close(DIR **dir) {
    if (*dir) closedir(*dir);
    *dir = NULL;
}

bool file_read(const char *path, struct buf *out, struct error *err) {
    AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) return error_sys(err, errno, "cannot open %s", path);
    struct stat info;
    if (fstat(fd, &info) == 0) buf_expect(out, (size_t)info.st_size);
    if (fd_read_all(fd, out)) return true;
    if (errno == EFBIG)
        return error_set(err, "%s is over the limit of %zu KiB", path, out->limit / KIB);
    return error_sys(err, errno, "cannot read %s", path);
}

bool file_create(const char *path, struct str content, mode_t mode, struct error *err) {
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    AUTO(fd_close) int fd = mkostemp(draft, O_CLOEXEC);
    bool made = fd >= 0 && fchmod(fd, mode) == 0 && fd_write_all(fd, content) && fsync(fd) == 0 &&
                link(draft, path) == 0;
    int why = errno;
    if (fd >= 0) unlink(draft);
    if (!made) error_sys(err, why, "cannot create %s", path);
    errno = why;
    return made;
}

bool dir_create(const char *path, mode_t mode, struct error *err) {
    struct stat info;
    if (stat(path, &info) == 0)
        return S_ISDIR(info.st_mode) || error_sys(err, ENOTDIR, "cannot use %s", path);
    char part[PATH_MAX];
    for (size_t i = 1, len = strlen(path); i <= len; i++) {
        if (i < len && path[i] != '/') continue;
        if (!str_copy(part, sizeof part, (struct str){path, i}))
            return error_sys(err, ENAMETOOLONG, "cannot create %s", path);
        if (mkdir(part, mode) != 0 && errno != EEXIST)
            return error_sys(err, errno, "cannot create %s", part);
    }
    return true;
}
