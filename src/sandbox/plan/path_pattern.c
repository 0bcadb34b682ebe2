#include "sandbox/plan/path_pattern.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "os/tree.h"
#include "sandbox/plan/path_walk.h"

struct expansion {
    struct arena *arena;
    struct strings *out;
    struct buf path; /* Where the search is. It is empty at "/". */
    size_t folders, matches;
};

static bool visit(struct expansion *search, struct str pattern);

/* NOLINTNEXTLINE(misc-no-recursion): the limit of the path's buffer bounds it. */
static bool enter(struct expansion *search, struct str name, struct str pattern) {
    size_t len = search->path.len;
    if (len + 1 + name.len >= PATH_MAX) return true; /* No call takes such a path. */
    buf_printf(&search->path, "/%.*s", STR_ARG(name));
    bool goes_on = visit(search, pattern);
    buf_truncate(&search->path, len);
    return goes_on;
}

static bool add_match(struct expansion *search) {
    struct stat info;
    if (lstat(buf_text(&search->path), &info) != 0) return true;
    ARENA_PUSH(search->arena, search->out, arena_copy(search->arena, buf_view(&search->path)));
    return ++search->matches <= PATTERN_MATCHES_MAX;
}

/* False: a limit is reached. */
/* NOLINTNEXTLINE(misc-no-recursion): see enter. */
static bool visit(struct expansion *search, struct str pattern) {
    struct str rest = pattern, part = STR("");
    bool is_deep = false;
    while (rest.len && !part.len) {
        part = str_take(&rest, '/');
        is_deep |= str_eq(part, STR("**"));
        if (str_in(part, ". **")) part = STR("");
    }
    if (!part.len) return add_match(search);
    if (!is_deep && !str_has(part, '*')) return enter(search, part, rest);
    if (++search->folders > PATTERN_FOLDERS_MAX) return false;
    char wanted[PATH_MAX];
    str_copy(wanted, sizeof wanted, part);
    AUTO(dir_close) DIR *dir = opendir(search->path.len ? buf_text(&search->path) : "/");
    for (const struct dirent *entry; (entry = tree_next(dir));) {
        struct str name = str_of(entry->d_name);
        bool fits =
            str_has(part, '*') ? fnmatch(wanted, entry->d_name, 0) == 0 : str_eq(part, name);
        if ((fits && !enter(search, name, rest)) ||
            (is_deep && entry->d_type == DT_DIR && !str_in(name, ".git node_modules") &&
             !enter(search, name, pattern)))
            return false;
    }
    return true;
}

bool path_pattern_expand(const char *base, const char *pattern, struct arena *arena,
                         struct strings *out, struct error *err) {
    if (!strchr(pattern, '*')) {
        ARENA_PUSH(arena, out, path_absolute(arena, base, pattern));
        return true;
    }
    struct expansion search = {arena, out, buf_with_limit(PATH_MAX)};
    if (pattern[0] != '/' && base[1]) buf_add(&search.path, str_of(base));
    bool is_whole = visit(&search, str_of(pattern));
    buf_free(&search.path);
    if (is_whole) return true;
    if (search.matches > PATTERN_MATCHES_MAX)
        return error_set(err, "%s matches more than %d files; name their folder instead", pattern,
                         PATTERN_MATCHES_MAX);
    return error_set(err, "%s would search more than %d folders; start it at a narrower one",
                     pattern, PATTERN_FOLDERS_MAX);
}

void path_pattern_find_real(const char *base, const char *pattern, struct arena *arena,
                            struct strings *out) {
    struct strings paths = {0};
    struct error ignored; /* The layout meets the same limit, and the run does not start. */
    UNUSED bool is_whole = path_pattern_expand(base, pattern, arena, &paths, &ignored);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i], *start = path, *real;
        while (!(real = path_walk_follow(arena, start).end) && start[1])
            start = path_parent(arena, start);
        if (real)
            ARENA_PUSH(arena, out,
                       path_absolute(arena, "/",
                                     arena_printf(arena, "%s/%s", real, path + strlen(start))));
    }
}
