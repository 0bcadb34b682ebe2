#include "audit/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/encoding.h"
#include "base/file.h"

#define MAGIC 0x316c6e726a747370 /* "pstjrnl1": the last character is the format's version. */
#define HEADER_SIZE (64 * KIB)   /* A whole number of pages on every system. */
#define HALF_MADE_SECONDS 60
#define LEFT_BYTES_MAX (64 * KIB)

struct journal_header {
    _Atomic uint64_t magic;
    _Alignas(64) _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic int shared_word;
};

struct stored_entry {
    uint32_t checksum; /* Of all that follows, started from the position. */
    uint16_t len, awaits_outcome;
    uint64_t order_ns, decision;
    char record[];
};

static size_t stored_size(size_t len) {
    return (sizeof(struct stored_entry) + len + 7) & ~(size_t)7;
}

static uint32_t checksum(const struct stored_entry *entry, uint64_t position) {
    const unsigned char *start = (const unsigned char *)entry + sizeof entry->checksum;
    return (uint32_t)crc32_z((uint32_t)(position >> 3), start,
                             sizeof *entry - sizeof entry->checksum + entry->len);
}

/* The ring is mapped twice in a row, so an entry that wraps around is still in one piece. */
static bool map(struct journal *journal, size_t size) {
    int access = PROT_READ | PROT_WRITE;
    char *start = mmap(NULL, HEADER_SIZE + 2 * size, access, MAP_SHARED, journal->fd, 0);
    if (start == MAP_FAILED) return false;
    journal->header = (void *)start;
    journal->ring = start + HEADER_SIZE;
    journal->size = size;
    madvise(start, HEADER_SIZE + size, MADV_RANDOM); /* Reading ahead would only make zeros. */
    return mmap(journal->ring + size, size, access, MAP_SHARED | MAP_FIXED, journal->fd,
                HEADER_SIZE) != MAP_FAILED;
}

bool journal_create(struct journal *journal, int folder, size_t size, struct error *err) {
    char name[JOURNAL_NAME_SIZE];
    hex_random(name, sizeof name);
    return journal_create_named(journal, folder, name, size, err);
}

bool journal_create_named(struct journal *journal, int folder, const char name[JOURNAL_NAME_SIZE],
                          size_t size, struct error *err) {
    *journal = (struct journal){.fd = -1};
    memcpy(journal->name, name, sizeof journal->name);
    journal->fd = openat(folder, journal->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* The blocks are claimed now, since a mapped write cannot report a full disk. */
    if (journal->fd < 0 || flock(journal->fd, LOCK_EX) != 0 ||
        (errno = posix_fallocate(journal->fd, 0, (off_t)(HEADER_SIZE + size))) != 0 ||
        !map(journal, size)) {
        error_format_sys(err, errno, "cannot create an audit journal");
        if (journal->fd >= 0) unlinkat(folder, journal->name, 0);
        journal_close(journal);
        return false;
    }
    journal->header->head = journal->header->tail = JOURNAL_START;
    journal->header->magic = MAGIC;
    return true;
}

bool journal_attach(struct journal *journal, int fd, size_t size, struct error *err) {
    *journal = (struct journal){.fd = fd};
    bool is_mapped = map(journal, size) || error_sys(err, errno, "cannot map the audit journal");
    fd_close(&journal->fd);
    return is_mapped;
}

_Atomic int *journal_shared_word(const struct journal *journal) {
    return &journal->header->shared_word;
}

size_t journal_backlog(const struct journal *journal) {
    return (size_t)(journal->header->head - journal->header->tail);
}

bool journal_is_unused(const struct journal *journal) {
    struct journal_entry entry;
    return journal->header->head == JOURNAL_START && !journal_read(journal, JOURNAL_START, &entry);
}

uint64_t journal_append(struct journal *journal, const struct record *record, uint64_t decision) {
    size_t usable = decision ? journal->size : journal->size / 4 * 3;
    if (journal_backlog(journal) + stored_size(RECORD_MAX) > usable) return 0;
    uint64_t position = journal->header->head;
    struct stored_entry *entry = (void *)(journal->ring + (position & (journal->size - 1)));
    entry->len = (uint16_t)record_encode(record, entry->record);
    entry->awaits_outcome = record->awaits_outcome != 0;
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    entry->order_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    entry->decision = decision;
    entry->checksum = checksum(entry, position);
    journal->header->head = position + stored_size(entry->len);
    return position;
}

bool journal_shrink(struct journal *journal) {
    if (journal->header->head > LEFT_BYTES_MAX) return false;
    /* Where the file system cannot, the blocks only stay until the commit. */
    fallocate(journal->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, HEADER_SIZE + LEFT_BYTES_MAX,
              (off_t)(journal->size - LEFT_BYTES_MAX));
    return true;
}

bool journal_is_dead(int folder, const char *name) {
    if (strlen(name) != JOURNAL_NAME_SIZE - 1) return false;
    AUTO(fd_close) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;
}

enum journal_state journal_open(struct journal *journal, int folder, const char *name) {
    *journal = (struct journal){.fd = -1};
    if (strlen(name) != sizeof journal->name - 1) return JOURNAL_UNUSABLE;
    str_copy(journal->name, sizeof journal->name, str_of(name));
    journal->fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (journal->fd < 0) return JOURNAL_UNUSABLE;
    /* Death is established first: after it the head cannot move. */
    bool dead = flock(journal->fd, LOCK_SH | LOCK_NB) == 0;
    uint64_t magic = 0;
    struct stat info;
    if (pread(journal->fd, &magic, sizeof magic, 0) >= 0 && fstat(journal->fd, &info) == 0) {
        size_t size = (size_t)info.st_size - HEADER_SIZE;
        if (magic == MAGIC && size >= MIB && !(size & (size - 1)) && map(journal, size))
            return dead ? JOURNAL_DEAD : JOURNAL_LIVE;
        if (dead && !magic && time(NULL) - info.st_mtime > HALF_MADE_SECONDS)
            unlinkat(folder, name, 0);
    }
    journal_close(journal);
    return JOURNAL_UNUSABLE;
}

void journal_span(const struct journal *journal, uint64_t *tail, uint64_t *head) {
    *tail = journal->header->tail;
    *head = journal->header->head;
}

bool journal_read(const struct journal *journal, uint64_t position, struct journal_entry *entry) {
    if (position % 8) return false;
    const struct stored_entry *stored =
        (const void *)(journal->ring + (position & (journal->size - 1)));
    size_t len = *(const volatile uint16_t *)&stored->len; /* Once: the writer is not trusted. */
    /* Zeros are not an entry, whatever their checksum is. A record may be empty. */
    if (!stored->order_ns || len > RECORD_MAX || stored->checksum != checksum(stored, position))
        return false;
    *entry = (struct journal_entry){
        position,         position + stored_size(len), stored->order_ns,
        stored->decision, stored->awaits_outcome,      {stored->record, len}};
    return true;
}

void journal_release(struct journal *journal, uint64_t position) {
    /* Another process may have committed further since. */
    uint64_t tail = journal->header->tail;
    while (tail < position &&
           !atomic_compare_exchange_weak(&journal->header->tail, &tail, position))
        continue;
}

void journal_close(struct journal *journal) {
    if (journal->header) munmap(journal->header, HEADER_SIZE + 2 * journal->size);
    journal->header = NULL;
    fd_close(&journal->fd);
}
