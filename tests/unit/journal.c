/* The ring in which records wait for the store. */
#include "audit/journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "support.h"

static struct journal journal;
static int folder_fd;

static int start(void **state) {
    struct error err;
    if (folder_make(state) != 0) return -1;
    folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return journal_create(&journal, folder_fd, MIB, &err) ? 0 : -1;
}

static int stop(void **state) {
    journal_close(&journal);
    fd_close(&folder_fd);
    return folder_remove(state);
}

static uint64_t append(uint64_t number, uint64_t decision) {
    static const char filler[RECORD_TEXT_MAX] = "filler";
    return journal_append(
        &journal, &(struct record){.time_ms = number, .path = {filler, number % sizeof filler}},
        decision);
}

/* Returns the next position. */
static uint64_t check_entry(uint64_t position, uint64_t number) {
    struct journal_entry entry;
    struct record record = {0};
    check(journal_read(&journal, position, &entry), "entry %ju", (uintmax_t)number);
    assert_true(record_decode(entry.record, &record));
    assert_int_equal(record.time_ms, number);
    assert_int_equal(record.path.len, number % RECORD_TEXT_MAX);
    return entry.next;
}

TEST(an_entry_comes_back_with_its_links) {
    assert_true(journal_is_unused(&journal));
    uint64_t decision = journal_append(&journal, &(struct record){.awaits_outcome = 1}, 0);
    uint64_t outcome = append(7, decision);
    struct journal_entry first, second;
    assert_true(journal_read(&journal, decision, &first));
    assert_true(journal_read(&journal, outcome, &second));
    assert_true(decision && first.awaits_outcome && !first.decision && first.next == outcome);
    assert_true(!second.awaits_outcome && second.decision == decision);
    assert_int_equal(journal_backlog(&journal), second.next - decision);
    assert_false(journal_is_unused(&journal));
}

TEST(entries_stay_whole_as_the_ring_wraps_around) {
    uint64_t first = append(1, 0), tail = first;
    for (uint64_t written = 1, read = 0; tail < 5 * MIB;) {
        while (append(written + 1, 0)) written++;
        while (read + 100 < written) tail = check_entry(tail, ++read);
        journal_release(&journal, tail);
    }
    struct journal_entry entry;
    assert_false(journal_read(&journal, first, &entry));
}

TEST(a_full_ring_refuses_decisions_first_and_overwrites_nothing) {
    uint64_t first = append(1, 0), count = 1;
    while (append(count + 1, 0)) count++;
    assert_in_range(journal_backlog(&journal), MIB / 2, MIB / 4 * 3);
    while (append(count + 1, first)) count++;
    assert_in_range(journal_backlog(&journal), MIB - 2 * RECORD_MAX, MIB);
    uint64_t position = first;
    for (uint64_t number = 1; number <= count; number++) position = check_entry(position, number);
    journal_release(&journal, position);
    journal_release(&journal, first); /* A slower folder does not move the tail back. */
    assert_int_equal(journal_backlog(&journal), 0);
    assert_int_equal(append(1, 0), position);
}

TEST(any_flipped_bit_marks_an_entry_as_damaged) {
    uint64_t position = append(5, 0);
    struct journal_entry entry;
    assert_true(journal_read(&journal, position, &entry));
    const char *end = entry.record.ptr + entry.record.len;
    for (unsigned char *at = (unsigned char *)journal.ring + position; (char *)at < end; at++) {
        for (unsigned bit = 0; bit < 8; bit++) {
            *at ^= 1U << bit;
            assert_false(journal_read(&journal, position, &entry));
            *at ^= 1U << bit;
        }
    }
    check_entry(position, 5);
}

TEST(neither_zeros_nor_another_lap_pass_for_an_entry) {
    uint64_t position = append(5, 0), end = check_entry(position, 5);
    struct journal_entry entry;
    assert_false(journal_read(&journal, position + MIB, &entry));
    assert_false(journal_read(&journal, position + 1, &entry));
    for (uint64_t at = end; at < end + KIB; at += 8)
        assert_false(journal_read(&journal, at, &entry));
}

TEST(a_record_with_no_fields_is_an_entry_too) {
    check_entry(journal_append(&journal, &(struct record){0}, append(1, 0)), 0);
}

TEST(a_journal_is_live_until_its_writer_lets_go) {
    uint64_t position = append(5, 0);
    struct journal other;
    assert_int_equal(journal_open(&other, folder_fd, journal.name), JOURNAL_LIVE);
    journal_close(&other);
    journal_close(&journal);
    assert_int_equal(journal_open(&journal, folder_fd, other.name), JOURNAL_DEAD);
    check_entry(position, 5);
}

TEST(only_an_old_half_made_file_is_removed) {
    static const struct {
        const char *name, *content;
        bool old, stays;
    } rows[] = {
        {"0000000000000000000000000001", "", false, true},
        {"0000000000000000000000000002", "", true, false},
        {"0000000000000000000000000003", "pstjrnl2", true, true},
        {"0000000000000000000000000004", "pstjrnl1", true, true},
        {"notes.txt", "", true, true},
    };
    EACH (row, rows) {
        const char *path = folder_write(row->name, str_of(row->content));
        if (row->old)
            assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[2]){{1}, {1}}, 0), 0);
        struct journal other;
        assert_int_equal(journal_open(&other, folder_fd, row->name), JOURNAL_UNUSABLE);
        check((access(path, F_OK) == 0) == row->stays, "%s", row->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(an_entry_comes_back_with_its_links),
        WITH_FIXTURE(entries_stay_whole_as_the_ring_wraps_around),
        WITH_FIXTURE(a_full_ring_refuses_decisions_first_and_overwrites_nothing),
        WITH_FIXTURE(any_flipped_bit_marks_an_entry_as_damaged),
        WITH_FIXTURE(neither_zeros_nor_another_lap_pass_for_an_entry),
        WITH_FIXTURE(a_record_with_no_fields_is_an_entry_too),
        WITH_FIXTURE(a_journal_is_live_until_its_writer_lets_go),
        WITH_FIXTURE(only_an_old_half_made_file_is_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
