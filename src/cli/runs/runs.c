/* `runs` and `runs show`. */
#include <stdio.h>
#include <stdlib.h>

#include "audit/journal_commit.h"
#include "audit/story.h"
#include "base/clock.h"
#include "cli/output.h"
#include "cli/pager.h"
#include "cli/runs/selection.h"
#include "store/ephemeral.h"

#define STORY_PAGE_STEPS 10000

static const char *name_ending(struct arena *arena, const struct run_info *run) {
    return run->is_live    ? "live"
           : run->ended_ms ? arena_printf(arena, "%d", run->status)
                           : "killed";
}

struct listing {
    struct arena *arena;
    struct run_infos runs;
};

static bool add_ephemeral(struct store *store, void *context) {
    struct listing *listing = context;
    struct run_infos own = {0};
    struct error ignored;
    if (!journal_commit_folder(store, true, &ignored) ||
        !runs_list(store, 0, SIZE_MAX, listing->arena, &own, &ignored))
        return true; /* It has just ended. */
    for (size_t i = 0; i < own.count; i++) ARENA_PUSH(listing->arena, &listing->runs, own.items[i]);
    return true;
}

static int list(struct cli_context *call) {
    AUTO(query_close) struct query query = {call};
    struct run_infos runs;
    uint64_t limit = SIZE_MAX;
    bool only_live = call_option(call, "live"), has_header = false;
    char time[CLOCK_TEXT_SIZE];
    if (!query_read_count(call, "lines", &limit)) return call_misuse(call);
    if (!query_open(&query, false) ||
        !runs_list(&query.store, 0, limit, &call->arena, &runs, &call->err))
        return call_fail(call);
    struct listing all = {&call->arena};
    ephemeral_visit(call->config.state_dir, add_ephemeral, &all);
    for (size_t i = 0; i < runs.count; i++) ARENA_PUSH(&call->arena, &all.runs, runs.items[i]);
    runs = (struct run_infos){all.runs.items, MIN(all.runs.count, limit)};
    for (size_t i = runs.count; i-- > 0;) {
        const struct run_info *run = &runs.items[i];
        if (only_live && !run->is_live) continue;
        if (call->json) {
            output_json(run_info_json(run));
            continue;
        }
        if (!has_header)
            output_line("%-12s  %-20s  %-6s  %-12s  %-12s  WORKSPACE", "RUN", "STARTED", "STATUS",
                        "SUBJECT", "PROGRAM");
        has_header = true;
        output_line("%-12s  %.19sZ  %-6s  %-12s  %-12s  %s", run->id,
                    clock_format(run->started_ms, time), name_ending(&call->arena, run),
                    run->subject, run->program, *run->workspace ? run->workspace : "-");
    }
    return EXIT_SUCCESS;
}

static void print_step(uint64_t time_ms, const char *kind, const char *text, uint64_t count) {
    char time[CLOCK_TEXT_SIZE], times[32] = "";
    if (count > 1) snprintf(times, sizeof times, " (%ju times)", (uintmax_t)count);
    output_line("%.8s  %-8s  %s%s", clock_format(time_ms, time) + strlen("2000-01-01T"), kind, text,
                times);
}

static bool print_story(struct selection *selection, struct cli_context *call) {
    const struct run_info *run = &selection->run;
    char time[CLOCK_TEXT_SIZE];
    output_line("Run %s, by %s, in %s, on %.10s (UTC):", run->id, run->subject,
                *run->workspace ? run->workspace : "an unknown folder",
                clock_format(run->started_ms, time));
    print_step(run->started_ms, "started",
               run->is_undo ? arena_printf(&call->arena, "undo of run %s", run->undone_run)
                            : run->program,
               1);
    struct story_page page = {0};
    do {
        AUTO(arena_free) struct arena arena = {0};
        if (!story_read(&selection->query.store, run, page.next_seq, STORY_PAGE_STEPS, &arena,
                        &page, &call->err))
            return false;
        for (size_t i = 0; i < page.count; i++) {
            const struct story_step *step = page.items[i];
            print_step(step->time_ms, story_kind_name(step->kind), step->text, step->count);
        }
    } while (page.next_seq && !ferror(stdout));
    if (run->ended_ms)
        output_line("It ended at %.8s with exit status %d.",
                    clock_format(run->ended_ms, time) + strlen("2000-01-01T"), run->status);
    else output_line(run->is_live ? "It still runs." : "It was killed, or the machine stopped.");
    return true;
}

static bool print_events(struct selection *selection, struct cli_context *call) {
    struct query *query = &selection->query;
    output_json(run_info_json(&selection->run));
    ARENA_PUSH(&call->arena, &query->filter.run, selection->run.id);
    query->scan.first = selection->run.seq;
    query->printer = printer_make(FORMAT_JSONL);
    return query_print(query);
}

static void print_changes(struct selection *selection, struct cli_context *call) {
    AUTO(changes_free) struct changes changes = {0};
    struct error err;
    size_t count = 0;
    if (!changes_load(&changes, call->config.state_dir, selection->run.id, NULL, &err)) {
        if (!call->json) output_line("Its changes are not known: %s.", err.text);
        return;
    }
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = changes.items[i];
        if (!change_is_listed(change)) continue;
        if (call->json && !change_is_git_internal(change)) output_json(change_json(change));
        if (call->json) continue;
        if (!count++) output_line("Its changes, which `postern diff --run %s` shows:", changes.run);
        if (!selection_sum_up(selection, &changes, change))
            selection_print_change(selection, change, "  ", "");
    }
    selection_print_sums(selection, "  ");
    if (!call->json && changes.has_gaps)
        output_line("It changed more than its change log could hold.");
    else if (!call->json && !count) output_line("It changed no file.");
}

static int show(struct cli_context *call) {
    AUTO(selection_close) struct selection selection = {0};
    if (!selection_open(&selection, call, call->arguments.count ? call->arguments.items[0] : NULL,
                        &(struct strings){0}))
        return call_fail(call);
    struct pager pager = call->json ? (struct pager){0} : pager_start();
    bool has_told = (call->json ? print_events : print_story)(&selection, call);
    if (has_told) print_changes(&selection, call);
    pager_finish(&pager);
    return has_told ? EXIT_SUCCESS : call_fail(call);
}

static const struct option options[] = {
    {"live", NULL, "only those that still run"},
    {"lines", "COUNT", "only the newest so many", 'n'},
    {0},
};

const struct command command_runs = {
    .name = "runs",
    .usage = "[OPTION...]",
    .summary = "List what ran, and what still runs",
    .options = options,
    .run = list,
};

const struct command command_runs_show = {
    .name = "runs show",
    .usage = "[OPTION...] [RUN]",
    .summary = "Tell one run's commands, hosts, refusals, questions and changes",
    .max_arguments = 1,
    .run = show,
};
