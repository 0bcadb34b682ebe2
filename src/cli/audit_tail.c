#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/query.h"
#include "store/fold.h"

#define HOLD_MS SECOND_MS
#define HELD_MAX 4096
#define POLL_MS 250 /* When the user has no inotify instance left. */

/* Decisions that wait a moment for their outcome, oldest first. */
struct follower {
    struct query *query;
    uint64_t after;
    struct held {
        uint64_t seq, until_ms;
    } held[HELD_MAX];
    size_t held_count;
};

/* The seq after which the last `count` wanted events lie. */
static bool find_start(struct query *query, uint64_t last, uint64_t count, uint64_t *after) {
    struct txn txn = txn_read(&query->store);
    struct record record;
    for (*after = last; count && audit_get(&txn, *after, &record); --*after) {
        if (record.outcome_of) continue;
        audit_join(&txn, last, &record);
        count -= filter_takes(&query->filter, &record);
    }
    return txn_finish(&txn, &query->call->err);
}

static void unhold(struct follower *follower, size_t index) {
    follower->held_count--;
    memmove(&follower->held[index], &follower->held[index + 1],
            (follower->held_count - index) * sizeof(struct held));
}

static void show_oldest_held(struct follower *follower, struct txn *txn) {
    struct record decision;
    if (audit_get(txn, follower->held[0].seq, &decision)) query_show(follower->query, &decision);
    unhold(follower, 0);
}

static void take_outcome(struct follower *follower, struct txn *txn, const struct record *outcome) {
    struct record event;
    if (!audit_get(txn, outcome->outcome_of, &event)) return;
    audit_join(txn, outcome->seq, &event);
    size_t index = follower->held_count;
    while (index && follower->held[index - 1].seq != event.seq) index--;
    if (index) {
        unhold(follower, index - 1);
    } else {
        event.outcome_of = event.seq;
        event.seq = outcome->seq;
        event.time_ms = outcome->time_ms;
    }
    query_show(follower->query, &event);
}

/* Sets *has_more if the batch was full. */
static bool read_batch(struct follower *follower, bool *has_more) {
    struct txn txn = txn_read(&follower->query->store);
    struct record record;
    uint64_t now_ms = clock_steady_ms();
    size_t count = 0;
    for (; count < QUERY_BATCH && audit_next(&txn, follower->after, &record); count++) {
        follower->after = record.seq;
        if (record.outcome_of) {
            take_outcome(follower, &txn, &record);
        } else if (record.awaits_outcome) {
            if (follower->held_count == HELD_MAX) show_oldest_held(follower, &txn);
            follower->held[follower->held_count++] = (struct held){record.seq, now_ms + HOLD_MS};
        } else {
            query_show(follower->query, &record);
        }
    }
    *has_more = count == QUERY_BATCH;
    while (!*has_more && follower->held_count && follower->held[0].until_ms <= now_ms)
        show_oldest_held(follower, &txn);
    return txn_finish(&txn, &follower->query->call->err);
}

/* False: nobody reads the output any more. */
static bool await_change(const struct follower *follower, int changes) {
    int timeout_ms = changes < 0 ? POLL_MS : -1;
    uint64_t now_ms = clock_steady_ms();
    if (follower->held_count && changes >= 0)
        timeout_ms = (int)(MAX(follower->held[0].until_ms, now_ms) - now_ms);
    struct pollfd watched[] = {{.fd = changes, .events = POLLIN}, {.fd = STDOUT_FILENO}};
    poll(watched, COUNT(watched), timeout_ms);
    for (char events[4 * KIB]; watched[0].revents && read(changes, events, sizeof events) > 0;)
        continue;
    return !watched[1].revents;
}

static bool follow(struct query *query, uint64_t after) {
    struct follower *follower = arena_alloc(&query->call->arena, 1, sizeof *follower);
    follower->query = query;
    follower->after = after;
    AUTO(fd_close) int changes = store_watch(&query->store);
    for (bool has_more = true; has_more || await_change(follower, changes);) {
        if (!fold_folder(&query->store, false, &query->call->err) ||
            !read_batch(follower, &has_more))
            return false;
        if (!printer_flush(&query->printer)) break;
    }
    return true;
}

static int run(struct call *call) {
    AUTO(query_close) struct query query = {0};
    const char *lines = call_option(call, "lines");
    bool follows = call_option(call, "follow");
    uint64_t count = 10, last, after;
    if (lines && !str_to_number(str_of(lines), 10, UINT64_MAX, &count)) {
        error_format(&call->err, "--lines needs a number, not \"%s\"", lines);
        return call_misuse(call);
    }
    if (!query_read_options(&query, call)) return call_misuse(call);
    if (!follows && !store_exists(call->config.state_dir)) return EXIT_SUCCESS;
    bool done = query_open(&query) && query_last_seq(&query, &last) &&
                find_start(&query, last, count, &after) && query_print(&query, after, last) &&
                (!follows || follow(&query, last));
    return done ? EXIT_SUCCESS : call_fail(call);
}

static const struct option options[] = {
    {"follow", NULL, "go on printing events as they come", 'f'},
    {"lines", "COUNT", "start with so many (default: 10)", 'n'},
    QUERY_OPTIONS,
    {0},
};

const struct command command_audit_tail = {
    .name = "audit tail",
    .usage = "[OPTION...]",
    .summary = "Print the newest events, and follow the log",
    .options = options,
    .run = run,
};
