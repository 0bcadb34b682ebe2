/* What the standalone broker can still do once it has confined itself, and what its helper gives.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "config/sources.h"
#include "os/confine.h"
#include "os/privsep.h"
#include "support.h"

#define EXPECT(condition) \
    if (!(condition)) return #condition

/* Returns what was not so, or NULL. */
static const char *try_confined(const char *state_dir, const char *outside) {
    struct error err;
    EXPECT(confine_drop_privileges(NULL, state_dir, &err));
    EXPECT(confine_self(&(struct confine_needs){.to_write = {&state_dir, 1}}, &err));
    int own = open(folder_path("state/file"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    EXPECT(own >= 0 && write(own, "x", 1) == 1);
    EXPECT(open("/proc/net/dev", O_RDONLY | O_CLOEXEC) >= 0);
    EXPECT(open(outside, O_RDONLY | O_CLOEXEC) < 0 && errno == EACCES);
    EXPECT(open(folder_path("new"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600) < 0 && errno == EACCES);
    EXPECT(unlink(outside) < 0 && errno == EACCES);
    EXPECT(link(outside, folder_path("state/link")) < 0);
    EXPECT(chmod(outside, 0644) < 0 && errno == ENOSYS);
    EXPECT(fchmod(own, 0644) < 0 && errno == ENOSYS);
    EXPECT(execl("/bin/false", "false", NULL) < 0 && errno == ENOSYS);
    EXPECT(kill(getppid(), 0) < 0 && errno == ENOSYS);
    EXPECT(socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == ENOSYS);
    EXPECT(socket(AF_UNIX, SOCK_DGRAM, 0) < 0 && errno == ENOSYS);
    int tcp = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    EXPECT(tcp >= 0 && listen(tcp, 1) < 0 && errno == ENOSYS);
    EXPECT(fcntl(tcp, F_SETFL, O_NONBLOCK) == 0);
    EXPECT(fcntl(tcp, F_SETOWN, getppid()) < 0 && errno == ENOSYS);
    EXPECT(fcntl(tcp, F_SETSIG, SIGKILL) < 0 && errno == ENOSYS);
    return NULL;
}

TEST(the_broker_keeps_only_its_state_folder_and_the_network) {
    const char *state_dir = folder_path("state"), *outside = folder_write("outside", STR("x"));
    int ends[2], status;
    check(mkdir(state_dir, 0700) == 0 && pipe(ends) == 0, "setting up");
    pid_t pid = fork();
    if (pid == 0) {
        const char *fault = try_confined(state_dir, outside);
        _exit(!fd_write_all(ends[1], str_of(fault ? fault : "as expected")));
    }
    close(ends[1]);
    AUTO(buf_free) struct buf said = buf_with_limit(KIB);
    check(fd_read_all(ends[0], &said) && waitpid(pid, &status, 0) == pid, "waiting");
    close(ends[0]);
    check_text(buf_view(&said), "as expected");
}

TEST(the_helper_gives_only_what_the_config_has_named) {
    const char *named = folder_write("named", STR("one")),
               *other = folder_write("other", STR("two"));
    const char *path = folder_write("c.yaml", STR("clients: [{subject: a, token: {file: named}}]\n"
                                                  "approvals: {notify: [/bin/echo, -n, hello]}\n"));
    AUTO(config_free) struct config config = {0}, again = {0};
    AUTO(buf_free) struct buf out = buf_with_limit(KIB);
    struct error err;
    check_ok(config_load(&config, path, folder, &err), err);
    check_ok(sources_start_privsep(&config, 0, &err), err);
    check_ok(privsep_read(named, &out, &err), err);
    check_ok(privsep_run(&config.notify, STR(""), MINUTE_MS, &out, &err), err);

    const char *words[] = {"/bin/echo", "-n", "other words"};
    check(!privsep_run(&(struct strings){words, 3}, STR(""), MINUTE_MS, &out, &err), "arguments");
    check(!privsep_run(&(struct strings){words, 2}, STR(""), MINUTE_MS, &out, &err), "fewer");
    check(!privsep_getenv("PATH", &out, &err), "a variable");
    check(!privsep_read(other, &out, &err), "a file");
    check_has(err.text, "the config does not name");

    folder_write("c.yaml", STR("clients: [{subject: a, token: {file: other}}]\n"));
    check_ok(config_load_again(&again, &config, &err), err);
    check_ok(privsep_read(other, &out, &err), err);
    check_text(buf_view(&out), "onehellotwo");
    privsep_stop();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_broker_keeps_only_its_state_folder_and_the_network),
        IN_FOLDER(the_helper_gives_only_what_the_config_has_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
