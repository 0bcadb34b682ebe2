/* The gate, in a real broker: which states a transaction takes, and what the log has at each. */
#include "broker/gate/gate.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../harness/harness.h"
#include "audit/journal_commit.h"
#include "audit/scan.h"
#include "support.h"

#define WAITS_MAX 20000

static const char profile_text[] = "profiles:\n"
                                   "  default:\n"
                                   "    confirm: {sensitive_egress: audit, upload: audit}\n"
                                   "    network:\n"
                                   "      default: ask\n"
                                   "      allow: [192.0.2.1, \"*.example.com\"]\n"
                                   "      allow_ranges: [192.0.2.0/24]\n"
                                   "      deny: [denied.example.com]\n";
static const struct risk deletion = {CATEGORY_REMOTE_DESTRUCTIVE, "a delete"};

static struct harness harness;
static struct task task;
static struct gate_txn txn;
static struct error err;

static void stay_idle(UNUSED struct task *woken) {}

static int start(void **state) {
    if (folder_make(state) != 0) return -1;
    const char *text = arena_printf(&scratch, "state_dir: %s\n%s", folder, profile_text);
    check_ok(harness_start(&harness, folder_write("postern.yaml", str_of(text)), &err), err);
    task_init(&task, &harness.worker->loop, stay_idle);
    harness_dns_count = 0;
    return 0;
}

static int stop(void **state) {
    task_end(&task);
    harness_stop(&harness);
    return folder_remove(state);
}

static void open_for(struct gate_txn *opened, const char *method, const char *host) {
    gate_open_own(opened, harness.worker, &task, harness.worker->generation->anonymous, "http");
    opened->request = (struct request){.protocol = PROTOCOL_HTTP,
                                       .host = host_of(str_of(host)),
                                       .port = 80,
                                       .method = str_of(method),
                                       .target = STR("/page")};
}

static enum progress wait_for(enum progress (*poll)(struct gate_txn *), struct gate_txn *polled) {
    enum progress progress;
    for (int waits = 0; (progress = poll(polled)) == PROGRESS_PENDING; waits++) {
        check(waits < WAITS_MAX, "it stays pending");
        clock_sleep_ms(1);
        assert_true(harness_settle(&harness));
    }
    return progress;
}

static void open_allowed(const char *method) {
    open_for(&txn, method, "192.0.2.1");
    assert_int_equal(gate_judge(&txn), PROGRESS_DONE);
}

struct events {
    struct record *items;
    size_t count;
};

static void keep_event(const struct record *event, void *arg) {
    char *bytes = arena_alloc(&scratch, RECORD_MAX, 1);
    struct record copy = {0};
    if (str_eq(event->source, STR("proxy")) &&
        record_decode((struct str){bytes, record_encode(event, bytes)}, &copy))
        ARENA_PUSH(&scratch, (struct events *)arg, copy);
}

/* The log has just so many of the broker's events. Returns the last. */
static struct record logged(size_t count) {
    struct store *store = &harness.service.store;
    struct events events = {0};
    struct event_filter all = {0};
    struct scan scan;
    check_ok(journal_commit_folder(store, true, &err) && scan_start(&scan, store, &all, &err) &&
                 scan_all(&scan, keep_event, &events, &err),
             err);
    check(events.count == count, "%zu events, wanted %zu", events.count, count);
    return count ? events.items[count - 1] : (struct record){0};
}

static void approve(const char *id, enum approval_scope scope) {
    struct approval result;
    check_ok(approvals_approve(&harness.service.store, str_of(id), &(struct grant_duration){scope},
                               "test", &scratch, &result, &err),
             err);
}

/* Whether a transaction in its present state would end the process at a dial. */
static bool may_not_dial(void) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        signal(SIGABRT, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        gate_assert_admitted(&txn);
        raise(SIGKILL); /* An exit would have the sanitizers look for leaks. */
    }
    return waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGABRT;
}

TEST(the_decision_is_in_the_log_before_anything_may_be_dialed) {
    open_for(&txn, "GET", "192.0.2.1");
    assert_true(txn.state == GATE_JUDGING && may_not_dial());
    assert_int_equal(gate_judge(&txn), PROGRESS_DONE);
    assert_true(txn.state == GATE_ALLOWED && may_not_dial());
    logged(0);
    assert_true(gate_admit(&txn, NULL));
    assert_true(txn.state == GATE_ADMITTED && !may_not_dial());
    struct record event = logged(1);
    check_text(event.decision, "allow");
    check_text(event.address, "192.0.2.1");
    assert_true(event.awaits_outcome);

    txn.status = 204;
    txn.bytes_in = 7;
    gate_close(&txn);
    event = logged(1);
    assert_true(!event.awaits_outcome && event.status == 204 && event.bytes_in == 7);
}

TEST(a_refusal_is_final_and_is_recorded_once) {
    static const struct {
        const char *host, *reason;
    } table[] = {{"denied.example.com", "host_denied"}, {"127.0.0.1", "private_address"}};
    size_t count = 0;
    EACH (row, table) {
        open_for(&txn, "GET", row->host);
        assert_int_equal(wait_for(gate_judge, &txn), PROGRESS_FAILED);
        gate_fail(&txn, REASON_BAD_REQUEST, 0, "a later fault");
        gate_raise(&txn, &deletion);
        assert_int_equal(gate_judge(&txn), PROGRESS_FAILED);
        assert_int_equal(gate_await(&txn), PROGRESS_FAILED);
        assert_true(!gate_admit(&txn, NULL) && may_not_dial());
        gate_close(&txn);
        struct record event = logged(++count);
        check_text(event.decision, "block");
        check_text(event.reason, row->reason);
        assert_int_equal(event.status, 403);
    }
}

TEST(only_a_name_that_the_rules_allow_is_resolved) {
    EACH_WORD (name, "denied.example.com unlisted.example.org") {
        open_for(&txn, "GET", arena_copy(&scratch, name));
        assert_int_equal(wait_for(gate_judge, &txn), PROGRESS_FAILED);
        gate_close(&txn);
    }
    assert_int_equal(harness_dns_count, 0);
    open_for(&txn, "GET", "allowed.example.com");
    assert_int_equal(wait_for(gate_judge, &txn), PROGRESS_FAILED);
    gate_close(&txn);
    assert_true(harness_dns_count > 0);
    check_text(logged(3).reason, "unresolvable");
}

TEST(a_request_in_a_tunnel_vets_the_tunnels_answer_and_asks_for_no_other) {
    struct gate_txn tunnel;
    open_for(&tunnel, "CONNECT", "allowed.example.com");
    gate_use_answer(&tunnel,
                    &(struct addresses){{ip_of(STR("10.0.0.1")), ip_of(STR("192.0.2.9"))}, 2});
    open_for(&txn, "GET", "allowed.example.com");
    gate_enclose(&txn, &tunnel);
    assert_int_equal(gate_judge(&txn), PROGRESS_DONE);
    assert_true(txn.result.vetted.count == 1 && gate_admit(&txn, NULL));
    gate_close(&txn);
    gate_close(&tunnel);
    assert_int_equal(harness_dns_count, 0);
    check_text(logged(1).address, "192.0.2.9");
}

TEST(a_client_that_is_unknown_or_over_its_limit_is_refused) {
    gate_open_own(&txn, harness.worker, &task, NULL, "http");
    assert_false(gate_authenticate(&txn, "there is no token"));
    gate_close(&txn);
    check_text(logged(1).reason, "auth_required");
    open_for(&txn, "GET", "192.0.2.1");
    txn.limit_hit = "too many requests";
    assert_int_equal(gate_judge(&txn), PROGRESS_FAILED);
    gate_close(&txn);
    assert_int_equal(logged(2).status, 429);
}

TEST(a_fault_of_the_origin_keeps_the_decision_and_one_of_ours_changes_it) {
    static const struct {
        enum reason reason;
        const char *decision;
    } table[] = {{REASON_UPSTREAM_CLOSED, "allow"}, {REASON_LIMIT_EXCEEDED, "block"}};
    size_t count = 0;
    EACH (row, table) {
        open_allowed("GET");
        assert_true(gate_admit(&txn, NULL));
        gate_fail(&txn, row->reason, 0, NULL);
        assert_true(may_not_dial());
        gate_close(&txn);
        struct record event = logged(++count);
        check_text(event.decision, row->decision);
        check_text(event.reason, reason_info[row->reason].code);
    }
}

TEST(every_finding_is_kept_once) {
    open_allowed("PUT");
    gate_raise(&txn, &(struct risk){CATEGORY_SENSITIVE_EGRESS, "a key"});
    assert_true(gate_admit(&txn, NULL));
    gate_raise(&txn, &(struct risk){CATEGORY_UPLOAD, "a file"});
    gate_note(&txn, "a credential was redacted");
    gate_note(&txn, "a file");
    gate_close(&txn);
    struct record event = logged(1);
    check_text(event.decision, "audit");
    check_text(event.reason, "sensitive_egress_confirmation_required");
    check_text(event.detail, "a key; a file; a credential was redacted");
}

/* Takes a DELETE as far as it gets, and leaves it open. */
static bool try_deletion(void) {
    open_allowed("DELETE");
    gate_raise(&txn, &deletion);
    return wait_for(gate_await, &txn) == PROGRESS_DONE && gate_admit(&txn, NULL);
}

TEST(a_one_time_approval_serves_one_request_that_reaches_its_origin) {
    assert_false(try_deletion());
    gate_close(&txn);
    const char *id = arena_copy(&scratch, logged(1).approval);
    approve(id, SCOPE_ONCE);

    assert_true(try_deletion());
    txn.is_unreached = true;
    gate_fail(&txn, REASON_UPSTREAM_UNREACHABLE, 0, NULL);
    gate_close(&txn);
    assert_true(try_deletion());
    gate_close(&txn);
    check_text(logged(3).approval, id);
    assert_false(try_deletion());
    gate_close(&txn);
}

TEST(a_grant_lets_a_host_by_until_it_is_revoked) {
    struct approval result;
    open_for(&txn, "GET", "192.0.2.7");
    assert_int_equal(gate_judge(&txn), PROGRESS_PENDING);
    assert_true(txn.state == GATE_AWAITING_GRANT && may_not_dial());
    assert_int_equal(wait_for(gate_judge, &txn), PROGRESS_FAILED);
    gate_close(&txn);
    const char *id = arena_copy(&scratch, logged(1).approval);
    approve(id, SCOPE_ALWAYS);

    open_for(&txn, "GET", "192.0.2.8");
    assert_int_equal(wait_for(gate_judge, &txn), PROGRESS_FAILED);
    gate_close(&txn);
    open_for(&txn, "GET", "192.0.2.7");
    assert_int_equal(wait_for(gate_judge, &txn), PROGRESS_DONE);
    assert_true(gate_admit(&txn, NULL) && !gate_is_revoked(&txn));
    check_ok(approvals_revoke(&harness.service.store, str_of(id), "test", &scratch, &result, &err),
             err);
    for (int waits = 0; !gate_is_revoked(&txn); waits++) {
        check(waits < WAITS_MAX, "the revocation is never noticed");
        clock_sleep_ms(1);
    }
    gate_close(&txn);
    check_text(logged(3).reason, "revoked");
}

TEST(each_operation_has_its_own_record_and_may_refuse_its_parent) {
    struct gate_txn child;
    open_allowed("POST");
    gate_open_child(&child, &txn, &task, STR("tools/call"), STR("search"));
    assert_true(gate_await(&child) == PROGRESS_DONE && gate_admit(&child, NULL));
    gate_close(&child);
    struct record event = logged(1);
    check_text(event.operation, "tools/call");
    check_text(event.object, "search");
    check_text(event.host, "192.0.2.1");
    assert_false(event.awaits_outcome);

    gate_open_child(&child, &txn, &task, STR("tools/call"), STR("erase"));
    gate_apply(&child, ACTION_DENY, verdict_block(REASON_TOOL_DENIED, "a rule"), &deletion);
    assert_int_equal(txn.state, GATE_ALLOWED);
    child.is_cut_off = true;
    child.question_count = 3;
    gate_adopt_refusal(&txn, &child);
    assert_true(txn.is_cut_off && txn.question_count == 3);
    gate_close(&child);
    assert_true(txn.status == 403 && !gate_admit(&txn, NULL));
    gate_close(&txn);
    event = logged(2);
    check_text(event.object, "erase");
    check_text(event.reason, "tool_denied");
}

TEST(a_request_that_is_given_up_once_allowed_is_recorded_all_the_same) {
    open_for(&txn, "GET", "192.0.2.1");
    gate_close(&txn);
    logged(0);
    open_allowed("GET");
    gate_close(&txn);
    check_has(arena_copy(&scratch, logged(1).detail), "the client left");
}

TEST(what_cannot_be_recorded_is_refused) {
    /* While this holds the write lock, nothing leaves the journal. */
    struct txn holder = txn_write(&harness.service.store);
    char path[RECORD_TEXT_MAX];
    bool is_admitted = true;
    memset(path, '/', sizeof path);
    for (size_t i = 0; is_admitted && i < 100000; i++) {
        open_allowed("GET");
        txn.request.target = (struct str){path, sizeof path};
        is_admitted = gate_admit(&txn, NULL);
        if (is_admitted) gate_close(&txn);
    }
    txn_abort(&holder);
    assert_true(!is_admitted && may_not_dial());
    assert_int_equal(txn.result.verdict.reason, REASON_AUDIT_UNAVAILABLE);
    gate_close(&txn);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(the_decision_is_in_the_log_before_anything_may_be_dialed),
        WITH_FIXTURE(a_refusal_is_final_and_is_recorded_once),
        WITH_FIXTURE(only_a_name_that_the_rules_allow_is_resolved),
        WITH_FIXTURE(a_request_in_a_tunnel_vets_the_tunnels_answer_and_asks_for_no_other),
        WITH_FIXTURE(a_client_that_is_unknown_or_over_its_limit_is_refused),
        WITH_FIXTURE(a_fault_of_the_origin_keeps_the_decision_and_one_of_ours_changes_it),
        WITH_FIXTURE(every_finding_is_kept_once),
        WITH_FIXTURE(a_one_time_approval_serves_one_request_that_reaches_its_origin),
        WITH_FIXTURE(a_grant_lets_a_host_by_until_it_is_revoked),
        WITH_FIXTURE(each_operation_has_its_own_record_and_may_refuse_its_parent),
        WITH_FIXTURE(a_request_that_is_given_up_once_allowed_is_recorded_all_the_same),
        WITH_FIXTURE(what_cannot_be_recorded_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
