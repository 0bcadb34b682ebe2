#include "audit/recorder.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "audit/journal_commit.h"
#include "audit/lent_journal.h"
#include "audit/prune.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/log.h"
#include "os/thread.h"

#define COALESCE_MS 100
#define RETRY_MS 1000
#define IDLE_MS ((int)MINUTE_MS) /* Records grow old while nothing is written, too. */
#define YIELDS_MAX 50
#define PRUNE_STEP 16384
#define ENTRY_BYTES_MIN 32

/* What makes a writer ring the wakeup. It lies in the journal's shared word. */
enum wish { WAKE_NEVER, WAKE_WHEN_FILLING, WAKE_ON_RECORD };

struct recorder {
    struct store *store;
    pthread_t thread;
    int wakeup;
    void (*wake)(void); /* Set if another process commits. It then has no store and no thread. */
    _Atomic bool stopping;
    bool has_committed;
    unsigned yields; /* How many commits in a row it has put off. */
    size_t count;
    struct journal journals[];
};

uint64_t recorder_write(struct recorder *recorder, size_t writer_index, const struct record *record,
                        uint64_t decision) {
    struct journal *journal = &recorder->journals[writer_index];
    uint64_t position = journal_append(journal, record, decision);
    int wish = *journal_shared_word(journal);
    if (wish == WAKE_ON_RECORD ||
        (wish == WAKE_WHEN_FILLING && journal_backlog(journal) > journal->size / 8))
        if (atomic_compare_exchange_strong(journal_shared_word(journal), &wish, WAKE_NEVER))
            recorder_wake(recorder);
    return position;
}

void recorder_wake(struct recorder *recorder) {
    if (recorder->wake) recorder->wake();
    else wakeup_ring(recorder->wakeup);
}

static void set_wish(struct recorder *recorder, enum wish wish) {
    for (size_t i = 0; i < recorder->count; i++)
        *journal_shared_word(&recorder->journals[i]) = (int)wish;
}

static size_t backlog(const struct recorder *recorder) {
    size_t bytes = 0;
    for (size_t i = 0; i < recorder->count; i++) bytes += journal_backlog(&recorder->journals[i]);
    return bytes;
}

static void rest(struct recorder *recorder, enum wish wish, int timeout_ms) {
    set_wish(recorder, wish); /* Set before the look, so that no record slips between the two. */
    if (!recorder->stopping && !(wish == WAKE_ON_RECORD && backlog(recorder)))
        wakeup_wait(recorder->wakeup, timeout_ms);
    set_wish(recorder, WAKE_NEVER);
}

/* With little to commit it stays out of the queue for the lock, where it could not be stopped. */
static bool yields(struct recorder *recorder) {
    bool does = recorder->yields < YIELDS_MAX && backlog(recorder) < 64 * KIB &&
                store_is_busy(recorder->store);
    recorder->yields = does ? recorder->yields + 1 : 0;
    return does;
}

static void *keep_committing(void *arg) {
    struct recorder *recorder = arg;
    struct store *store = recorder->store;
    struct error err;
    struct prune_clock clock = prune_clock_start();
    if (!journal_commit_if_crowded(store, &err)) log_line("%s", err.text);
    for (bool failing = false, has_more = false;;
         rest(recorder, WAKE_ON_RECORD, has_more ? 0 : IDLE_MS)) {
        rest(recorder, failing ? WAKE_NEVER : WAKE_WHEN_FILLING, failing ? RETRY_MS : COALESCE_MS);
        if (recorder->stopping) return NULL;
        if (yields(recorder)) continue;
        recorder->has_committed = true;
        /* A step outruns the writers, whatever their speed. */
        uint64_t step = PRUNE_STEP + backlog(recorder) / ENTRY_BYTES_MIN;
        /* What others left is older, so it goes first. */
        bool committed =
            journal_commit_folder(store, false, &err) &&
            journal_commit_own(store, recorder->journals, recorder->count, false, &err);
        /* After a failure too, since it may make the room that the commit lacked. */
        struct error prune_err;
        bool pruned = prune_step(store, prune_clock_ms(clock), step, &has_more, &prune_err);
        if (committed && !pruned && !failing) log_line("%s; the log is not pruned", prune_err.text);
        if (!committed && !failing)
            log_line("%s; requests are refused once the journal is full", err.text);
        if (committed && pruned && failing) log_line("the audit log works again");
        failing = !committed || !pruned;
    }
}

static bool leave_journals(struct recorder *recorder) {
    for (size_t i = 0; i < recorder->count; i++) {
        struct journal *journal = &recorder->journals[i];
        if (journal_is_unused(journal)) unlinkat(recorder->store->journal_folder, journal->name, 0);
        else if (!journal_shrink(journal)) return false;
    }
    return true;
}

static void recorder_free(struct recorder *recorder) {
    struct error err;
    bool leaves =
        (!recorder->has_committed || store_is_busy(recorder->store)) && leave_journals(recorder);
    if (!leaves &&
        !journal_commit_own(recorder->store, recorder->journals, recorder->count, true, &err))
        log_line("%s; the last records stay in the journal until then", err.text);
    for (size_t i = 0; i < recorder->count; i++) journal_close(&recorder->journals[i]);
    if (leaves) store_nudge(recorder->store);
    fd_close(&recorder->wakeup);
    free(recorder);
}

struct recorder *recorder_start(struct store *store, size_t writer_count, size_t journal_size,
                                const struct record *borrower, struct error *err) {
    struct recorder *recorder =
        must_have(calloc(1, sizeof *recorder + writer_count * sizeof(struct journal)));
    recorder->store = store;
    recorder->wakeup = wakeup_open();
    bool ready = recorder->wakeup >= 0 || error_sys(err, errno, "cannot start the audit log");
    while (ready && recorder->count < writer_count) {
        char name[JOURNAL_NAME_SIZE];
        if (borrower && !recorder->count) lent_journal_name(borrower, name);
        else hex_random(name, sizeof name);
        ready = journal_create_named(&recorder->journals[recorder->count], store->journal_folder,
                                     name, journal_size, err) ||
                error_hint(err, "check the disk of %s", store->path);
        recorder->count += ready;
    }
    if (ready && thread_start(&recorder->thread, "recorder", keep_committing, recorder, err))
        return recorder;
    recorder_free(recorder);
    return NULL;
}

int recorder_lend(const struct recorder *recorder, size_t writer_index, size_t *size) {
    *size = recorder->journals[writer_index].size;
    return recorder->journals[writer_index].fd;
}

struct recorder *recorder_attach(int fd, size_t size, void (*wake)(void), struct error *err) {
    struct recorder *recorder = must_have(calloc(1, sizeof *recorder + sizeof(struct journal)));
    recorder->wake = wake;
    if (journal_attach(recorder->journals, fd, size, err)) return recorder;
    free(recorder);
    return NULL;
}

void recorder_stop(struct recorder *recorder) {
    if (!recorder) return;
    if (recorder->wake) {
        journal_close(recorder->journals);
        free(recorder);
        return;
    }
    recorder->stopping = true;
    wakeup_ring(recorder->wakeup);
    pthread_join(recorder->thread, NULL);
    recorder_free(recorder);
}
