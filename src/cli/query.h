/* What the commands that read the audit log share: their filter options, and the open store. */
#pragma once

#include "cli/command.h"
#include "cli/events.h"
#include "store/audit.h"
#include "store/filter.h"

#define QUERY_OPTIONS                                                       \
    {"decision", "WORD", "only allow, audit, block or diagnostic"},         \
        {"reason", "CODE", "only this reason code"},                        \
        {"host", "HOST", "only this host; * stands for any text"},          \
        {"subject", "NAME", "only this subject"},                           \
        {"source", "WORD", "only proxy, run, skill or admin"},              \
        {"backend", "WORD", "only this door or part of the sandbox"},       \
        {"mode", "MODE", "only this mode"}, {"run", "ID", "only this run"}, \
        {"since", "TIME", "from then on: 1h, 2026-01-31 or RFC 3339"}, {    \
        "until", "TIME", "before then"                                      \
    }

/* How many records one transaction reads. */
#define QUERY_BATCH 1024

struct query {
    struct call *call;
    struct filter filter;
    struct store store;
    struct printer printer;
};

/* *query starts zeroed. A failure here or below is in call->err. */
MUST_USE bool query_read_options(struct query *query, struct call *call);
/* Opens the store and folds every journal, so that the log is whole as of now. */
MUST_USE bool query_open(struct query *query);
MUST_USE bool query_last_seq(struct query *query, uint64_t *seq);
void query_show(struct query *query, const struct record *event);
/* Prints the events that were decided after one seq and up to another. */
MUST_USE bool query_print(struct query *query, uint64_t after, uint64_t last);
void query_close(struct query *query);
