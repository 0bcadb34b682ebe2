#include <stdlib.h>

#include "cli/audit/query.h"

static bool read_format(struct cli_context *call, struct printer *printer) {
    unsigned format = FORMAT_JSONL;
    if (!call_read_word(call, "format", FORMAT_WORDS, &format)) return false;
    *printer = printer_make(format);
    return true;
}

static int run(struct cli_context *call) {
    AUTO(query_close) struct query query = {0};
    if (!query_read_options(&query, call) || !read_format(call, &query.printer))
        return call_misuse(call);
    return query_open(&query, false) && query_print(&query) ? EXIT_SUCCESS : call_fail(call);
}

static const struct option options[] = {
    {"format", "FORMAT", "jsonl (default), csv, squid or ocsf"},
    QUERY_OPTIONS,
    {0},
};

const struct command command_audit_export = {
    .name = "audit export",
    .usage = "[OPTION...]",
    .summary = "Print the audit log for another program",
    .options = options,
    .run = run,
};
