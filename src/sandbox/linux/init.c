#include "sandbox/linux/init.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "os/kernel.h"
#include "sandbox/linux/channel.h"
#include "sandbox/linux/leftovers.h"
#include "sandbox/linux/mounts.h"
#include "sandbox/linux/netlink.h"

#define EXIT_NOT_STARTED 125
/* The command's pid lies in this range, which is below the usual least pid_max. Its size is prime,
 * and the stride is near its golden section, so runs that start together lie far apart. */
#define PID_LEAST 1000
#define PID_RANGE 29989
#define PID_STRIDE 18534

struct init {
    const struct sandbox_spec *spec;
    int channel, requests, publisher, first_input;
    struct publications published;
    pid_t command;
    sigset_t first_mask;
    struct sock_fprog filter;
    struct arena arena;
    struct error err;
};

static _Noreturn void give_up(const struct init *init, int number) {
    note_send(init->channel, &(struct note){NOTE_FAILED, number, init->err}, -1, -1);
    _exit(EXIT_NOT_STARTED);
}

static void insist(struct init *init, bool done, const char *what) {
    if (done) return;
    int why = errno;
    error_format_sys(&init->err, why, "cannot %s", what);
    give_up(init, why);
}

static void tell(const struct init *init, enum note_kind kind, int number, int fd) {
    if (!note_send(init->channel, &(struct note){kind, number}, fd, -1)) _exit(EXIT_NOT_STARTED);
}

static bool is_needed(const struct init *init, int fd) {
    for (size_t i = 0; i < init->spec->published.count; i++)
        if (init->spec->published.items[i].listener == fd) return true;
    return fd == init->channel;
}

/* Whatever else postern inherited could be a socket or a folder of the host. */
static void forget_host(struct init *init) {
    const struct sandbox_spec *spec = init->spec;
    int last = init->channel;
    for (int fd = 0; fd < 3; fd++)
        insist(init, spec->streams[fd] < 3 || dup2(spec->streams[fd], fd) == fd, "redirect");
    for (size_t i = 0; i < spec->published.count; i++)
        last = MAX(last, spec->published.items[i].listener);
    for (int fd = 3; fd < last; fd++)
        if (!is_needed(init, fd)) close(fd);
    insist(init, close_range((unsigned)last + 1, ~0U, 0) == 0, "close descriptors");
    for (char **each = environ; *each; each++) explicit_bzero(*each, strlen(*each));
}

/* Through /dev/stdin, a file that was given for reading could be opened anew for writing, on the
 * host's mount. Returns the first descriptor, whose offset is kept for whoever shares it, or -1. */
static int seal_input(int fd) {
    char path[PATH_MAX];
    struct stat given;
    if (fstat(fd, &given) != 0 || !S_ISREG(given.st_mode) ||
        (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY || !fd_path(fd, path))
        return -1;
    AUTO(fd_close) int mount = mounts_copy_read_only(path);
    AUTO(fd_close) int sealed = fd_reopen(mount, O_RDONLY);
    if (!fd_is_same_file(sealed, fd))
        return -1; /* It has no name, as for a here-document, or the user cannot open it. */
    lseek(sealed, lseek(fd, 0, SEEK_CUR), SEEK_SET);
    int first = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    dup2(sealed, fd);
    return first;
}

static void open_network(struct init *init) {
    const struct network_plan *plan = &init->spec->network;
    struct network_sockets sockets = {0};
    struct note lack = {NOTE_NO_CAPTURE};
    insist(init, unshare(CLONE_NEWNET) == 0, "make a network namespace");
    if (!network_open(plan, &init->arena, &sockets, &init->err)) give_up(init, errno);
    if (plan->captures && !network_capture(&init->arena, &sockets, &lack.text))
        note_send(init->channel, &lack, -1, -1);
    int ends[2];
    insist(init, socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0,
           "publish ports");
    init->publisher = ends[0];
    ARENA_PUSH(&init->arena, &sockets, (struct network_socket){SOCKET_PUBLISHED, ends[1]});
    for (size_t i = 0; i < sockets.count; i++) {
        tell(init, NOTE_SOCKET, (int)sockets.items[i].role, sockets.items[i].fd);
        close(sockets.items[i].fd);
    }
}

/* In a namespace of its own a program can shed the pins, which only the supervisor then holds. And
 * there uid 0 could mount the kernel's settings afresh, and write them. */
static void limit_nesting(struct init *init) {
    insist(init,
           (init->spec->filter.watches_files && geteuid() != 0) ||
               write_setting("/proc/sys/user/max_user_namespaces", "0"),
           "forbid nested namespaces");
}

static void open_requests(struct init *init) {
    int ends[2];
    insist(init, socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "take requests");
    init->requests = ends[0];
    tell(init, NOTE_REQUESTS, 0, ends[1]);
    close(ends[1]);
}

/* Programs name files in shared folders by their pid, which would be the same in every run. A
 * kernel without this setting starts at 2. */
static void choose_pids(pid_t on_host) {
    char last[16];
    snprintf(last, sizeof last, "%d", PID_LEAST + on_host % PID_RANGE * PID_STRIDE % PID_RANGE);
    write_setting("/proc/sys/kernel/ns_last_pid", last);
}

static void drop_privileges(struct init *init) {
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;) capability++;
    insist(init,
           errno == EINVAL && prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) == 0 &&
               drop_capabilities() && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
               prctl(PR_SET_DUMPABLE, 0) == 0,
           "drop privileges");
}

static char **await_environment(struct init *init) {
    struct fd_message fd_message;
    struct buf text = buf_with_limit(INIT_ENVIRONMENT_MAX);
    struct strings variables = {0};
    if (note_receive(init->channel, &fd_message).kind != NOTE_GO ||
        !fd_read_all(fd_message.fds[0], &text))
        _exit(EXIT_NOT_STARTED);
    for (struct str rest = buf_view(&text); rest.len;)
        ARENA_PUSH(&init->arena, &variables, str_take(&rest, '\0').ptr);
    return strings_to_argv(&init->arena, &variables);
}

/* Once the filter is on, sendmsg would wait for a supervisor that has no listener yet. So the init
 * sends it, from the table of descriptors that the two share until then. */
static _Noreturn void become_command(struct init *init, int to_init) {
    tell(init, NOTE_HELLO, 0, -1);
    insist(init, setpgid(0, 0) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0, "start the command");
    int listener = syscall_filter_install(&init->spec->filter, &init->filter);
    insist(init, listener >= 0, "install the seccomp filter");
    if (unshare(CLONE_FILES) != 0 || write(to_init, &listener, sizeof listener) < 0)
        _exit(EXIT_NOT_STARTED);
    environ = await_environment(init);
    sigprocmask(SIG_SETMASK, &init->first_mask, NULL);
    execvp(init->spec->argv[0], init->spec->argv);
    struct note failure = {NOTE_NO_EXEC, errno};
    fd_write_all(init->channel, (struct str){(const char *)&failure, sizeof failure});
    _exit(EXIT_NOT_STARTED);
}

static void start_command(struct init *init, int children) {
    int ends[2], listener = 0;
    insist(init, pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0, "start the command");
    init->command = fork_with(CLONE_FILES);
    if (init->command == 0) become_command(init, ends[1]);
    insist(init, init->command > 0, "start the command");
    poll((struct pollfd[]){{ends[0], POLLIN}, {children, POLLIN}}, 2, -1);
    if (read(ends[0], &listener, sizeof listener) != sizeof listener) _exit(EXIT_NOT_STARTED);
    AUTO(fd_close) int diagnostics = listener ? netlink_open_diagnostics() : -1;
    insist(init, !listener || diagnostics >= 0, "list Unix sockets");
    note_send(init->channel, &(struct note){NOTE_READY}, listener ? listener : -1, diagnostics);
    if (listener) close(listener);
    close_range(init->first_input < 0 ? STDIN_FILENO : STDOUT_FILENO, STDERR_FILENO, 0);
}

/* The last field of loadavg is the pid that this namespace gave out last. */
static int count_started(pid_t first) {
    AUTO(buf_free) struct buf text = buf_with_limit(KIB);
    struct error ignored;
    uint64_t last;
    bool is_known =
        file_read("/proc/loadavg", &text, &ignored) &&
        str_to_number(str_trim(str_after_last(buf_view(&text), ' ')), 10, INT_MAX, &last);
    return is_known && (pid_t)last >= first ? (pid_t)last - first + 1 : INT_MAX;
}

static void reap(const struct init *init, int children) {
    struct signalfd_siginfo ignored;
    int status;
    if (read(children, &ignored, sizeof ignored) < 0) return;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        if (pid != init->command) continue;
        if (WIFSTOPPED(status)) {
            tell(init, NOTE_STOPPED, WSTOPSIG(status), -1);
            continue;
        }
        /* A command that was killed could not have ended its own. */
        struct note left = WIFEXITED(status) ? leftovers_await(children) : (struct note){0};
        if (left.number) note_send(init->channel, &left, -1, -1);
        do kill(-1, SIGKILL);
        while (waitpid(-1, NULL, __WALL) > 0);
        if (init->first_input >= 0)
            lseek(init->first_input, lseek(STDIN_FILENO, 0, SEEK_CUR), SEEK_SET);
        if (status) tell(init, NOTE_STARTED, count_started(init->command), -1);
        tell(init, NOTE_ENDED, status, -1);
        _exit(EXIT_SUCCESS);
    }
}

static void let_in(const struct init *init, const struct publication *publication) {
    AUTO(fd_close)
    int client = accept4(publication->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    AUTO(fd_close) int server = client < 0 ? -1 : network_reach(publication->port);
    if (server >= 0) fd_message_send(init->publisher, STR("."), client, server);
}

/* On failure, errno says why. */
static bool fulfil(struct init *init, const struct note *request, int *given, int answer[2]) {
    uint16_t port = (uint16_t)request->number;
    errno = EINVAL;
    if (request->kind == NOTE_NAMESPACE)
        return (answer[0] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) >= 0 &&
               (answer[1] = open("/", O_PATH | O_CLOEXEC)) >= 0;
    if (!init->spec->network.is_own) return false;
    if (request->kind == NOTE_LISTEN) return network_listen(port, &init->arena, answer);
    if (request->kind != NOTE_PUBLISH || *given < 0) return false;
    ARENA_PUSH(&init->arena, &init->published, (struct publication){fd_take(given), port});
    return true;
}

static void take_request(struct init *init) {
    struct fd_message given;
    struct note request = note_receive(init->requests, &given);
    int answer[2] = {-1, -1};
    if (request.kind == NOTE_NONE) _exit(EXIT_NOT_STARTED); /* postern is gone. */
    int failure = fulfil(init, &request, &given.fds[1], answer) ? 0 : errno;
    note_send(given.fds[0], &(struct note){NOTE_ANSWER, failure}, failure ? -1 : answer[0],
              answer[1]);
    for (size_t i = 0; i < COUNT(answer); i++) {
        fd_close(&given.fds[i]);
        fd_close(&answer[i]);
    }
}

/* Returns when the listeners may have changed. */
static void serve(struct init *init, int children) {
    enum { AT_CHILDREN, AT_CHANNEL, AT_REQUESTS, AT_LISTENERS };
    AUTO(arena_free) struct arena arena = {0};
    size_t count = init->published.count;
    struct pollfd *waits = arena_alloc(&arena, AT_LISTENERS + count, sizeof *waits);
    waits[AT_CHILDREN] = (struct pollfd){children, POLLIN};
    waits[AT_CHANNEL] = (struct pollfd){init->channel, POLLRDHUP};
    waits[AT_REQUESTS] = (struct pollfd){init->requests, POLLIN};
    for (size_t i = 0; i < count; i++)
        waits[AT_LISTENERS + i] = (struct pollfd){init->published.items[i].listener, POLLIN};
    while (!waits[AT_REQUESTS].revents) {
        if (poll(waits, AT_LISTENERS + count, -1) < 0) continue;
        if (waits[AT_CHANNEL].revents) _exit(EXIT_NOT_STARTED);
        if (waits[AT_CHILDREN].revents) reap(init, children);
        for (size_t i = 0; i < count; i++) {
            struct publication *publication = &init->published.items[i];
            if (waits[AT_LISTENERS + i].revents & POLLHUP) {
                close(publication->listener);
                *publication = init->published.items[--init->published.count];
                return;
            }
            if (waits[AT_LISTENERS + i].revents) let_in(init, publication);
        }
    }
    take_request(init);
}

void init_run(const struct sandbox_spec *spec, int channel) {
    struct init init = {
        .spec = spec, .channel = channel, .publisher = -1, .published = spec->published};
    struct fd_message fd_message;
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, &init.first_mask);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    forget_host(&init);
    if (!syscall_filter_build(&spec->filter, &init.arena, &init.filter, &init.err))
        give_up(&init, 0);
    struct note mapped = note_receive(channel, &fd_message);
    if (mapped.kind != NOTE_MAPPED) _exit(EXIT_NOT_STARTED);

    if (spec->network.is_own) open_network(&init);
    limit_nesting(&init);
    choose_pids(mapped.number);
    init.first_input = seal_input(STDIN_FILENO);
    int own_folder = mounts_enter(spec->mounts, &init.err);
    if (own_folder < 0) give_up(&init, errno);
    tell(&init, NOTE_OWN_FOLDER, 0, own_folder);
    close(own_folder);
    open_requests(&init);
    drop_privileges(&init);
    if (chdir(spec->folder) != 0) {
        error_format_sys(&init.err, errno, "cannot enter %s", spec->folder);
        give_up(&init, 0);
    }
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    int children = signalfd(-1, &signals, SFD_CLOEXEC);
    insist(&init, children >= 0, "watch the command");
    start_command(&init, children);
    for (;;) serve(&init, children);
}
