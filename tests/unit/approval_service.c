/* The approval service as a thread that is no loop uses it. */
#include "approval/service.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "os/thread.h"
#include "store/liveness_lock.h"
#include "support.h"

#define UPLOAD REASON_UPLOAD_CONFIRMATION_REQUIRED

static struct store store;
static struct approval_service *approvals;
static struct error err;

static int start(void **state) {
    static const struct strings no_command;
    if (folder_make(state) || !store_open(&store, folder, &err)) return -1;
    approvals = approval_service_new(&store, &no_command);
    return 0;
}

static int stop(void **state) {
    approval_service_free(approvals);
    store_close(&store);
    return folder_remove(state);
}

static struct question about(const char *host) {
    return (struct question){.about = {.reason = str_of(reason_info[UPLOAD].code),
                                       .subject = STR("agent"),
                                       .host = str_of(host)}};
}

static bool approve(struct store *in, const char *id) {
    AUTO(arena_free) struct arena arena = {0};
    struct approval result;
    struct error failure;
    return approvals_approve(in, str_of(id), &(struct grant_duration){SCOPE_ONCE}, "test", &arena,
                             &result, &failure);
}

TEST(approvals_are_spent_together_or_not_at_all) {
    struct question questions[] = {about("a.test"), about("b.test")};
    struct asked results[2];
    for (size_t i = 0; i < 2; i++) {
        assert_false(approval_service_ask_and_wait(approvals, questions, 2, -1, results));
        assert_int_equal(results[i].answer, ANSWER_UNANSWERED);
        assert_true(approve(&store, results[i].id));
    }
    assert_true(approval_service_ask_and_wait(approvals, questions, 2, -1, results));
    assert_false(approval_service_ask_and_wait(approvals, questions, 1, -1, results));
}

/* A run's broker words its questions, and an ssh:// grant opens the user's ssh-agent. */
TEST(only_an_approval_of_a_direct_connection_is_a_grant_for_its_protocol) {
    static const struct {
        enum reason reason;
        bool is_found;
    } rows[] = {{UPLOAD, false},
                {REASON_HOST_NOT_ALLOWED, false},
                {REASON_DIRECT_GRANT_REQUIRED, true},
                {REASON_PRIVATE_ADDRESS, true}};
    EACH (row, rows) {
        struct question question = about("a.test");
        struct asked result;
        char id[APPROVAL_ID_SIZE];
        question.about.subject = question.about.reason = str_of(reason_info[row->reason].code);
        question.about.protocol = STR("ssh");
        question.about.run = STR("run");
        assert_false(approval_service_ask_and_wait(approvals, &question, 1, -1, &result));
        assert_true(approve(&store, result.id));
        assert_int_equal(
            approvals_find_for_run(&store, STR("ssh"), question.about.subject, STR("run"), id),
            row->is_found);
    }
}

static void *answer_and_leave(void *liveness_lock) {
    AUTO(arena_free) struct arena arena = {0};
    struct approvals list = {0};
    struct error failure;
    while (approvals_list(&store, APPROVAL_WAITING, &arena, &list, &failure) && !list.count)
        clock_sleep_ms(5);
    if (list.count) approve(&store, list.items[0].id);
    fd_close(liveness_lock);
    return NULL;
}

TEST(it_waits_for_a_watcher_who_may_leave_with_the_answer) {
    struct question question = about("a.test");
    struct asked result;
    int liveness_lock = liveness_lock_enter(&store, LIVENESS_WATCHER);
    pthread_t watcher;
    check_ok(thread_start(&watcher, "watcher", answer_and_leave, &liveness_lock, &err), err);
    bool is_granted = approval_service_ask_and_wait(approvals, &question, 1, -1, &result);
    pthread_join(watcher, NULL);
    assert_true(is_granted);
}

TEST(a_wait_can_be_cancelled) {
    struct question question = about("a.test");
    struct asked result;
    AUTO(fd_close) int liveness_lock = liveness_lock_enter(&store, LIVENESS_WATCHER);
    AUTO(fd_close) int cancel = wakeup_open();
    wakeup_ring(cancel);
    assert_false(approval_service_ask_and_wait(approvals, &question, 1, cancel, &result));
    assert_true(result.answer <= ANSWER_WAITING);
}

static bool passes(const char *host, uint64_t party, bool may_inherit) {
    AUTO(fd_close) int wakeup = wakeup_open();
    struct question question = about(host);
    struct approval_request *approval_request =
        approval_service_ask(approvals, &question,
                             &(struct approval_request_options){
                                 .wakeup = wakeup, .party = party, .may_inherit = may_inherit});
    struct consultation ruling;
    wakeup_wait(wakeup, -1);
    enum answer answer = approval_request_answer(approval_request, &ruling);
    approval_request_end(approval_request, false);
    return answer == ANSWER_GRANTED;
}

static void inherit(enum reason reason, const char *shown_host, int pidfd) {
    struct questioned_command command = {reason, "rule", getpid()};
    str_copy(command.host, sizeof command.host, str_of(shown_host));
    approval_service_inherit(approvals, &command, "00000001", pidfd);
}

TEST(a_cover_serves_one_request_of_its_kind) {
    AUTO(fd_close) int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    inherit(REASON_REMOTE_DESTRUCTIVE_CONFIRMATION_REQUIRED, "a.test", pidfd);
    assert_false(passes("a.test", 1, true));
    inherit(UPLOAD, "a.test", pidfd);
    assert_false(passes("b.test", 1, true));
    assert_false(passes("a.test", 1, false));
    assert_true(passes("a.test", 1, true));
    assert_true(passes("a.test", 1, true));
    assert_false(passes("a.test", 2, true));
}

TEST(or_one_host_while_its_command_runs) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    if (pid == 0) _exit(close(ends[1]) || read(ends[0], ends, 1));
    AUTO(fd_close) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    inherit(UPLOAD, "", pidfd);
    assert_true(passes("a.test", 1, true));
    assert_true(passes("a.test", 2, true));
    assert_false(passes("b.test", 3, true));
    close(ends[0]);
    close(ends[1]);
    waitpid(pid, NULL, 0);
    assert_false(passes("a.test", 4, true));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(approvals_are_spent_together_or_not_at_all),
        WITH_FIXTURE(only_an_approval_of_a_direct_connection_is_a_grant_for_its_protocol),
        WITH_FIXTURE(it_waits_for_a_watcher_who_may_leave_with_the_answer),
        WITH_FIXTURE(a_wait_can_be_cancelled),
        WITH_FIXTURE(a_cover_serves_one_request_of_its_kind),
        WITH_FIXTURE(or_one_host_while_its_command_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
