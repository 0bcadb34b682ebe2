/* Descriptors, files and folders. These calls block. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

/* Closes *fd unless it is negative, and sets it to -1. Leaves errno alone. */
void fd_close(int *fd);
/* Moves a descriptor out of an AUTO variable. */
static inline int fd_take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
/* On failure, errno says why. */
bool fd_write_all(int fd, struct str bytes);
/* Reads to the end. Past the buffer's limit, errno is EFBIG. */
MUST_USE bool fd_read_all(int fd, struct buf *out);
void dir_close(DIR **dir);

MUST_USE bool file_read(const char *path, struct buf *out, struct error *err);
/* Makes a file that appears whole and synced, or not at all. It never replaces one: then errno
 * is EEXIST. */
MUST_USE bool file_create(const char *path, struct str content, mode_t mode, struct error *err);
/* Makes a folder and its missing parents. */
MUST_USE bool dir_create(const char *path, mode_t mode, struct error *err);
