/* A journal that a run lends to its broker. The broker reads hostile bytes and can write all of the
 * file, but cannot rename it. So the name says whose records it may hold, to whichever process
 * commits it: it is "r" and a digest of the run, its subject and its source. */
#pragma once

#include "audit/journal.h"

/* Only those three fields of `origin` count. */
void lent_journal_name(const struct record *origin, char name[JOURNAL_NAME_SIZE]);
/* Whether the journal's writer may add the entry to the log. Any other journal's always may. For a
 * lent one, *record is a copy in `room`, which the writer cannot change after the check. */
MUST_USE bool lent_journal_admits(const struct journal *journal, const struct journal_entry *entry,
                                  char room[RECORD_MAX], struct str *record);
