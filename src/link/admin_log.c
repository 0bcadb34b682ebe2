/* It asks for one message after another, and keeps its place in the commit that stores them. So
 * NATS holds no consumer that could be lost with a server. */
#include "audit/prune.h"
#include "base/clock.h"
#include "fleet/import.h"
#include "fleet/message.h"
#include "link/admin.h"

#define CURSOR_KEY STR("imported")
#define COMMIT_MESSAGES 256
#define COMMIT_BYTES (8 * MIB)
#define COMMIT_MS 200
#define IDLE_MS 50
#define TIDY_MS (2 * SECOND_MS)
#define PURGE_MS (10 * MINUTE_MS)
#define PRUNE_RECORDS 65536

struct importer {
    struct admin_link *link;
    struct roster roster;
    uint64_t cursor; /* The stream's last message that was imported. */
    uint64_t tidied_ms, purged_ms;
    struct prune_clock clock;
    natsMsg *messages[COMMIT_MESSAGES];
    size_t count;
    bool is_drained, has_more_to_prune;
};

static bool fetch(struct importer *importer, struct error *err) {
    uint64_t seq = importer->cursor, end_ms = clock_steady_ms() + COMMIT_MS;
    natsStatus status = NATS_OK;
    for (size_t bytes = 0;
         importer->count < COMMIT_MESSAGES && bytes < COMMIT_BYTES && clock_steady_ms() < end_ms;) {
        natsMsg **message = &importer->messages[importer->count];
        status = js_DirectGetMsg(message, importer->link->bus.streams, AUDIT_STREAM, NULL,
                                 &(jsDirectGetMsgOptions){seq + 1, SUBJECT_AUDIT "*"});
        if (status != NATS_OK) break;
        seq = natsMsg_GetSequence(*message);
        bytes += bus_content(*message).len;
        importer->count++;
    }
    importer->is_drained = status == NATS_NOT_FOUND;
    return importer->count || importer->is_drained ||
           bus_check(status, "read the audit stream", err) ||
           error_hint(err, "if NATS has lost its data, run `postern fleet init` again");
}

/* A name that was invited again may still have batches under its earlier key. */
static const struct member *find_sender(const struct roster *roster, natsMsg *message) {
    const char *subject = natsMsg_GetSubject(message);
    const struct member *newest =
        roster_find(roster, str_skip(str_of(subject), strlen(SUBJECT_AUDIT)));
    struct str body;
    if (!newest || !message_is_for(bus_content(message), subject)) return NULL;
    for (size_t i = (size_t)(newest - roster->items); i-- > 0;) {
        if (strcmp(roster->items[i].name, newest->name) != 0) break;
        if (message_open(bus_content(message), &roster->items[i].key, subject, &body))
            return &roster->items[i];
    }
    return newest;
}

static bool store_messages(struct importer *importer, struct error *err) {
    AUTO(txn_abort) struct txn txn = txn_write(&importer->link->store);
    AUTO(chain_close) struct chain log = chain_open(&txn);
    uint64_t last = natsMsg_GetSequence(importer->messages[importer->count - 1]);
    roster_refresh(&importer->roster, &txn);
    for (size_t i = 0; i < importer->count; i++) {
        natsMsg *message = importer->messages[i];
        const struct member *member = find_sender(&importer->roster, message);
        uint64_t stored_ms = (uint64_t)natsMsg_GetTime(message) / 1000000;
        if (member && (!member->removed_ms || stored_ms < member->removed_ms))
            import_message(&log, member, natsMsg_GetSubject(message), bus_content(message));
        bus_message_free(&importer->messages[i]);
    }
    importer->count = 0;
    txn_put_number(&txn, TABLE_META, CURSOR_KEY, last);
    if (!txn_finish(&txn, err)) return false;
    importer->cursor = last;
    return true;
}

/* A stream that was made anew counts from 1 again. */
static void notice_new_stream(struct importer *importer) {
    jsStreamInfo *info = NULL;
    if (js_GetStreamInfo(&info, importer->link->bus.streams, AUDIT_STREAM, NULL, NULL) == NATS_OK &&
        info->State.LastSeq < importer->cursor)
        importer->cursor = 0;
    jsStreamInfo_Destroy(info);
}

static bool tidy(struct importer *importer, struct error *err) {
    uint64_t now_ms = clock_steady_ms();
    if (now_ms >= importer->tidied_ms + TIDY_MS) {
        if (importer->is_drained) notice_new_stream(importer);
        importer->has_more_to_prune = true;
        importer->tidied_ms = now_ms;
    }
    if (now_ms >= importer->purged_ms + PURGE_MS) {
        bus_purge(&importer->link->bus, AUDIT_STREAM, importer->cursor);
        importer->purged_ms = now_ms;
    }
    return !importer->has_more_to_prune ||
           prune_step(&importer->link->store, prune_clock_ms(importer->clock), PRUNE_RECORDS,
                      &importer->has_more_to_prune, err);
}

static bool import_some(struct importer *importer, struct error *err) {
    uint64_t start_ms = clock_wall_ms();
    return fetch(importer, err) && (!importer->count || store_messages(importer, err)) &&
           (!importer->is_drained ||
            roster_note_drained(&importer->roster, &importer->link->store, start_ms, err)) &&
           tidy(importer, err);
}

void *admin_import_logs(void *arg) {
    struct admin_link *link = arg;
    struct importer importer = {link, .purged_ms = clock_steady_ms(), .clock = prune_clock_start()};
    struct complaint complaint = {0};
    struct txn txn = txn_read(&link->store);
    txn_get_number(&txn, TABLE_META, CURSOR_KEY, &importer.cursor);
    txn_abort(&txn);
    for (uint64_t pause_ms = 0; link_wait(link->process, -1, -1, pause_ms);) {
        struct error err;
        bool worked = bus_is_connected(&link->bus) &&
                      link_check(&complaint, import_some(&importer, &err), &err);
        if (worked && importer.is_drained) link->drained_ms = clock_steady_ms();
        pause_ms = !worked ? 5 * IDLE_MS : importer.is_drained ? IDLE_MS : 0;
    }
    roster_free(&importer.roster);
    return NULL;
}
