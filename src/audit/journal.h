/* A journal is a ring of records in a mapped file, with one writer. An append is a copy into the
 * page cache: it makes no system call and takes no lock, and it survives kill -9. Whoever holds
 * the store's lock commits journals into LMDB, which frees their room. The writer keeps the file
 * locked, so an unlocked journal is a dead process's. */
#pragma once

#include "audit/record.h"
#include "base/error.h"

#define JOURNAL_NAME_SIZE 29
#define JOURNAL_START 8 /* The first entry's position. */

/* A position counts all bytes ever appended, so it names one entry for good. It is never 0. */
struct journal_entry {
    uint64_t position, next;
    uint64_t order_ns; /* The wall clock, by which journals are merged, also across a reboot. */
    uint64_t decision; /* For an outcome: its decision's position. Else 0. */
    bool awaits_outcome;
    struct str record;
};

struct journal {
    char name[JOURNAL_NAME_SIZE]; /* Random, or as audit/lent_journal.h says. */
    int fd;
    struct journal_header *header;
    char *ring;
    size_t size;
};

/* size is a power of two, at least 1 MiB. */
MUST_USE bool journal_create(struct journal *journal, int folder, size_t size, struct error *err);
MUST_USE bool journal_create_named(struct journal *journal, int folder,
                                   const char name[JOURNAL_NAME_SIZE], size_t size,
                                   struct error *err);
/* Maps a journal that another process has created, to append to it. Closes the descriptor. */
MUST_USE bool journal_attach(struct journal *journal, int fd, size_t size, struct error *err);
/* A word that its writer and its creator share, and that means nothing on disk. */
_Atomic int *journal_shared_word(const struct journal *journal);
/* Returns the entry's position, or 0 if there is no room. A quarter of the ring is kept for
 * outcomes, so that what was allowed can still be finished. */
uint64_t journal_append(struct journal *journal, const struct record *record, uint64_t decision);
/* How many bytes wait to be committed. */
size_t journal_backlog(const struct journal *journal);
/* Whether nothing was ever appended. */
bool journal_is_unused(const struct journal *journal);

/* Gives back the blocks that were never written, before the file is left for another process to
 * commit. False: it is too long to be left. */
bool journal_shrink(struct journal *journal);
/* Whether the file is a journal that no process writes to. */
bool journal_is_dead(int folder, const char *name);

enum journal_state {
    JOURNAL_LIVE,
    JOURNAL_DEAD,
    JOURNAL_UNUSABLE, /* Being made, or of a later format. It is not open. */
};
/* Opens any process's journal for committing. Removes one that a crash left half made. */
enum journal_state journal_open(struct journal *journal, int folder, const char *name);
/* The positions of the oldest entry that is kept, and of the next to be written. */
void journal_span(const struct journal *journal, uint64_t *tail, uint64_t *head);
/* False: the entry is damaged, as after a power cut. */
MUST_USE bool journal_read(const struct journal *journal, uint64_t position,
                           struct journal_entry *entry);
/* Lets the writer reuse everything before the position. */
void journal_release(struct journal *journal, uint64_t position);
void journal_close(struct journal *journal);
