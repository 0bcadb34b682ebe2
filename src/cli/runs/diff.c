#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/pager.h"
#include "cli/runs/selection.h"
#include "undo/patch.h"

#define WARNINGS_MAX 20

struct diffing {
    struct cli_context *call;
    struct selection selection;
    struct changes changes;
    struct patch_writer writer;
    bool is_terminal, is_stat;
    size_t count, added_lines, removed_lines;
    struct strings warnings; /* They wait until the pager has ended. */
    bool is_partial;
};

static void diffing_close(struct diffing *diffing) {
    patch_writer_free(&diffing->writer);
    changes_free(&diffing->changes);
    selection_close(&diffing->selection);
}

static const char *colour_of(char first, bool is_in_hunk) {
    if (first == '@') return "\033[36m";
    if (!is_in_hunk) return "\033[1m";
    return first == '+' ? "\033[32m" : first == '-' ? "\033[31m" : "";
}

static void print_for_terminal(struct str section, bool has_colour) {
    AUTO(buf_free) struct buf text = buf_with_limit(SIZE_MAX / 2);
    bool is_in_hunk = false;
    while (section.len) {
        is_in_hunk = char_in(section.ptr[0], is_in_hunk ? "@+- \\" : "@");
        const char *colour = has_colour ? colour_of(section.ptr[0], is_in_hunk) : "";
        buf_truncate(&text, 0);
        text_add_printable_line(&text, str_take(&section, '\n'));
        printf("%s%s%s\n", colour, buf_text(&text), *colour ? "\033[0m" : "");
    }
}

static void warn(struct diffing *diffing, const struct change *change, const char *what,
                 const char *why) {
    struct arena *arena = &diffing->call->arena;
    ARENA_PUSH(arena, &diffing->warnings,
               arena_printf(arena, "%s %s%s", patch_name(diffing->writer.workspace, change->path),
                            what, why));
}

static void print_counts(struct diffing *diffing, const struct change *change, bool is_known) {
    const struct patch_writer *writer = &diffing->writer;
    char counts[64] = "";
    if (is_known && (writer->added_lines || writer->removed_lines))
        snprintf(counts, sizeof counts, "  +%zu -%zu", writer->added_lines, writer->removed_lines);
    selection_print_change(&diffing->selection, change, "",
                           writer->is_binary ? "  binary" : counts);
    diffing->count++;
    diffing->added_lines += writer->added_lines;
    diffing->removed_lines += writer->removed_lines;
}

static void print_change(struct diffing *diffing, const struct change *change) {
    AUTO(buf_free) struct buf section = buf_with_limit(GIB);
    struct error err;
    bool is_made = patch_add(&diffing->writer, change, &section, &err);
    diffing->is_partial |= !is_made && !diffing->is_stat;
    if (!is_made) warn(diffing, change, "cannot be compared: ", err.text);
    else if (change->is_outdated)
        warn(diffing, change, "has changed since the run, and is compared as it is now", "");
    if (diffing->is_stat) print_counts(diffing, change, is_made);
    else if (diffing->is_terminal)
        print_for_terminal(buf_view(&section), diffing->selection.query.printer.colours);
    else fwrite(buf_text(&section), 1, section.len, stdout);
}

static void print_changes(struct diffing *diffing) {
    struct selection *selection = &diffing->selection;
    for (size_t i = 0; i < diffing->changes.count && !ferror(stdout); i++) {
        const struct change *change = diffing->changes.items[i];
        if (change->after.file.mode == FILE_UNKNOWN && !change_is_listed(change)) {
            warn(diffing, change, "cannot be compared: ", "a folder above it cannot be searched");
            diffing->is_partial = true;
        }
        if (!change_is_listed(change) || !change_is_within(change, &selection->paths) ||
            (diffing->is_terminal && selection_sum_up(selection, &diffing->changes, change)) ||
            change_is_git_internal(change))
            continue;
        if (diffing->call->json) output_json(change_json(change));
        else print_change(diffing, change);
    }
    selection_print_sums(selection, diffing->is_stat ? "" : "# ");
    if (diffing->count)
        output_line("%zu changed, +%zu -%zu", diffing->count, diffing->added_lines,
                    diffing->removed_lines);
}

static int run(struct cli_context *call) {
    AUTO(diffing_close)
    struct diffing diffing = {call, .is_terminal = !call->json && isatty(STDOUT_FILENO),
                              .is_stat = call_option(call, "stat")};
    struct selection *selection = &diffing.selection;
    if (!selection_open(selection, call, call_option(call, "run"), &call->arguments) ||
        !changes_load(&diffing.changes, call->config.state_dir, selection->run.id, NULL,
                      &call->err))
        return call_fail(call);
    /* An empty diff of a mistyped path would pass for no change. */
    if (!selection_check_names(selection, &diffing.changes)) return EXIT_FAILURE;
    selection->query.printer = printer_make(FORMAT_TABLE);
    diffing.writer = (struct patch_writer){&diffing.changes, selection->run.workspace,
                                           !diffing.is_terminal && !diffing.is_stat};
    struct pager pager = diffing.is_terminal ? pager_start() : (struct pager){0};
    print_changes(&diffing);
    pager_finish(&pager);
    for (size_t i = 0; i < MIN(diffing.warnings.count, WARNINGS_MAX); i++)
        log_line("%s", diffing.warnings.items[i]);
    if (diffing.warnings.count > WARNINGS_MAX)
        log_line("and %zu more such paths", diffing.warnings.count - WARNINGS_MAX);
    if (diffing.changes.has_gaps)
        log_line("this is not all: the run changed more than its change log could hold");
    return diffing.is_partial || diffing.changes.has_gaps ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct option options[] = {
    RUN_OPTION,
    {"stat", NULL, "list the changes, with counts of lines"},
    {0},
};

const struct command command_diff = {
    .name = "diff",
    .usage = "[OPTION...] [PATH...]",
    .summary = "Show what a run changed, as a unified diff",
    .options = options,
    .max_arguments = SIZE_MAX,
    .run = run,
};
