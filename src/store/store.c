#include "store/store.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

#define MAP_SIZE (sizeof(size_t) > 4 ? 256 * GIB : GIB) /* Address space, not disk. */
#define READERS_MAX 1024
#define TABLES_MAX 32
#define LOCK_WAIT_MS (5 * SECOND_MS)
#define QUEUE_WAIT_MS (30 * SECOND_MS)

struct stored_number number_to_stored(uint64_t number) {
    struct stored_number stored;
    number = htobe64(number);
    memcpy(stored.bytes, &number, sizeof number);
    return stored;
}

uint64_t number_from_stored(struct str bytes) {
    uint64_t number = 0;
    if (bytes.len == sizeof number) memcpy(&number, bytes.ptr, sizeof number);
    return be64toh(number);
}

static MDB_val to_val(struct str s) { return (MDB_val){s.len, (void *)s.ptr}; }

static struct str from_val(MDB_val val) { return (struct str){val.mv_data, val.mv_size}; }

/* A dead process keeps its slots, and the pages that it was reading, until someone looks. */
static bool free_dead_readers(const struct store *store) {
    int count = 0;
    return mdb_reader_check(store->env, &count) == 0 && count;
}

struct txn txn_read(struct store *store) {
    struct txn txn = {.store = store, .lock = -1};
    do txn.failure = mdb_txn_begin(store->env, NULL, MDB_RDONLY, &txn.handle);
    while (txn.failure == MDB_READERS_FULL && free_dead_readers(store));
    return txn;
}

static size_t last_commit(const struct store *store) {
    MDB_envinfo info = {0};
    mdb_env_info(store->env, &info);
    return info.me_last_txnid;
}

/* LMDB's own lock cannot be tried, and a stopped process might hold it for ever. While others
 * commit, none is stopped: there is only a queue. */
static int lock_writers(const struct store *store, int lock) {
    uint64_t start_ms = clock_steady_ms(), moved_ms = start_ms;
    size_t seen = last_commit(store);
    for (uint64_t pause_ms = 1; flock(lock, LOCK_EX | LOCK_NB) != 0;
         pause_ms = MIN(pause_ms + 1, 10)) {
        if (errno != EWOULDBLOCK) return errno;
        uint64_t now_ms = clock_steady_ms();
        size_t commit = last_commit(store);
        if (commit != seen) moved_ms = now_ms;
        seen = commit;
        if (now_ms > moved_ms + LOCK_WAIT_MS || now_ms > start_ms + QUEUE_WAIT_MS)
            return EWOULDBLOCK;
        clock_sleep_ms(pause_ms);
    }
    return 0;
}

bool store_is_busy(const struct store *store) {
    AUTO(fd_close) int lock = openat(store->folder, STORE_LOCK_FILE, O_RDONLY | O_CLOEXEC);
    return lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) != 0;
}

static int open_lock(const struct store *store) {
    return openat(store->folder, STORE_LOCK_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

void store_nudge(const struct store *store) {
    int lock = open_lock(store);
    fd_close(&lock);
}

struct txn txn_write(struct store *store) {
    struct txn txn = {.store = store, .lock = open_lock(store)};
    txn.failure = txn.lock < 0 ? errno : lock_writers(store, txn.lock);
    free_dead_readers(store);
    if (!txn.failure) txn.failure = mdb_txn_begin(store->env, NULL, 0, &txn.handle);
    return txn;
}

/* Also called before each change, so that no cursor has to follow one. */
static void drop_cursor(struct txn *txn, enum store_table table) {
    if (txn->cursors[table]) mdb_cursor_close(txn->cursors[table]);
    txn->cursors[table] = NULL;
}

static void drop_cursors(struct txn *txn) {
    for (enum store_table table = 0; table < TABLE_COUNT; table++) drop_cursor(txn, table);
}

void txn_abort(struct txn *txn) {
    drop_cursors(txn);
    if (txn->handle) mdb_txn_abort(txn->handle);
    txn->handle = NULL;
    fd_close(&txn->lock);
}

static bool explain(const struct store *store, int failure, struct error *err) {
    if (failure == EWOULDBLOCK)
        return error_set(err,
                         "another process has held the lock on %s for %u s; if a postern is "
                         "stopped, resume or end it",
                         store->path, (unsigned)(LOCK_WAIT_MS / SECOND_MS));
    return error_set(err,
                     "cannot use the store in %s: %s; check that folder's owner and disk, or "
                     "choose another with --state-dir",
                     store->path, mdb_strerror(failure));
}

bool txn_finish(struct txn *txn, struct error *err) {
    drop_cursors(txn);
    if (!txn->failure) {
        txn->failure = mdb_txn_commit(txn->handle);
        txn->handle = NULL;
    }
    txn_abort(txn);
    return !txn->failure || explain(txn->store, txn->failure, err);
}

/* Notes a real failure, and says whether the entry was there. */
static bool found(struct txn *txn, int result) {
    if (result != MDB_NOTFOUND) txn->failure = result;
    return result == 0;
}

static bool find(struct txn *txn, enum store_table table, MDB_cursor_op how, struct str *key,
                 struct str *value) {
    MDB_cursor **cursor = &txn->cursors[table];
    MDB_val name = to_val(*key), data;
    if (!txn->failure && !*cursor)
        txn->failure = mdb_cursor_open(txn->handle, txn->store->tables[table], cursor);
    if (txn->failure || !found(txn, mdb_cursor_get(*cursor, &name, &data, how))) return false;
    *key = from_val(name);
    *value = from_val(data);
    return true;
}

bool txn_get(struct txn *txn, enum store_table table, struct str key, struct str *value) {
    return find(txn, table, MDB_SET, &key, value);
}

bool txn_get_number(struct txn *txn, enum store_table table, struct str key, uint64_t *number) {
    struct str value;
    if (!txn_get(txn, table, key, &value)) return false;
    *number = number_from_stored(value);
    return true;
}

bool txn_seek(struct txn *txn, enum store_table table, struct str *key, struct str *value) {
    return find(txn, table, key->len ? MDB_SET_RANGE : MDB_FIRST, key, value);
}

bool txn_step(struct txn *txn, enum store_table table, struct str *key, struct str *value) {
    return find(txn, table, MDB_NEXT, key, value);
}

bool txn_next(struct txn *txn, enum store_table table, struct str *key, struct str *value) {
    struct str before = *key;
    return txn_seek(txn, table, key, value) &&
           (!str_eq(*key, before) || txn_step(txn, table, key, value));
}

bool txn_previous(struct txn *txn, enum store_table table, struct str *key, struct str *value) {
    return find(txn, table, txn_seek(txn, table, key, value) ? MDB_PREV : MDB_LAST, key, value);
}

bool txn_last(struct txn *txn, enum store_table table, struct str *key, struct str *value) {
    *key = STR("");
    return find(txn, table, MDB_LAST, key, value);
}

void txn_put(struct txn *txn, enum store_table table, struct str key, struct str value) {
    MDB_val name = to_val(key), data = to_val(value);
    drop_cursor(txn, table);
    if (!txn->failure)
        txn->failure = mdb_put(txn->handle, txn->store->tables[table], &name, &data, 0);
}

void txn_put_number(struct txn *txn, enum store_table table, struct str key, uint64_t number) {
    struct stored_number stored = number_to_stored(number);
    txn_put(txn, table, key, stored_view(&stored));
}

char *txn_append(struct txn *txn, enum store_table table, struct str key, size_t len) {
    MDB_val name = to_val(key), data = {len, NULL};
    drop_cursor(txn, table);
    if (!txn->failure)
        txn->failure =
            mdb_put(txn->handle, txn->store->tables[table], &name, &data, MDB_APPEND | MDB_RESERVE);
    return txn->failure ? NULL : data.mv_data;
}

void txn_delete(struct txn *txn, enum store_table table, struct str key) {
    MDB_val name = to_val(key);
    drop_cursor(txn, table);
    if (!txn->failure) found(txn, mdb_del(txn->handle, txn->store->tables[table], &name, NULL));
}

uint64_t txn_table_bytes(struct txn *txn, enum store_table table) {
    MDB_stat stat = {0};
    if (!txn->failure) txn->failure = mdb_stat(txn->handle, txn->store->tables[table], &stat);
    return (uint64_t)stat.ms_psize *
           (stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages);
}

/* With create, a writer adds the tables that are missing. */
static bool open_tables(struct store *store, bool create, bool *missing, struct error *err) {
#define AS_NAME(name, text) text,
    static const char *const names[] = {STORE_TABLES(AS_NAME)};
    AUTO(txn_abort) struct txn txn = create ? txn_write(store) : txn_read(store);
    for (size_t i = 0; i < TABLE_COUNT && !txn.failure; i++) {
        txn.failure =
            mdb_dbi_open(txn.handle, names[i], create ? MDB_CREATE : 0, &store->tables[i]);
        if (i != TABLE_META) continue;
        uint64_t format = STORE_FORMAT;
        if (!txn_get_number(&txn, TABLE_META, STR("format"), &format))
            txn_put_number(&txn, TABLE_META, STR("format"), format);
        if (format != STORE_FORMAT)
            return error_set(
                err,
                "the store in %s has format %ju, and this postern reads format %d; upgrade postern",
                store->path, (uintmax_t)format, STORE_FORMAT);
    }
    *missing = txn.failure == MDB_NOTFOUND;
    return txn_finish(&txn, err);
}

static int open_environment(struct store *store) {
    store->folder = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder < 0 || (mkdirat(store->folder, "journal", 0700) != 0 && errno != EEXIST))
        return errno;
    store->journal_folder = openat(store->folder, "journal", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->journal_folder < 0) return errno;
    int failure = mdb_env_create(&store->env), data;
    if (!failure) failure = mdb_env_set_maxdbs(store->env, TABLES_MAX);
    if (!failure) failure = mdb_env_set_maxreaders(store->env, READERS_MAX);
    if (!failure) failure = mdb_env_set_mapsize(store->env, MAP_SIZE);
    if (!failure) failure = mdb_env_open(store->env, store->path, MDB_NOTLS, 0600);
    if (!failure) failure = mdb_env_get_fd(store->env, &data);
    if (failure) return failure;
    fcntl(data, F_SETFD, FD_CLOEXEC); /* LMDB leaves it open across exec. */
    return 0;
}

bool store_exists(const char *path) {
    char file[PATH_MAX + 16];
    snprintf(file, sizeof file, "%s/data.mdb", path);
    return access(file, F_OK) == 0 || errno != ENOENT;
}

bool store_open(struct store *store, const char *path, struct error *err) {
    *store = (struct store){0};
    if (!dir_create(path, 0700, err))
        return error_hint(err, "choose another state folder with --state-dir");
    *store = (struct store){.path = path, .folder = -1, .journal_folder = -1};
    int failure = open_environment(store);
    bool missing = false;
    if (failure) explain(store, failure, err);
    else if (open_tables(store, false, &missing, err) ||
             (missing && open_tables(store, true, &missing, err)))
        return true;
    store_close(store);
    return false;
}

void store_close(struct store *store) {
    if (!store->path) return;
    if (store->env) mdb_env_close(store->env);
    fd_close(&store->folder);
    fd_close(&store->journal_folder);
    *store = (struct store){0};
}

int store_watch(const struct store *store) {
    int changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (changes >= 0 && inotify_add_watch(changes, store->path, IN_CLOSE_WRITE) < 0)
        fd_close(&changes);
    return changes;
}
