#include "sandbox/linux/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "os/kernel.h"
#include "sandbox/linux/channel.h"
#include "sandbox/linux/diagnose.h"
#include "sandbox/linux/init.h"

/* root keeps every id that it has, so that files show their owners. */
static void write_map(struct buf *map, const char *name, unsigned id) {
    AUTO(buf_free) struct buf own = buf_with_limit(16 * KIB);
    struct error ignored;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/%s", name);
    if (geteuid() != 0 || !file_read(path, &own, &ignored)) buf_printf(map, "%u %u 1\n", id, id);
    for (struct str rest = buf_view(&own); rest.len;) {
        struct str line = str_trim(str_take(&rest, '\n'));
        struct str first = str_until(line, " "), count = str_after_last(line, ' ');
        buf_printf(map, "%.*s %.*s %.*s\n", STR_ARG(first), STR_ARG(first), STR_ARG(count));
    }
}

static bool set(pid_t pid, const char *name, const char *text) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return write_setting(path, text);
}

static bool map_ids(pid_t pid) {
    AUTO(buf_free) struct buf users = buf_with_limit(16 * KIB);
    AUTO(buf_free) struct buf groups = buf_with_limit(16 * KIB);
    write_map(&users, "uid_map", geteuid());
    write_map(&groups, "gid_map", getegid());
    return set(pid, "setgroups", "deny") && set(pid, "uid_map", buf_text(&users)) &&
           set(pid, "gid_map", buf_text(&groups));
}

bool sandbox_is_inside(void) { return access(OWN_FOLDER "/bin/show-url", F_OK) == 0; }

bool sandbox_check(struct error *err) {
    struct stat info;
    if (sandbox_is_inside())
        return error_set(err, "this is inside a run already, whose rules hold here too; start the "
                              "command without `postern run`");
    for (int fd = 0; fd < 3; fd++) {
        int family = AF_UNIX; /* Any other socket could be connected anew, on the host's network. */
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
        if (family != AF_UNIX || (fstat(fd, &info) == 0 && S_ISDIR(info.st_mode)))
            return error_set(err, "a standard stream is a folder or a network socket, which would "
                                  "lead out of the sandbox; give it a file or a pipe");
    }
    return true;
}

bool sandbox_start(struct sandbox *sandbox, const struct sandbox_spec *spec, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_sys(err, errno, "cannot start the sandbox");
    sandbox->channel = ends[0];
    setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    pid_t pid = fork_with(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID |
                          (spec->shares_ipc ? 0 : CLONE_NEWIPC));
    if (pid == 0) init_run(spec, ends[1]);
    fd_close(&ends[1]);
    sandbox->init = MAX(pid, 0);
    if (pid > 0 && map_ids(pid) && note_send(ends[0], &(struct note){NOTE_MAPPED, pid}, -1, -1))
        return true;
    int why = errno;
    error_format_sys(err, why, "cannot make a user namespace");
    return diagnose_explain(why, err);
}

bool sandbox_prepare(struct sandbox *sandbox, struct arena *arena, struct error *err) {
    for (;;) {
        struct fd_message fd_message;
        struct note note = note_receive(sandbox->channel, &fd_message);
        switch (note.kind) {
        case NOTE_SOCKET:
            ARENA_PUSH(arena, &sandbox->sockets,
                       (struct network_socket){note.number, fd_message.fds[0]});
            break;
        case NOTE_NO_CAPTURE:
            sandbox->no_capture = arena_copy(arena, str_of(note.text.text));
            break;
        case NOTE_OWN_FOLDER: sandbox->own_folder = fd_message.fds[0]; break;
        case NOTE_REQUESTS: sandbox->requests = fd_message.fds[0]; break;
        case NOTE_HELLO: sandbox->command = fd_message.sender; break;
        case NOTE_READY:
            sandbox->listener = fd_message.fds[0];
            sandbox->diagnostics = fd_message.fds[1];
            return sandbox->command > 0 || error_set(err, "the command's process is not known");
        case NOTE_FAILED: *err = note.text; return diagnose_explain(note.number, err);
        default: return error_set(err, "the sandbox ended as it was set up; see `postern doctor`");
        }
    }
}

bool sandbox_give(int own_folder, const char *name, struct str content, struct error *err) {
    AUTO(fd_close)
    int fd = openat(own_folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return (fd >= 0 && fd_write_all(fd, content)) ||
           error_sys(err, errno, "cannot write " OWN_FOLDER "/%s", name);
}

bool sandbox_go(const struct sandbox *sandbox, const struct strings *environment,
                struct error *err) {
    AUTO(buf_free) struct buf text = buf_with_limit(INIT_ENVIRONMENT_MAX);
    for (size_t i = 0; i < environment->count; i++)
        buf_add(&text, (struct str){environment->items[i], strlen(environment->items[i]) + 1});
    if (text.failed) return error_set(err, "the environment is over 16 MiB; unset some of it");
    AUTO(fd_close) int file = memfd_create("environment", MFD_CLOEXEC);
    return (file >= 0 && fd_write_all(file, buf_view(&text)) && lseek(file, 0, SEEK_SET) == 0 &&
            note_send(sandbox->channel, &(struct note){NOTE_GO}, file, -1)) ||
           error_sys(err, errno, "cannot start the command");
}

static void reap_init(struct sandbox *sandbox) {
    if (sandbox->init) TEMP_FAILURE_RETRY(waitpid(sandbox->init, NULL, 0));
    sandbox->init = 0;
}

void sandbox_end(struct sandbox *sandbox) {
    if (!sandbox->init || sandbox->has_ended) return;
    kill(sandbox->init, SIGKILL);
    reap_init(sandbox);
}

void sandbox_close(struct sandbox *sandbox) {
    sandbox_end(sandbox);
    fd_close(&sandbox->channel);
    fd_close(&sandbox->own_folder);
    fd_close(&sandbox->requests);
    fd_close(&sandbox->listener);
    fd_close(&sandbox->diagnostics);
    reap_init(sandbox);
}
