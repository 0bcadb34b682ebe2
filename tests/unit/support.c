#include "support.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"

const char *folder;
struct arena scratch;

int folder_make(UNUSED void **state) {
    const char *parent = getenv("TMPDIR");
    char *name =
        path_absolute(&scratch, parent && *parent == '/' ? parent : "/tmp", "postern-unit-XXXXXX");
    folder = mkdtemp(name);
    return folder ? 0 : -1;
}

static int remove_one(const char *path, UNUSED const struct stat *info, UNUSED int type,
                      UNUSED struct FTW *place) {
    return remove(path);
}

int folder_remove(UNUSED void **state) {
    int result = nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    folder = NULL;
    arena_free(&scratch);
    return result;
}

const char *folder_path(const char *name) { return arena_printf(&scratch, "%s/%s", folder, name); }

const char *folder_write(const char *name, struct str content) {
    const char *path = folder_path(name);
    AUTO(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    check(fd >= 0 && fd_write_all(fd, content), "%s", path);
    return path;
}

struct ip ip_of(struct str text) {
    struct ip ip;
    check(ip_parse(text, &ip), "%.*s", STR_ARG(text));
    return ip;
}

struct host host_of(struct str text) {
    struct host host;
    check(host_parse(text, &host), "%.*s", STR_ARG(text));
    return host;
}

uint64_t random_next(uint64_t *seed) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}
