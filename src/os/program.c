#include "os/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"

/* Every run has these read-only, root's too. The rest of /usr and /opt may hold a workspace. */
static const char *const system_folders[] = {
    "/bin",           "/sbin",           "/usr/bin",       "/usr/sbin",
    "/usr/lib",       "/usr/lib64",      "/usr/libexec",   "/usr/share",
    "/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/nix/store",
};

/* The path is real. A run has no more rights than its user. */
static bool is_beyond_runs(struct arena *arena, const char *path) {
    for (size_t i = 0; i < COUNT(system_folders); i++)
        if (path_is_within(path, system_folders[i])) return true;
    for (;; path = path_parent(arena, path)) {
        struct stat info;
        if (stat(path, &info) != 0 || info.st_uid == geteuid() || access(path, W_OK) == 0)
            return false;
        if (!path[1]) return true;
    }
}

/* The real path, or NULL if a run could have written what is there. */
static const char *resolve_trusted(struct arena *arena, const char *path) {
    char real[PATH_MAX];
    if (path[0] != '/' || !realpath(path, real) || !is_beyond_runs(arena, real)) return NULL;
    return arena_copy(arena, str_of(real));
}

static struct str search_path(struct arena *arena) {
    return str_of(arena_printf(arena, "%.*s:" SYSTEM_PATH, STR_ARG(str_of(getenv("PATH")))));
}

/* The program keeps its own name, by which some decide what to do. */
static char *trusted_program(struct arena *arena, const char *path) {
    const char *folder = resolve_trusted(arena, path_parent(arena, path));
    char *program = folder ? path_absolute(arena, folder, strrchr(path, '/') + 1) : NULL;
    return program && resolve_trusted(arena, program) ? program : NULL;
}

char *program_find(struct arena *arena, const char *name, struct error *err) {
    const char *passed_over = NULL;
    for (struct str rest = search_path(arena); rest.len;) {
        const char *folder = arena_copy(arena, str_take(&rest, ':'));
        const char *path = strchr(name, '/') ? name : arena_printf(arena, "%s/%s", folder, name);
        if (path[0] != '/' || !(path = path_find_program(arena, "/", path))) continue;
        char *program = trusted_program(arena, path);
        if (program) return program;
        if (!passed_over) passed_over = path;
    }
    if (passed_over)
        error_format(err,
                     "%s is not started, since a run could have written it; install it in a "
                     "system folder such as /usr/local/bin",
                     passed_over);
    else error_format(err, "cannot find the program %s; install it", name);
    return NULL;
}

static bool has_variable(const struct strings *variables, const char *variable) {
    struct str name = str_until(str_of(variable), "=");
    for (size_t i = 0; i < variables->count; i++)
        if (str_eq(str_until(str_of(variables->items[i]), "="), name)) return true;
    return false;
}

char **program_environment(struct arena *arena, const char *const extra[]) {
    struct strings variables = {0};
    const char *path = NULL;
    for (struct str rest = search_path(arena); rest.len;) {
        const char *folder = resolve_trusted(arena, arena_copy(arena, str_take(&rest, ':')));
        if (folder) path = path ? arena_printf(arena, "%s:%s", path, folder) : folder;
    }
    for (; extra && *extra; extra++) ARENA_PUSH(arena, &variables, *extra);
    if (!has_variable(&variables, "PATH"))
        ARENA_PUSH(arena, &variables, arena_printf(arena, "PATH=%s", path ? path : SYSTEM_PATH));
    const struct strings replaced = variables;
    for (char **each = environ; *each; each++)
        if (!has_variable(&replaced, *each)) ARENA_PUSH(arena, &variables, *each);
    ARENA_PUSH(arena, &variables, NULL);
    return (char **)variables.items;
}

static bool plan_descriptors(const struct program *program, posix_spawn_file_actions_t *actions) {
    bool has_extra = program->extra_fd > STDERR_FILENO;
    for (int fd = 0; fd < 3; fd++)
        if (program->streams[fd] == PROGRAM_NO_STREAM
                ? posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0)
                : posix_spawn_file_actions_adddup2(actions, program->streams[fd], fd))
            return false;
    return (!has_extra || posix_spawn_file_actions_adddup2(actions, program->extra_fd, 3) == 0) &&
           posix_spawn_file_actions_addclosefrom_np(actions, 3 + has_extra) == 0 &&
           posix_spawn_file_actions_addchdir_np(actions, "/") == 0;
}

bool program_start(const struct program *program, pid_t *pid, struct error *err) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (program->is_detached ? POSIX_SPAWN_SETSID : 0));
    int failure = plan_descriptors(program, &actions)
                      ? posix_spawn(pid, program->argv[0], &actions, &attributes, program->argv,
                                    program->environment ? program->environment : environ)
                      : ENOMEM;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return !failure || error_sys(err, failure, "cannot run %s", program->argv[0]);
}
