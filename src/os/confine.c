#include "os/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/landlock.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "os/confine_syscalls.h"
#include "os/kernel.h"

/* What came after the oldest headers that we build with, and the ABI that has it. */
#define FILES_OF_ABI_1 ((1ULL << 13) - 1)
#define FILE_REFER (1ULL << 13)        /* 2 */
#define FILE_TRUNCATE (1ULL << 14)     /* 3 */
#define NET_BIND_TCP (1ULL << 0)       /* 4 */
#define SCOPE_SOCKETS_AND_SIGNALS 3ULL /* 6 */

#define READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITE                                                                \
    (READ | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_FILE | \
     LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR | FILE_REFER | FILE_TRUNCATE)

#define OF_FILES (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | FILE_TRUNCATE)

struct ruleset {
    uint64_t files, network, scopes;
};

static bool become(const char *user, const char *state_dir, struct error *err) {
    AUTO(arena_free) struct arena arena = {0};
    const struct passwd *entry = getpwnam(user);
    if (!entry) return error_set(err, "there is no user %s; add it, or correct the user key", user);
    uid_t uid = entry->pw_uid;
    gid_t gid = entry->pw_gid;
    if (uid == getuid() && uid == geteuid()) return true;
    if (initgroups(user, gid) != 0)
        return error_set(err, "cannot become %s: %s; start as root, or remove the user key", user,
                         strerror(errno));
    if (!dir_create(path_parent(&arena, state_dir), 0755, err)) return false;
    if (mkdir(state_dir, 0700) == 0 && lchown(state_dir, uid, gid) != 0)
        return error_sys(err, errno, "cannot give %s to %s", state_dir, user);
    if (setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0)
        return error_sys(err, errno, "cannot become %s", user);
    prctl(PR_SET_DUMPABLE, 0); /* A change of user resets it. */
    return access(state_dir, R_OK | W_OK | X_OK) == 0 ||
           error_set(err, "%s cannot use %s: %s; give it to that user, or set state_dir", user,
                     state_dir, strerror(errno));
}

bool confine_drop_privileges(const char *user, const char *state_dir, struct error *err) {
    if (user && !become(user, state_dir, err)) return false;
    return (drop_capabilities() && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
           error_sys(err, errno, "cannot drop privileges");
}

static bool allow(int ruleset, const char *path, uint64_t rights) {
    AUTO(fd_close) int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0) return false;
    struct landlock_path_beneath_attr rule = {S_ISDIR(info.st_mode) ? rights : rights & OF_FILES,
                                              fd};
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

struct read_rules {
    int ruleset;
    char state_dir[PATH_MAX]; /* Its real path. Empty once there is nothing to warn of. */
};

/* Landlock cannot take a folder out of one that it has opened. */
static void allow_reading(struct read_rules *rules, const char *path) {
    char real[PATH_MAX];
    if (!allow(rules->ruleset, path, READ) || !rules->state_dir[0] || !realpath(path, real) ||
        !path_is_within(rules->state_dir, real))
        return;
    log_line(
        "the state folder lies in %s, which the broker must be able to read, so its undo data, "
        "trash and keys are not shut to the broker; move %s, and name it in state_dir",
        real, rules->state_dir);
    rules->state_dir[0] = '\0';
}

/* A rule holds for a file, not for its name. resolv.conf, hosts and the roots get replaced while
 * the broker runs, so their whole folders are opened. The rest of /usr may hold a workspace. */
static void allow_system(struct read_rules *rules) {
    static const char *const places[] = {"/etc",
                                         "/usr/lib",
                                         "/usr/lib64",
                                         "/usr/share",
                                         "/usr/local/lib",
                                         "/usr/local/lib64",
                                         "/usr/local/share",
                                         "/lib",
                                         "/lib64",
                                         "/nix/store",
                                         "/sys/devices/system/cpu",
                                         "/dev/urandom",
                                         "/run/systemd/resolve",
                                         "/run/NetworkManager",
                                         "/run/resolvconf",
                                         "/var/lib/ca-certificates"};
    static const char *const links[] = {"/etc/resolv.conf", "/etc/hosts"};
    AUTO(arena_free) struct arena arena = {0};
    for (size_t i = 0; i < COUNT(places); i++) allow_reading(rules, places[i]);
    for (size_t i = 0; i < COUNT(links); i++) {
        char target[PATH_MAX];
        if (!realpath(links[i], target)) continue;
        const char *folder = path_parent(&arena, target);
        allow_reading(rules, strcmp(folder, "/") == 0 ? target : folder);
    }
    allow(rules->ruleset, "/proc/self/exe", READ); /* For a stack trace. */
}

/* A folder of roots is mostly links, which may lead anywhere. */
static void allow_with_links(struct read_rules *rules, const char *path) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO(dir_close) DIR *dir = opendir(path);
    allow_reading(rules, path);
    for (const struct dirent *file; dir && (file = readdir(dir));)
        if (file->d_type == DT_LNK)
            allow(rules->ruleset, arena_printf(&arena, "%s/%s", path, file->d_name), READ);
}

static bool restrict_files(const struct confine_needs *needs, long abi, struct error *err) {
    struct ruleset handled = {
        FILES_OF_ABI_1 | (abi >= 2 ? FILE_REFER : 0) | (abi >= 3 ? FILE_TRUNCATE : 0),
        abi >= 4 ? NET_BIND_TCP : 0, abi >= 6 ? SCOPE_SOCKETS_AND_SIGNALS : 0};
    AUTO(fd_close)
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0) return error_sys(err, errno, "cannot apply Landlock");
    for (size_t i = 0; i < needs->to_write.count; i++)
        if (!allow(ruleset, needs->to_write.items[i], WRITE & handled.files))
            return error_sys(err, errno, "cannot confine the broker to %s",
                             needs->to_write.items[i]);
    /* It stays open, or the kernel could forget the folder, and the rule with it. */
    if (!needs->to_write.count && open("/proc/self", O_PATH | O_CLOEXEC) >= 0)
        allow(ruleset, "/proc/self", READ);
    else allow(ruleset, "/proc", READ);
    struct read_rules rules = {ruleset};
    if (needs->state_dir && !realpath(needs->state_dir, rules.state_dir)) rules.state_dir[0] = '\0';
    allow_system(&rules);
    for (size_t i = 0; i < needs->to_read.count; i++)
        allow_with_links(&rules, needs->to_read.items[i]);
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ||
           error_sys(err, errno, "cannot apply Landlock");
}

bool confine_self(const struct confine_needs *needs, struct error *err) {
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    bool has_seccomp = prctl(PR_GET_SECCOMP) >= 0;
    if (abi < 1 || !has_seccomp)
        log_line("this kernel offers no %s, so the broker confines itself without",
                 abi >= 1      ? "seccomp"
                 : has_seccomp ? "Landlock"
                               : "Landlock or seccomp");
    return ((abi < 1 || restrict_files(needs, abi, err)) &&
            (!has_seccomp || confine_syscalls(needs, err))) ||
           error_hint(err, "to go without, set confine: false");
}
