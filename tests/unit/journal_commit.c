/* From journals into the chained log. Records are told apart by their time_ms. */
#include "audit/journal_commit.h"

#include <openssl/sha.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/audit.h"
#include "audit/recorder.h"
#include "base/buf.h"
#include "base/clock.h"
#include "base/file.h"
#include "support.h"

static struct store store;
static struct journal journals[2];
static struct error err;

static int start(void **state) {
    if (folder_make(state) != 0 || !store_open(&store, folder_path("state"), &err)) return -1;
    for (size_t i = 0; i < COUNT(journals); i++)
        if (!journal_create(&journals[i], store.journal_folder, MIB, &err)) return -1;
    return 0;
}

static int stop(void **state) {
    for (size_t i = 0; i < COUNT(journals); i++) journal_close(&journals[i]);
    store_close(&store);
    return folder_remove(state);
}

static uint64_t decide(size_t writer_index, uint64_t id) {
    return journal_append(&journals[writer_index],
                          &(struct record){.time_ms = id, .awaits_outcome = 1}, 0);
}

static void finish(size_t writer_index, uint64_t position, uint64_t status) {
    assert_true(journal_append(&journals[writer_index],
                               &(struct record){.time_ms = 999, .status = status}, position));
}

static void commit_own(void) {
    check_ok(journal_commit_own(&store, journals, COUNT(journals), false, &err), err);
}

static bool has_file(const struct journal *journal) {
    return faccessat(store.journal_folder, journal->name, F_OK, 0) == 0;
}

/* Each event is "ID:STATUS ", or "ID? " while it awaits its outcome. */
static void check_events(const char *wanted) {
    AUTO(buf_free) struct buf got = buf_with_limit(MIB);
    AUTO(txn_abort) struct txn txn = txn_read(&store);
    for (struct record event = {0}; audit_next(&txn, event.seq, &event);) {
        if (event.outcome_of) continue;
        audit_join(&txn, audit_last_seq(&txn), &event);
        if (event.awaits_outcome) buf_printf(&got, "%ju? ", (uintmax_t)event.time_ms);
        else buf_printf(&got, "%ju:%ju ", (uintmax_t)event.time_ms, (uintmax_t)event.status);
    }
    check_ok(txn_finish(&txn, &err), err);
    check_text(buf_view(&got), wanted);
}

/* Recomputes the chain from its definition, and checks that seq counts from 1 to count. */
static void check_chain(uint64_t count) {
    AUTO(txn_abort) struct txn txn = txn_read(&store);
    unsigned char hash[32] = {0};
    uint64_t seq = 0;
    for (struct str key = STR(""), value; txn_next(&txn, TABLE_RECORDS, &key, &value);) {
        AUTO(buf_free) struct buf input = buf_with_limit(MIB);
        buf_add(&input, (struct str){(char *)hash, sizeof hash});
        seq++;
        for (int shift = 56; shift >= 0; shift -= 8) buf_add_char(&input, (char)(seq >> shift));
        assert_true(str_eq(key, str_skip(buf_view(&input), sizeof hash)));
        buf_add(&input, str_skip(value, sizeof hash));
        SHA256((unsigned char *)input.data, input.len, hash);
        assert_memory_equal(value.ptr, hash, sizeof hash);
    }
    assert_int_equal(seq, count);
}

static uint64_t last_seq(void) {
    AUTO(txn_abort) struct txn txn = txn_read(&store);
    return audit_last_seq(&txn);
}

static size_t count_journals(void) {
    AUTO(dir_close) DIR *dir = opendir(folder_path("state/journal"));
    size_t count = 0;
    for (const struct dirent *file; dir && (file = readdir(dir));) count += file->d_name[0] != '.';
    return count;
}

static bool awaits_any(void) {
    AUTO(txn_abort) struct txn txn = txn_read(&store);
    struct str key, value;
    return txn_last(&txn, TABLE_AWAITING, &key, &value);
}

TEST(an_outcome_finds_its_decision_in_the_same_fold_or_a_later_one) {
    uint64_t first = decide(0, 1), second = decide(0, 2), third = decide(1, 3);
    finish(0, second, 202);
    check_events("");
    commit_own();
    check_events("1? 2:202 3? ");
    finish(1, third, 203);
    finish(0, first, 201);
    commit_own();
    check_events("1:201 2:202 3:203 ");
    check_chain(6);
    assert_false(awaits_any());
    assert_int_equal(journal_backlog(&journals[0]), 0);
}

TEST(a_join_ignores_an_outcome_past_the_last_seq) {
    finish(0, decide(0, 1), 200);
    commit_own();
    AUTO(txn_abort) struct txn txn = txn_read(&store);
    struct record event;
    assert_true(audit_get(&txn, 1, &event));
    audit_join(&txn, 1, &event);
    assert_true(event.awaits_outcome && !event.status);
    assert_false(audit_get(&txn, 3, &event));
}

TEST(an_outcome_that_adds_nothing_does_not_stop_the_log) {
    assert_true(journal_append(&journals[0], &(struct record){0}, decide(0, 1)));
    decide(0, 2);
    commit_own();
    check_events("1:0 2? ");
}

TEST(an_entry_is_folded_once_whoever_folds_it) {
    decide(0, 1);
    check_ok(journal_commit_folder(&store, false, &err), err);
    check_events("");
    check_ok(journal_commit_folder(&store, true, &err), err);
    check_events("1? ");
    decide(0, 2);
    commit_own();
    check_ok(journal_commit_folder(&store, true, &err), err);
    check_ok(journal_commit_own(&store, journals, COUNT(journals), true, &err), err);
    check_events("1? 2? ");
    assert_false(has_file(&journals[0]) || has_file(&journals[1]) || awaits_any());
}

TEST(a_journal_that_a_power_cut_brings_back_is_not_folded_again) {
    decide(0, 1);
    AUTO(buf_free) struct buf before = buf_with_limit(2 * MIB);
    buf_add(&before, (struct str){(char *)journals[0].header,
                                  (size_t)(journals[0].ring - (char *)journals[0].header) + MIB});
    journal_close(&journals[0]);
    for (int i = 0; i < 2; i++) {
        check_ok(journal_commit_folder(&store, false, &err), err);
        check_events("1? ");
        assert_false(has_file(&journals[0]));
        folder_write(arena_printf(&scratch, "state/journal/%s", journals[0].name),
                     buf_view(&before));
    }
}

TEST(what_a_killed_process_wrote_is_folded_by_the_next) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        if (journal_create(&journals[0], store.journal_folder, MIB, &err) && decide(0, 1) &&
            decide(0, 2))
            raise(SIGKILL);
        _exit(1);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    struct recorder *recorder = recorder_start(&store, 1, MIB, NULL, &err);
    check_ok(recorder, err);
    for (int tries = 0; tries < 2000 && !last_seq(); tries++) clock_sleep_ms(10);
    recorder_stop(recorder);
    check_events("1? 2? ");
    assert_false(awaits_any());
    assert_true(has_file(&journals[0]));
}

TEST(a_damaged_entry_leaves_a_diagnostic_and_hides_none_after_it) {
    for (size_t writer_index = 0; writer_index < 2; writer_index++) {
        decide(writer_index, 1);
        journals[writer_index].ring[decide(writer_index, 2) + 10] ^= 1;
        decide(writer_index, 3);
        if (writer_index == 0) journal_close(&journals[0]);
        for (int i = 0; i < 2; i++) check_ok(journal_commit_folder(&store, true, &err), err);
        check_chain(3 * writer_index + 3);
        AUTO(txn_abort) struct txn txn = txn_read(&store);
        struct record record;
        assert_true(audit_get(&txn, 3 * writer_index + 2, &record) && record.time_ms == 3);
        assert_true(audit_get(&txn, 3 * writer_index + 3, &record));
        check_text(record.reason, "audit_damaged");
        assert_true(str_starts(record.detail, STR("32 bytes")));
    }
    assert_false(has_file(&journals[0]));
}

TEST(entries_that_reached_the_disk_before_their_header_are_kept) {
    char header[256];
    memcpy(header, journals[0].header, sizeof header);
    decide(0, 1);
    memcpy(journals[0].header, header, sizeof header);
    journal_close(&journals[0]);
    check_ok(journal_commit_folder(&store, false, &err), err);
    check_events("1? ");
}

static bool record_briefly(const char *path) {
    if (!store_open(&store, path, &err)) return false;
    struct recorder *recorder = recorder_start(&store, 2, MIB, NULL, &err);
    uint64_t position =
        recorder ? recorder_write(recorder, 1, &(struct record){.awaits_outcome = 1}, 0) : 0;
    bool kept = position && recorder_write(recorder, 1, &(struct record){.status = 1}, position);
    recorder_stop(recorder);
    store_close(&store);
    return kept;
}

TEST(brief_processes_leave_few_journals_and_lose_nothing) {
    enum { PROCESSES = 50, EACH_RUNS = 4, ALONE = 2 * DEAD_JOURNALS_MAX };
    const char *path = folder_path("state");
    store_close(&store);
    for (int i = 0; i < PROCESSES; i++) {
        if (fork() != 0) continue;
        for (int run = 0; run < EACH_RUNS; run++)
            if (!record_briefly(path)) _exit(1);
        _exit(0);
    }
    for (int i = 0, status = 0; i < PROCESSES; i++) assert_true(wait(&status) > 0 && status == 0);
    size_t most = 0;
    for (int i = 0; i < ALONE; i++) {
        check_ok(record_briefly(path), err);
        most = MAX(most, count_journals() - COUNT(journals));
    }
    assert_in_range(most, 2, DEAD_JOURNALS_MAX + 1);
    check_ok(store_open(&store, path, &err) && journal_commit_folder(&store, false, &err), err);
    check_chain((uint64_t)2 * (PROCESSES * EACH_RUNS + ALONE));
    assert_int_equal(count_journals(), COUNT(journals));
}

TEST(a_recorder_leaves_its_journal_and_wakes_readers_while_the_store_is_busy) {
    AUTO(txn_abort) struct txn other = txn_write(&store);
    struct recorder *recorder = recorder_start(&store, 1, MIB, NULL, &err);
    check_ok(recorder, err);
    assert_true(recorder_write(recorder, 0, &(struct record){.time_ms = 1}, 0));
    clock_sleep_ms(300);
    size_t before = count_journals();
    AUTO(fd_close) int changes = store_watch(&store);
    recorder_stop(recorder);
    assert_int_equal(count_journals(), before);
    char events[KIB];
    assert_true(read(changes, events, sizeof events) > 0);
    txn_abort(&other);
    check_ok(journal_commit_folder(&store, false, &err), err);
    check_events("1:0 ");
}

TEST(more_dead_journals_than_one_fold_takes_are_all_folded) {
    for (uint64_t id = 1; id <= 260; id++) {
        journal_close(&journals[0]);
        check_ok(journal_create(&journals[0], store.journal_folder, MIB, &err), err);
        decide(0, id);
        /* Gives the unused blocks back, or the files would fill a small /tmp. */
        off_t ring = journals[0].ring - (char *)journals[0].header;
        assert_int_equal(ftruncate(journals[0].fd, ring + KIB), 0);
        assert_int_equal(ftruncate(journals[0].fd, ring + MIB), 0);
    }
    journal_close(&journals[0]);
    check_ok(journal_commit_folder(&store, false, &err), err);
    check_chain(260);
}

TEST(any_order_of_writes_and_folds_gives_one_chain) {
    AUTO(buf_free) struct buf wanted = buf_with_limit(MIB);
    uint64_t seed = 4, tickets[8] = {0}, ids[8] = {0};
    for (uint64_t id = 1; id <= 500; id++) {
        size_t slot = random_next(&seed) % COUNT(tickets);
        if (tickets[slot]) finish(slot % 2, tickets[slot], ids[slot]);
        tickets[slot] = decide(slot % 2, ids[slot] = id);
        buf_printf(&wanted, "%ju:%ju ", (uintmax_t)id, (uintmax_t)id);
        if (random_next(&seed) % 40 == 0) commit_own();
        if (random_next(&seed) % 40 == 0) check_ok(journal_commit_folder(&store, true, &err), err);
    }
    for (size_t slot = 0; slot < COUNT(tickets); slot++) finish(slot % 2, tickets[slot], ids[slot]);
    commit_own();
    store_close(&store);
    check_ok(store_open(&store, folder_path("state"), &err), err);
    check_events(buf_text(&wanted));
    check_chain(1000);
}

TEST(a_recorder_keeps_each_record_while_another_folder_competes) {
    struct recorder *recorder = recorder_start(&store, 2, MIB, NULL, &err);
    check_ok(recorder, err);
    static const char path[RECORD_TEXT_MAX] = "/";
    uint64_t kept = 0;
    bool committed = true;
    for (uint64_t id = 1; id <= 6000; id++) {
        kept +=
            recorder_write(recorder, id % 2,
                           &(struct record){.time_ms = id, .path = {path, sizeof path}}, 0) != 0;
        if (id % 1000 == 0) committed &= journal_commit_folder(&store, true, &err);
    }
    recorder_stop(recorder);
    check_ok(committed && journal_commit_folder(&store, false, &err), err);
    assert_int_equal(kept, 6000);
    check_chain(6000);
}

TEST(a_damaged_record_shows_and_hides_none_after_it) {
    decide(0, 1);
    decide(0, 2);
    commit_own();
    AUTO(txn_abort) struct txn txn = txn_write(&store);
    struct stored_number key = number_to_stored(1);
    txn_put(&txn, TABLE_RECORDS, stored_view(&key), STR("short"));
    struct record record;
    assert_true(audit_next(&txn, 0, &record));
    check_text(record.detail, "this record is damaged");
    assert_true(audit_next(&txn, record.seq, &record));
    assert_int_equal(record.time_ms, 2);
}

TEST(a_store_of_a_later_format_is_refused) {
    struct txn txn = txn_write(&store);
    txn_put_number(&txn, TABLE_META, STR("format"), STORE_FORMAT + 1);
    check_ok(txn_finish(&txn, &err), err);
    store_close(&store);
    assert_true(store_exists(folder_path("state")));
    assert_false(store_exists(folder_path("other")));
    assert_false(store_open(&store, folder_path("state"), &err));
    check_has(err.text, "upgrade postern");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(an_outcome_finds_its_decision_in_the_same_fold_or_a_later_one),
        WITH_FIXTURE(a_join_ignores_an_outcome_past_the_last_seq),
        WITH_FIXTURE(an_outcome_that_adds_nothing_does_not_stop_the_log),
        WITH_FIXTURE(an_entry_is_folded_once_whoever_folds_it),
        WITH_FIXTURE(a_journal_that_a_power_cut_brings_back_is_not_folded_again),
        WITH_FIXTURE(what_a_killed_process_wrote_is_folded_by_the_next),
        WITH_FIXTURE(a_damaged_entry_leaves_a_diagnostic_and_hides_none_after_it),
        WITH_FIXTURE(entries_that_reached_the_disk_before_their_header_are_kept),
        WITH_FIXTURE(brief_processes_leave_few_journals_and_lose_nothing),
        WITH_FIXTURE(a_recorder_leaves_its_journal_and_wakes_readers_while_the_store_is_busy),
        WITH_FIXTURE(more_dead_journals_than_one_fold_takes_are_all_folded),
        WITH_FIXTURE(any_order_of_writes_and_folds_gives_one_chain),
        WITH_FIXTURE(a_recorder_keeps_each_record_while_another_folder_competes),
        WITH_FIXTURE(a_damaged_record_shows_and_hides_none_after_it),
        WITH_FIXTURE(a_store_of_a_later_format_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
