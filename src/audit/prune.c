#include "audit/prune.h"

#include <stdio.h>

#include "audit/audit.h"
#include "audit/chain.h"
#include "audit/index.h"
#include "base/clock.h"

struct prune_clock prune_clock_start(void) {
    return (struct prune_clock){clock_wall_ms() - clock_uptime_ms()};
}

uint64_t prune_clock_ms(struct prune_clock clock) {
    uint64_t wall_ms = clock_wall_ms(), passed_ms = clock.boot_ms + clock_uptime_ms();
    return MIN(wall_ms, passed_ms);
}

static uint64_t log_bytes(struct txn *txn) {
    return txn_table_bytes(txn, TABLE_RECORDS) + txn_table_bytes(txn, TABLE_OUTCOMES) +
           txn_table_bytes(txn, TABLE_INDEX);
}

static bool is_old(const struct record *record, uint64_t age_ms, uint64_t now_ms) {
    return age_ms && now_ms > age_ms && record->time_ms < now_ms - age_ms;
}

/* Each limit has some slack, so that the steps, and their records, are few. Returns the key whose
 * limit is passed, or NULL. */
static const char *find_cause(struct txn *txn, uint64_t now_ms) {
    const struct retention *limits = &txn->store->retention;
    struct record oldest;
    if (!audit_next(txn, 0, &oldest)) return NULL;
    if (oldest.seq == audit_last_seq(txn) &&
        str_eq(oldest.reason, str_of(reason_info[REASON_AUDIT_PRUNED].code)))
        return NULL;
    if (limits->bytes && log_bytes(txn) > limits->bytes) return "audit.max_size";
    uint64_t slack_ms = MIN(limits->age_ms / 16, HOUR_MS);
    return is_old(&oldest, limits->age_ms + slack_ms, now_ms) ? "audit.retention" : NULL;
}

/* Returns how many records it removed. */
static uint64_t remove_oldest(struct txn *txn, uint64_t now_ms, uint64_t most, struct link *last) {
    const struct retention *limits = &txn->store->retention;
    uint64_t count = 0, goal = limits->bytes - limits->bytes / 16;
    for (struct record oldest; count < most && audit_next(txn, 0, &oldest); count++) {
        if (!is_old(&oldest, limits->age_ms, now_ms) && !(goal && log_bytes(txn) > goal)) break;
        struct stored_number key = number_to_stored(oldest.seq);
        if (!chain_find(txn, oldest.seq, last)) break;
        txn_delete(txn, TABLE_RECORDS, stored_view(&key));
        if (!count || oldest.seq % INDEX_BLOCK == 0) index_drop(txn, 0, oldest.seq / INDEX_BLOCK);
    }
    for (struct str key = STR(""), value;
         txn_seek(txn, TABLE_OUTCOMES, &key, &value) && number_from_stored(key) <= last->seq;
         key = STR(""))
        txn_delete(txn, TABLE_OUTCOMES, key);
    return count;
}

bool prune_step(struct store *store, uint64_t now_ms, uint64_t most, bool *has_more,
                struct error *err) {
    *has_more = false;
    struct txn look = txn_read(store);
    bool is_due = find_cause(&look, now_ms);
    if (!txn_finish(&look, err)) return false;
    if (!is_due) return true;

    AUTO(txn_abort) struct txn txn = txn_write(store);
    AUTO(chain_close) struct chain chain = chain_open(&txn);
    const char *cause = find_cause(&txn, now_ms); /* Another process may have come first. */
    struct link last = {0};
    uint64_t count = cause ? remove_oldest(&txn, now_ms, most, &last) : 0;
    if (count) {
        char text[LINK_TEXT_SIZE], detail[LINK_TEXT_SIZE + 64];
        snprintf(detail, sizeof detail, PRUNE_NOTE "%s for %s", link_format(&last, text), cause);
        chain_set_anchor(&txn, &last);
        chain_note(&chain, REASON_AUDIT_PRUNED, detail);
    }
    *has_more = count == most;
    return txn_finish(&txn, err);
}
