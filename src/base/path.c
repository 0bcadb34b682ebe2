#include "base/path.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_home(void) {
    const char *home = getenv("HOME");
    if (home && home[0] == '/') return home;
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : NULL;
}

const char *path_xdg(struct arena *arena, const char *variable, const char *fallback) {
    const char *value = getenv(variable);
    if (value && value[0] == '/') return path_absolute(arena, NULL, value);
    const char *home = path_home();
    return home ? path_absolute(arena, home, fallback) : NULL;
}

char *path_absolute(struct arena *arena, const char *base, const char *path) {
    char current[PATH_MAX];
    if (path[0] == '/') {
        base = "";
    } else if (path[0] == '~' && (path[1] == '/' || !path[1])) {
        base = path_home();
        path++;
    } else if (!base) {
        base = getcwd(current, sizeof current);
    }
    if (!base) return NULL;

    char *joined = arena_printf(arena, "%s/%s", base, path);
    size_t len = 0;
    for (struct str rest = str_of(joined); rest.len;) {
        struct str part = str_take(&rest, '/');
        if (part.len == 0 || str_eq(part, STR("."))) continue;
        memmove(joined + len + 1, part.ptr, part.len);
        joined[len] = '/';
        len += part.len + 1;
    }
    joined[MAX(len, 1)] = '\0';
    return joined;
}

char *path_parent(struct arena *arena, const char *path) {
    struct str whole = str_of(path);
    size_t len = whole.len - str_after_last(whole, '/').len;
    return arena_copy(arena, str_first(whole, len > 1 ? len - 1 : len));
}

static bool is_program(const char *path) {
    struct stat info;
    return path && stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

char *path_find_program(struct arena *arena, const char *base, const char *name) {
    if (strchr(name, '/')) {
        char *path = path_absolute(arena, base, name);
        return is_program(path) ? path : NULL;
    }
    const char *folders = getenv("PATH");
    for (struct str rest = str_of(folders ? folders : "/usr/local/bin:/usr/bin:/bin"); rest.len;) {
        struct str folder = str_take(&rest, ':');
        if (!str_starts(folder, STR("/"))) continue; /* The current folder is not trusted. */
        char *path = path_absolute(arena, arena_copy(arena, folder), name);
        if (is_program(path)) return path;
    }
    return NULL;
}

bool path_is_within(const char *path, const char *folder) {
    size_t len = strlen(folder);
    return strncmp(path, folder, len) == 0 && (len == 1 || !path[len] || path[len] == '/');
}
