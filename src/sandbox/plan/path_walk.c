#include "sandbox/plan/path_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "os/kernel.h"

#define LINKS_MAX 40

struct path_walk path_walk_follow(struct arena *arena, const char *path) {
    struct path_walk walk = {.type = S_IFDIR};
    const char *at = "/";
    /* Most that are asked about do not exist, and most others lead through no link. */
    AUTO(fd_close) int direct = open_resolved(AT_FDCWD, path, 0, RESOLVE_NO_SYMLINKS);
    struct stat last = {0};
    if (direct < 0 ? errno == ENOENT || access(path, F_OK) != 0 : fstat(direct, &last) != 0)
        return walk;
    for (struct str rest = str_of(path); rest.len;) {
        struct str part = str_take(&rest, '/');
        if (str_eq(part, STR(".."))) at = path_parent(arena, at);
        if (!part.len || str_in(part, ". ..")) continue;
        const char *next = arena_printf(arena, "%s/%.*s", at[1] ? at : "", STR_ARG(part));
        struct stat info = {.st_mode = rest.len ? S_IFDIR : last.st_mode};
        if (direct < 0 && lstat(next, &info) != 0) return walk;
        ARENA_PUSH(arena, &walk.names, next);
        if (!S_ISLNK(info.st_mode)) {
            at = next;
            walk.type = info.st_mode;
            continue;
        }
        char target[PATH_MAX] = "";
        if (walk.links.count == LINKS_MAX || readlink(next, target, sizeof target - 1) < 0)
            return walk;
        ARENA_PUSH(arena, &walk.links, next);
        ARENA_PUSH(arena, &walk.targets, arena_copy(arena, str_of(target)));
        if (target[0] == '/') at = "/";
        rest = str_of(arena_printf(arena, "%s/%.*s", target, STR_ARG(rest)));
    }
    walk.end = at;
    return walk;
}
