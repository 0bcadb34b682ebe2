/* The writing side of the audit log: a journal for each writing thread, and a thread that commits
 * them into the store a tenth of a second later. A process that ends sooner never waits for the
 * disk: it leaves its journals to the next reader or writer. */
#pragma once

#include "audit/record.h"
#include "store/store.h"

struct recorder;

/* Its thread also commits what other processes left. Each writer has a journal of journal_size.
 * Unless borrower is NULL, the first is for a run's broker, as audit/lent_journal.h describes. */
MUST_USE struct recorder *recorder_start(struct store *store, size_t writer_count,
                                         size_t journal_size, const struct record *borrower,
                                         struct error *err);
/* Never blocks; one thread at a time uses a writer. For an outcome, decision is the journal
 * position that its decision got, else 0. Returns a journal position, or 0 if the record could not
 * be kept. */
uint64_t recorder_write(struct recorder *recorder, size_t writer_index, const struct record *record,
                        uint64_t decision);
/* For a writer in another process, which has no store: the journal's descriptor, still owned here.
 */
int recorder_lend(const struct recorder *recorder, size_t writer_index, size_t *size);
/* That process's recorder, whose one writer has index 0. It closes the descriptor. `wake` must not
 * block, and has the lender call recorder_wake. */
MUST_USE struct recorder *recorder_attach(int fd, size_t size, void (*wake)(void),
                                          struct error *err);
void recorder_wake(struct recorder *recorder);
/* Commits the rest or leaves it for the next process, and frees the recorder. */
void recorder_stop(struct recorder *recorder);
