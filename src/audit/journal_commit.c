#include "audit/journal_commit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "audit/chain.h"
#include "audit/lent_journal.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#define SOURCES_MAX 256

struct item {
    struct journal_entry entry;
    struct item *outcome; /* If it is in this same commit. */
    bool is_paired;       /* It is such an outcome. */
};

struct journal_source {
    struct journal *journal;
    bool finished;
    struct item *items; /* By position. */
    size_t count, done;
    uint64_t end;
    uint64_t lost_bytes, refused_count;
};

struct awaiting_key {
    char name[JOURNAL_NAME_SIZE - 1];
    struct stored_number position;
};

static struct str name_of(const struct journal_source *source) {
    return (struct str){source->journal->name, JOURNAL_NAME_SIZE - 1};
}

static int compare_position(const void *position, const void *item) {
    uint64_t wanted = *(const uint64_t *)position,
             found = ((const struct item *)item)->entry.position;
    return (wanted > found) - (wanted < found);
}

static void pair_outcomes(struct journal_source *source) {
    for (size_t i = 0; i < source->count; i++) {
        struct item *item = &source->items[i];
        if (!item->entry.decision) continue;
        struct item *decision =
            bsearch(&item->entry.decision, source->items, i, sizeof *item, compare_position);
        if (!decision) continue;
        decision->outcome = item;
        item->is_paired = true;
    }
}

/* Finds the next entry, and counts the damaged bytes before it. A dead journal is read past its
 * head, since after a power cut the header may be older than the entries. */
static bool read_next(struct journal_source *source, uint64_t head, struct journal_entry *entry) {
    for (; source->end < head; source->end += 8, source->lost_bytes += 8)
        if (journal_read(source->journal, source->end, entry)) return true;
    return source->finished && journal_read(source->journal, source->end, entry);
}

static void coalesce(struct txn *txn, struct journal_source *source) {
    uint64_t head, committed = 0;
    journal_span(source->journal, &source->end, &head);
    txn_get_number(txn, TABLE_JOURNALS, name_of(source), &committed);
    /* The tail never passes what is committed, unless it is damaged or that row was forgotten. */
    if (committed || source->end > head) source->end = MAX(committed, JOURNAL_START);
    head = MIN(head, source->end + source->journal->size);
    struct journal_entry entry;
    for (size_t capacity = 0; read_next(source, head, &entry);) {
        if (source->count == capacity) {
            capacity = MAX(2 * capacity, 256);
            struct item *larger = reallocarray(source->items, capacity, sizeof *larger);
            if (!larger) {
                txn->failure = ENOMEM;
                return;
            }
            source->items = larger;
        }
        source->items[source->count++] = (struct item){.entry = entry};
        source->end = entry.next;
    }
    pair_outcomes(source);
}

/* Returns its seq, or 0 if it is refused. For a decision, decision_seq is 0. */
static uint64_t append_entry(struct chain *chain, struct journal_source *source,
                             const struct journal_entry *entry, uint64_t decision_seq) {
    char room[RECORD_MAX], link[RECORD_MAX];
    struct str record;
    if (!lent_journal_admits(source->journal, entry, room, &record)) {
        source->refused_count++;
        return 0;
    }
    size_t len =
        decision_seq ? record_encode(&(struct record){.outcome_of = decision_seq}, link) : 0;
    return chain_append(chain, record, (struct str){link, len});
}

static void append_item(struct chain *chain, struct journal_source *source,
                        const struct item *item) {
    const struct journal_entry *entry = &item->entry;
    struct awaiting_key awaiting = {
        .position = number_to_stored(entry->decision ? entry->decision : entry->position)};
    memcpy(awaiting.name, source->journal->name, sizeof awaiting.name);
    struct str key = {(const char *)&awaiting, sizeof awaiting};
    uint64_t seq;
    if (!entry->decision) {
        if (!(seq = append_entry(chain, source, entry, 0))) return;
        if (item->outcome) append_entry(chain, source, &item->outcome->entry, seq);
        else if (entry->awaits_outcome) txn_put_number(chain->txn, TABLE_AWAITING, key, seq);
    } else if (!item->is_paired && txn_get_number(chain->txn, TABLE_AWAITING, key, &seq)) {
        struct stored_number decision = number_to_stored(seq);
        if (!(seq = append_entry(chain, source, entry, seq))) return;
        txn_put_number(chain->txn, TABLE_OUTCOMES, stored_view(&decision), seq);
        txn_delete(chain->txn, TABLE_AWAITING, key);
    }
}

static void note_loss(struct chain *chain, const struct journal_source *source, uint64_t count,
                      const char *unit, const char *what) {
    char detail[160];
    if (!count) return;
    snprintf(detail, sizeof detail, "%ju %s of journal %s %s", (uintmax_t)count, unit,
             source->journal->name, what);
    chain_note(chain, REASON_AUDIT_DAMAGED, detail);
}

static void merge(struct txn *txn, struct journal_source *sources, size_t count) {
    AUTO(chain_close) struct chain chain = chain_open(txn);
    while (!txn->failure) {
        struct journal_source *earliest = NULL;
        for (struct journal_source *source = sources; source < sources + count; source++) {
            if (source->done == source->count) continue;
            if (!earliest || source->items[source->done].entry.order_ns <
                                 earliest->items[earliest->done].entry.order_ns)
                earliest = source;
        }
        if (!earliest) break;
        append_item(&chain, earliest, &earliest->items[earliest->done++]);
    }
    for (struct journal_source *source = sources; source < sources + count; source++) {
        note_loss(&chain, source, source->lost_bytes, "bytes", "could not be read");
        note_loss(&chain, source, source->refused_count, "records",
                  "were left out, since a run's broker may not write them");
    }
}

static void forget_awaiting(struct txn *txn, struct str name) {
    struct str key = name, value;
    for (; txn_seek(txn, TABLE_AWAITING, &key, &value) && str_starts(key, name); key = name)
        txn_delete(txn, TABLE_AWAITING, key);
}

/* A journal's row outlives its file by a day or more: a slow reader may still have it open, and a
 * power cut may bring it back. A second row, "~" with the time and the name, says when it may go.
 */
static void note_position(struct txn *txn, const struct journal_source *source) {
    txn_put_number(txn, TABLE_JOURNALS, name_of(source), source->end);
    if (!source->finished) return;
    char key[1 + 8 + JOURNAL_NAME_SIZE] = {'~'};
    memcpy(key + 1, number_to_stored(clock_wall_ms()).bytes, 8);
    memcpy(key + 9, source->journal->name, JOURNAL_NAME_SIZE);
    txn_put(txn, TABLE_JOURNALS, (struct str){key, sizeof key - 1}, STR(""));
    forget_awaiting(txn, name_of(source));
}

static void forget_old_journals(struct txn *txn) {
    struct str key = STR("~"), value;
    for (; txn_seek(txn, TABLE_JOURNALS, &key, &value); key = STR("~")) {
        if (number_from_stored(str_first(str_skip(key, 1), 8)) + DAY_MS > clock_wall_ms()) return;
        char name[JOURNAL_NAME_SIZE];
        str_copy(name, sizeof name, str_skip(key, 9));
        txn_delete(txn, TABLE_JOURNALS, key);
        if (faccessat(txn->store->journal_folder, name, F_OK, 0) != 0)
            txn_delete(txn, TABLE_JOURNALS, str_of(name));
    }
}

static bool commit(struct store *store, struct journal_source *sources, size_t count,
                   struct error *err) {
    EVP_MD_free(
        EVP_MD_fetch(NULL, "SHA256", NULL)); /* OpenSSL's slow start must not hold the lock. */
    AUTO(txn_abort) struct txn txn = txn_write(store);
    for (size_t i = 0; i < count; i++) coalesce(&txn, &sources[i]);
    merge(&txn, sources, count);
    for (size_t i = 0; i < count; i++) {
        if (sources[i].count || sources[i].lost_bytes || sources[i].finished)
            note_position(&txn, &sources[i]);
        free(sources[i].items);
    }
    forget_old_journals(&txn);
    if (!txn_finish(&txn, err)) return false;
    for (size_t i = 0; i < count; i++) journal_release(sources[i].journal, sources[i].end);
    return true;
}

static bool commit_sources(struct store *store, struct journal_source *sources, size_t count,
                           struct error *err) {
    bool has_work = false;
    for (size_t i = 0; i < count; i++)
        has_work |= sources[i].finished ? !journal_is_unused(sources[i].journal)
                                        : journal_backlog(sources[i].journal) > 0;
    if (has_work && !commit(store, sources, count, err)) return false;
    for (size_t i = 0; i < count; i++)
        if (sources[i].finished) unlinkat(store->journal_folder, sources[i].journal->name, 0);
    return true;
}

bool journal_commit_own(struct store *store, struct journal *journals, size_t count, bool last,
                        struct error *err) {
    struct journal_source sources[SOURCES_MAX];
    for (size_t done = 0, batch; done < count; done += batch) {
        batch = MIN(count - done, SOURCES_MAX);
        for (size_t i = 0; i < batch; i++)
            sources[i] = (struct journal_source){.journal = &journals[done + i], .finished = last};
        if (!commit_sources(store, sources, batch, err)) return false;
    }
    return true;
}

static DIR *open_folder(const struct store *store) {
    return fdopendir(openat(store->journal_folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool journal_commit_if_crowded(struct store *store, struct error *err) {
    AUTO(dir_close) DIR *dir = open_folder(store);
    if (!dir) return error_sys(err, errno, "cannot read %s/journal", store->path);
    size_t files = 0, dead = 0;
    while (readdir(dir)) files++;
    if (files <= DEAD_JOURNALS_MAX || flock(dirfd(dir), LOCK_EX | LOCK_NB) != 0) return true;
    rewinddir(dir);
    for (const struct dirent *file; (file = readdir(dir));)
        dead += journal_is_dead(store->journal_folder, file->d_name);
    return dead <= DEAD_JOURNALS_MAX || journal_commit_folder(store, false, err);
}

bool journal_commit_folder(struct store *store, bool live, struct error *err) {
    AUTO(dir_close) DIR *dir = open_folder(store);
    if (!dir) return error_sys(err, errno, "cannot read %s/journal", store->path);
    struct journal journals[SOURCES_MAX];
    struct journal_source sources[SOURCES_MAX];
    bool committed = true;
    for (size_t count = SOURCES_MAX; committed && count == SOURCES_MAX;) {
        const struct dirent *file;
        for (count = 0; count < SOURCES_MAX && (file = readdir(dir));) {
            if (!live && !journal_is_dead(store->journal_folder, file->d_name)) continue;
            enum journal_state state =
                journal_open(&journals[count], store->journal_folder, file->d_name);
            sources[count] = (struct journal_source){.journal = &journals[count],
                                                     .finished = state == JOURNAL_DEAD};
            if (state == JOURNAL_DEAD || (state == JOURNAL_LIVE && live)) count++;
            else journal_close(&journals[count]);
        }
        committed = commit_sources(store, sources, count, err);
        for (size_t i = 0; i < count; i++) journal_close(&journals[i]);
    }
    return committed;
}

struct txn txn_write_after_journals(struct store *store) {
    struct error err;
    if (!journal_commit_folder(store, true, &err)) log_line("%s", err.text);
    return txn_write(store);
}
