#include "os/peek.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

bool fd_peek(int fd, size_t max, struct buf *out) {
    char block[16 * KIB];
    for (ssize_t got; max && (got = read(fd, block, MIN(max, sizeof block))) != 0;) {
        if (got < 0) return false;
        buf_add(out, (struct str){block, (size_t)got});
        max -= (size_t)got;
    }
    return !out->failed;
}

bool file_peek(const char *path, size_t max, struct buf *out) {
    struct stat status;
    /* Files in /proc have no size, and a read of one may take its content away. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size) return false;
    AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return false;
    buf_expect(out, MIN(max, (size_t)status.st_size));
    return fd_peek(fd, max, out);
}

const char *file_peek_text(struct arena *arena, const char *path, size_t max) {
    AUTO(buf_free) struct buf text = buf_with_limit(max);
    return file_peek(path, max, &text) ? arena_copy(arena, str_trim(buf_view(&text))) : "";
}
