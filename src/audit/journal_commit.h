/* Moves journal entries into the audit log, each exactly once, with one synced commit. How far a
 * journal is committed is stored in that same commit, so any process may commit any journal, and
 * may die at any point. */
#pragma once

#include "audit/journal.h"
#include "store/store.h"

/* Commits a process's own journals. With last, no more is written to them, and they are removed. */
MUST_USE bool journal_commit_own(struct store *store, struct journal *journals, size_t count,
                                 bool last, struct error *err);
/* Commits the dead journals in the state folder, and removes them. With live, also the others. */
MUST_USE bool journal_commit_folder(struct store *store, bool live, struct error *err);
/* For a person's event, which must not come before the events that led to it. A journal that cannot
 * be committed does not stop the write. */
struct txn txn_write_after_journals(struct store *store);

#define DEAD_JOURNALS_MAX 64
/* Commits the dead journals if there are over DEAD_JOURNALS_MAX, unless another process is at it.
 */
MUST_USE bool journal_commit_if_crowded(struct store *store, struct error *err);
