#include "cli/query.h"

#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "policy/reason.h"
#include "store/fold.h"

/* RFC 3339, or its first part. With no offset it is UTC, as in the table. */
static bool parse_date(const char *text, uint64_t *time_ms) {
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && char_in(*rest, "Tt ")) rest = strptime(rest + 1, "%H:%M", &parts);
    if (rest && *rest == ':') rest = strptime(rest + 1, "%S", &parts);
    uint64_t fraction_ms = 0;
    if (rest && *rest == '.')
        for (uint64_t unit = 100; char_is_digit(*++rest); unit /= 10)
            fraction_ms += unit * (uint64_t)(*rest - '0');
    if (rest && *rest) rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &zone);
    int day = parts.tm_mday;
    time_t seconds = timegm(&parts) - zone.tm_gmtoff;
    *time_ms = seconds > 0 ? (uint64_t)seconds * SECOND_MS + fraction_ms : 1;
    return rest && !*rest && parts.tm_mday == day;
}

static bool read_time(struct call *call, const char *name, uint64_t *time_ms) {
    const char *text = call_option(call, name);
    uint64_t ago_ms, now_ms = clock_wall_ms();
    if (!text || parse_date(text, time_ms)) return true;
    if (!units_parse_duration(str_of(text), &ago_ms, &call->err))
        return error_set(
            &call->err, "--%s needs a time like 1h, 2026-01-31 or 2026-01-31T12:00:00Z, not \"%s\"",
            name, text);
    *time_ms = now_ms - MIN(ago_ms, now_ms - 1);
    return true;
}

/* Commas divide values, as repeating the option does. */
static struct strings read_patterns(struct call *call, const char *name) {
    struct strings given = call_options(call, name), patterns = {0};
    for (size_t i = 0; i < given.count; i++)
        for (struct str rest = str_of(given.items[i]); rest.len;) {
            struct str pattern = str_trim(str_take(&rest, ','));
            struct host host;
            if (strcmp(name, "host") == 0 && host_parse(pattern, &host)) pattern = host_view(&host);
            ARENA_PUSH(&call->arena, &patterns, arena_copy(&call->arena, pattern));
        }
    return patterns;
}

/* A slip here would look like an empty log. */
static bool check_words(struct call *call, const char *name, const struct strings *patterns,
                        const char *words) {
    for (size_t i = 0; i < patterns->count; i++)
        if (!strchr(patterns->items[i], '*') && !str_iin(str_of(patterns->items[i]), words))
            return error_set(&call->err, "--%s is not \"%s\" but one of: %s", name,
                             patterns->items[i], words);
    return true;
}

bool query_read_options(struct query *query, struct call *call) {
    struct filter *filter = &query->filter;
    query->call = call;
    query->printer = printer_make(call->json);
#define READ_PATTERNS(name) filter->name = read_patterns(call, #name);
    FILTER_FIELDS(READ_PATTERNS)
#define AS_WORD(name, code, ...) " " code
    return check_words(call, "decision", &filter->decision, "allow audit block diagnostic") &&
           check_words(call, "reason", &filter->reason, &REASONS(AS_WORD)[1]) &&
           read_time(call, "since", &filter->since_ms) &&
           read_time(call, "until", &filter->until_ms);
}

bool query_open(struct query *query) {
    struct error *err = &query->call->err;
    if (!store_open(&query->store, query->call->config.state_dir, err)) return false;
    if (!fold_folder(&query->store, true, err))
        log_line("%s; the newest events may be missing", err->text);
    return true;
}

bool query_last_seq(struct query *query, uint64_t *seq) {
    struct txn txn = txn_read(&query->store);
    *seq = audit_last_seq(&txn);
    return txn_finish(&txn, &query->call->err);
}

void query_show(struct query *query, const struct record *event) {
    if (filter_takes(&query->filter, event)) printer_add(&query->printer, event);
}

bool query_print(struct query *query, uint64_t after, uint64_t last) {
    while (after < last) {
        struct txn txn = txn_read(&query->store);
        for (size_t i = 0; i < QUERY_BATCH && after < last; i++) {
            struct record record;
            after = audit_next(&txn, after, &record) ? record.seq : UINT64_MAX;
            if (after > last || record.outcome_of) continue;
            audit_join(&txn, last, &record);
            query_show(query, &record);
        }
        if (!txn_finish(&txn, &query->call->err)) return false;
        if (!printer_flush(&query->printer)) break;
    }
    return true;
}

void query_close(struct query *query) {
    printer_free(&query->printer);
    store_close(&query->store);
}
