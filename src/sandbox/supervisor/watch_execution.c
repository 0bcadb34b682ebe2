/* Shows the observer each program before it starts. A program with threads can change what it asks
 * for after the look, so this warns early; it is no boundary. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "os/kernel.h"
#include "sandbox/supervisor/watch.h"

/* A failed exec would reach an agent's model as a bare errno. So the process exits in its place, as
 * a shell does for a command that it cannot run, and its output has the reason. */
#define REFUSED_STATUS 126
#define ARGUMENT_MAX (128 * KIB) /* The kernel's own limit. */
#define ARGUMENTS_MAX 4096       /* Those of a longer list are not shown. */
#define ARGUMENT_BYTES_MAX (2 * MIB)

static bool read_arguments(const struct notif_target *notif, uint64_t list, struct arena *arena,
                           struct strings *argv) {
    char text[ARGUMENT_MAX];
    for (size_t bytes = 0; list && argv->count < ARGUMENTS_MAX && bytes < ARGUMENT_BYTES_MAX;) {
        uintptr_t address;
        if (!notif_target_read(notif, list + argv->count * sizeof address, &address,
                               sizeof address))
            return false;
        if (!address) break;
        if (!notif_target_read_text(notif, address, text, sizeof text)) return false;
        bytes += strlen(text);
        ARENA_PUSH(arena, argv, arena_copy(arena, str_of(text)));
    }
    return true;
}

void watch_execution(struct supervisor *supervisor, struct notif_target *notif) {
    const struct observer *observer = &supervisor->plan.observer;
    unsigned first = notif->call.data.nr == SYS_execveat;
    int at = first ? (int)notif_target_argument(notif, 0) : AT_FDCWD;
    char program[PATH_MAX], folder[PATH_MAX] = "";
    struct execution execution = {.program = program,
                                  .folder = folder,
                                  .is_first = !supervisor->has_executed,
                                  .notif = notif};
    AUTO(arena_free) struct arena arena = {0};
    errno = 0;
    AUTO(fd_close)
    int file =
        observer->may_execute && notif_target_read_text(notif, notif_target_argument(notif, first),
                                                        program, PATH_MAX)
            ? notif_target_open(notif, at, program, 0)
            : -1;
    bool is_allowed = true;
    /* A search of PATH tries many names that do not exist. */
    if (file >= 0 && (program[0] || fd_path(file, program)) &&
        read_arguments(notif, notif_target_argument(notif, first + 1), &arena, &execution.argv) &&
        notif_target_folder(notif) >= 0 &&
        readlinkat(notif_target_folder(notif), "cwd", folder, sizeof folder - 1) >= 0) {
        execution.file = file;
        if (!execution.argv.count) ARENA_PUSH(&arena, &execution.argv, program);
        is_allowed = observer->may_execute(observer->context, &execution);
        supervisor->has_executed = true;
    } else if (lacked_resources()) {
        notif_target_fail(notif, errno);
        return;
    }
    if (is_allowed) notif_target_continue(notif);
    else notif_target_exit(notif, REFUSED_STATUS);
}

static int find_file(const struct execution *execution, const char *path) {
    return strcmp(path, execution->program) == 0
               ? fcntl(execution->file, F_DUPFD_CLOEXEC, 0)
               : notif_target_open(execution->notif, AT_FDCWD, path, 0);
}

bool execution_resolve(const struct execution *execution, const char *path, char *out) {
    AUTO(fd_close) int file = find_file(execution, path);
    return file >= 0 && fd_path(file, out);
}

int execution_open(const struct execution *execution, const char *path) {
    AUTO(fd_close) int file = find_file(execution, path);
    struct stat info;
    if (file < 0 || fstat(file, &info) != 0 || !S_ISREG(info.st_mode)) return -1;
    return fd_reopen(file, O_RDONLY | O_NONBLOCK);
}

void execution_tell(const struct execution *execution, struct str line) {
    AUTO(fd_close) int fd = notif_target_take(execution->notif, STDERR_FILENO);
    struct pollfd room = {fd, POLLOUT};
    if (poll(&room, 1, 0) == 1 && room.revents == POLLOUT)
        fd_write_all(fd, str_first(line, PIPE_BUF));
}

pid_t execution_process(const struct execution *execution) {
    return notif_target_process(execution->notif);
}

const char *execution_variable(const struct execution *execution, const char *name,
                               struct arena *arena) {
    const struct notif_target *notif = execution->notif;
    struct strings variables = {0};
    read_arguments(notif, notif_target_argument(notif, notif->call.data.nr == SYS_execveat ? 3 : 2),
                   arena, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        struct str rest = str_of(variables.items[i]);
        if (str_eq(str_take(&rest, '='), str_of(name))) return rest.ptr;
    }
    return NULL;
}
