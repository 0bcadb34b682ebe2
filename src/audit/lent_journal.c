#include "audit/lent_journal.h"

#include "audit/runs.h"
#include "base/encoding.h"
#include "base/sha256.h"

#define MARK 'r' /* The other names are hexadecimal. */

void lent_journal_name(const struct record *origin, char name[JOURNAL_NAME_SIZE]) {
    struct record named = {
        .run = origin->run, .subject = origin->subject, .source = origin->source};
    char bytes[RECORD_MAX];
    unsigned char digest[SHA256_SIZE];
    sha256((struct str){bytes, record_encode(&named, bytes)}, digest);
    hex_encode(name, (struct str){(const char *)digest, JOURNAL_NAME_SIZE / 2});
    name[0] = MARK;
}

/* An event that opens a run or an undo decides what `postern undo` does. */
static bool is_own_decision(const struct journal *journal, const struct record *record) {
    char name[JOURNAL_NAME_SIZE];
    lent_journal_name(record, name);
    return strcmp(name, journal->name) == 0 &&
           !str_in(record->backend, RUN_BACKEND " " UNDO_BACKEND);
}

/* An outcome's fields replace those of its decision. */
static bool keeps_origin(struct str outcome) {
    const struct str unset = STR("?");
    struct record joined = {.run = unset, .subject = unset, .source = unset, .backend = unset};
    return record_decode(outcome, &joined) && joined.run.ptr == unset.ptr &&
           joined.subject.ptr == unset.ptr && joined.source.ptr == unset.ptr &&
           joined.backend.ptr == unset.ptr;
}

bool lent_journal_admits(const struct journal *journal, const struct journal_entry *entry,
                         char room[RECORD_MAX], struct str *record) {
    *record = entry->record;
    if (journal->name[0] != MARK) return true;
    record->ptr = memcpy(room, record->ptr, record->len);
    struct record fields = {0};
    return record_decode(*record, &fields) && !fields.actor.len && !fields.outcome_of &&
           (entry->decision ? keeps_origin(*record) : is_own_decision(journal, &fields));
}
