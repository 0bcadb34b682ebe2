#include "os/confine_syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/str.h"

#define INT_BITS 0xffffffffU
#define SOCKET_TYPE_BITS 0xf
#define WRITING_FLAGS (O_ACCMODE | O_CREAT | O_TRUNC)

/* By name, since each architecture lacks some. Nothing here starts a program or a process, reaches
 * into another, or changes a file's mode or owner, which Landlock would not stop. */
static const char plain_calls[] =
    "read write readv writev pread64 pwrite64 preadv pwritev lseek _llseek close dup dup2 dup3 "
    "pipe pipe2 splice eventfd2 "
    "accept accept4 connect bind shutdown getsockname getpeername getsockopt setsockopt "
    "send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg "
    "epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 poll ppoll "
    "ppoll_time64 timerfd_create timerfd_settime timerfd_settime64 "
    "stat stat64 lstat lstat64 fstat fstat64 newfstatat fstatat64 statx statfs "
    "statfs64 fstatfs fstatfs64 access faccessat faccessat2 readlink readlinkat getdents "
    "getdents64 getcwd "
    "brk mmap mmap2 munmap mremap mprotect madvise mlock munlock "
    "futex futex_time64 set_robust_list rseq membarrier sched_yield sched_getaffinity getcpu "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigreturn rt_sigtimedwait rt_sigtimedwait_time64 "
    "sigaltstack restart_syscall wait4 exit exit_group "
    "clock_gettime clock_gettime64 clock_getres gettimeofday time nanosleep clock_nanosleep "
    "clock_nanosleep_time64 getrandom getpid gettid getuid geteuid getgid getegid getuid32 "
    "geteuid32 getgid32 getegid32 uname sysinfo getrusage getrlimit ugetrlimit";

/* For a broker that keeps the store itself. */
static const char store_calls[] =
    "open openat flock inotify_init1 inotify_add_watch inotify_rm_watch "
    "mkdir mkdirat unlink unlinkat rename renameat renameat2 link linkat "
    "ftruncate ftruncate64 fallocate fsync fdatasync msync fadvise64 fadvise64_64";

/* LeakSanitizer stops the threads from a process of its own. */
static const char leak_check_calls[] = "clone ptrace prctl getppid";
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern void __lsan_do_leak_check(void) __attribute__((weak));

/* Allows a call whose first arguments have those values under those masks. */
struct narrow_call {
    int number;
    struct {
        uint64_t mask, value;
    } arguments[3];
};

static int allow_named(scmp_filter_ctx filter, const char *names) {
    int failure = 0;
    for (struct str rest = str_of(names); rest.len && !failure;) {
        char name[32];
        str_copy(name, sizeof name, str_take(&rest, ' '));
        int number = seccomp_syscall_resolve_name(name);
        if (number != __NR_SCMP_ERROR)
            failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
    }
    return failure;
}

static int allow_narrow(scmp_filter_ctx filter, const struct narrow_call *call) {
    struct scmp_arg_cmp checks[COUNT(call->arguments)];
    unsigned count = 0;
    for (unsigned i = 0; i < COUNT(checks); i++)
        if (call->arguments[i].mask)
            checks[count++] = (struct scmp_arg_cmp){i, SCMP_CMP_MASKED_EQ, call->arguments[i].mask,
                                                    call->arguments[i].value};
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call->number, count, checks);
}

/* Not F_SETOWN or F_SETSIG, by which a descriptor sends any signal to any process of the user's. */
static int allow_fcntl(scmp_filter_ctx filter) {
    static const unsigned commands[] = {F_DUPFD,      F_DUPFD_CLOEXEC, F_GETFD,     F_SETFD,
                                        F_GETFL,      F_SETFL,         F_GETLK,     F_SETLK,
                                        F_SETLKW,     F_OFD_GETLK,     F_OFD_SETLK, F_OFD_SETLKW,
                                        F_GETPIPE_SZ, F_SETPIPE_SZ};
    int failure = 0;
    for (size_t i = 0; i < 2 * COUNT(commands) && !failure; i++) {
        struct narrow_call call = {i % 2 ? SCMP_SYS(fcntl64) : SCMP_SYS(fcntl),
                                   {{0}, {INT_BITS, commands[i / 2]}}};
        failure = allow_narrow(filter, &call);
    }
    return failure;
}

static int allow_all(scmp_filter_ctx filter, const struct confine_needs *needs) {
    /* No Unix socket can be connected anew: that would reach Docker's, or systemd's. */
    const struct narrow_call calls[] = {
        {SCMP_SYS(socket), {{INT_BITS, AF_INET}, {SOCKET_TYPE_BITS, SOCK_STREAM}, {INT_BITS, 0}}},
        {SCMP_SYS(socket), {{INT_BITS, AF_INET6}, {SOCKET_TYPE_BITS, SOCK_STREAM}, {INT_BITS, 0}}},
        {SCMP_SYS(socket),
         {{INT_BITS, AF_INET}, {SOCKET_TYPE_BITS, SOCK_STREAM}, {INT_BITS, IPPROTO_TCP}}},
        {SCMP_SYS(socket),
         {{INT_BITS, AF_INET6}, {SOCKET_TYPE_BITS, SOCK_STREAM}, {INT_BITS, IPPROTO_TCP}}},
        {SCMP_SYS(socket), {{INT_BITS, AF_INET}, {SOCKET_TYPE_BITS, SOCK_DGRAM}}},
        {SCMP_SYS(socket), {{INT_BITS, AF_INET6}, {SOCKET_TYPE_BITS, SOCK_DGRAM}}},
        {SCMP_SYS(socket), {{INT_BITS, AF_NETLINK}, {0}, {INT_BITS, NETLINK_ROUTE}}},
        {SCMP_SYS(socketpair), {{INT_BITS, AF_UNIX}, {SOCKET_TYPE_BITS, SOCK_STREAM}}},
        {SCMP_SYS(clone), {{CLONE_THREAD, CLONE_THREAD}}},
        {SCMP_SYS(tgkill), {{INT_BITS, (uint64_t)getpid()}}},
        {SCMP_SYS(prctl), {{INT_BITS, PR_SET_NAME}}},
        {SCMP_SYS(prlimit64), {{INT_BITS, 0}}},
        {SCMP_SYS(ioctl), {{0}, {INT_BITS, FIONREAD}}},
        {SCMP_SYS(ioctl), {{0}, {INT_BITS, FIONBIO}}},
        {SCMP_SYS(ioctl), {{0}, {INT_BITS, TIOCOUTQ}}},
        {SCMP_SYS(ioctl), {{0}, {INT_BITS, TCGETS}}},
        {SCMP_SYS(ioctl), {{0}, {INT_BITS, SIOCGIFINDEX}}},
    };
    static const struct narrow_call syslog = {
        SCMP_SYS(socket), {{INT_BITS, AF_UNIX}, {SOCKET_TYPE_BITS, SOCK_DGRAM}}};
    int failure = allow_named(filter, plain_calls);
    if (!failure) failure = allow_fcntl(filter);
    if (!failure && __lsan_do_leak_check) failure = allow_named(filter, leak_check_calls);
    for (size_t i = 0; i < COUNT(calls) && !failure; i++) failure = allow_narrow(filter, &calls[i]);
    static const struct narrow_call reading[] = {
        {SCMP_SYS(open), {{0}, {WRITING_FLAGS, O_RDONLY}}},
        {SCMP_SYS(openat), {{0}, {0}, {WRITING_FLAGS, O_RDONLY}}}};
    if (!failure && needs->to_write.count) failure = allow_named(filter, store_calls);
    for (size_t i = 0; i < COUNT(reading) && !failure && !needs->to_write.count; i++)
        failure = allow_narrow(filter, &reading[i]);
    return !failure && needs->has_syslog ? allow_narrow(filter, &syslog) : failure;
}

bool confine_syscalls(const struct confine_needs *needs, struct error *err) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int failure = filter ? allow_all(filter, needs) : -ENOMEM;
    if (!failure) failure = seccomp_load(filter);
    seccomp_release(filter);
    return !failure || error_sys(err, -failure, "cannot apply seccomp");
}
