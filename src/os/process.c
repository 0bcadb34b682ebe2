#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "os/program.h"

#define LOOK_MS 20

/* Waits for the exit, not for the end of the output: a daemon that the program started may keep
 * the pipe open. False: out of time, or too much output. */
static bool collect(pid_t pid, int out, uint64_t timeout_ms, struct buf *output, int *status) {
    AUTO(fd_close) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0); /* Since Linux 5.3. */
    bool open = true;
    for (uint64_t deadline = clock_steady_ms() + timeout_ms; clock_steady_ms() < deadline;) {
        bool exited = waitpid(pid, status, WNOHANG) == pid;
        if (open && fd_read_all(out, output)) open = false;
        if (exited) return true;
        if (output->failed) break;
        poll((struct pollfd[]){{open ? out : -1, POLLIN}, {pidfd, POLLIN}}, 2, LOOK_MS);
    }
    kill(pid, SIGKILL);
    waitpid(pid, status, 0);
    return false;
}

bool process_run(char *const argv[], struct str input, uint64_t timeout_ms, struct buf *output,
                 struct error *err) {
    return process_run_in(NULL, argv, input, timeout_ms, output, err);
}

bool process_run_in(char *const environment[], char *const argv[], struct str input,
                    uint64_t timeout_ms, struct buf *output, struct error *err) {
    AUTO(fd_close) int in = memfd_create("input", MFD_CLOEXEC);
    int ends[2];
    if (in < 0 || !fd_write_all(in, input) || lseek(in, 0, SEEK_SET) != 0 ||
        pipe2(ends, O_CLOEXEC) != 0)
        return error_sys(err, errno, "cannot run %s", argv[0]);
    AUTO(fd_close) int out = ends[0];
    pid_t pid = 0;
    int status = 0;
    bool has_started = program_start(
        &(struct program){argv, environment, {in, ends[1], PROGRAM_NO_STREAM}}, &pid, err);
    close(ends[1]);
    if (!has_started) return false;

    fcntl(out, F_SETFL, O_NONBLOCK);
    bool ended = collect(pid, out, timeout_ms, output, &status);
    if (output->failed)
        return error_set(err, "%s printed over %zu KiB", argv[0], output->limit / KIB);
    if (!ended)
        return error_set(err, "%s did not end within %u s", argv[0],
                         (unsigned)(timeout_ms / SECOND_MS));
    if (WIFSIGNALED(status))
        return error_set(err, "%s died of signal %d", argv[0], WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           error_set(err, "%s exited with status %d", argv[0], WEXITSTATUS(status));
}
