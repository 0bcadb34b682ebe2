#include "undo/undo.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cli/output.h"
#include "cli/runs/selection.h"
#include "undo/patch.h"

static void print_problems(const struct selection *selection, const struct undo_problems *problems,
                           const char *key, const char *start, const char *joint) {
    for (const struct undo_problem *each = problems->items;
         each < problems->items + problems->count; each++) {
        if (selection->query.call->json)
            output_json(json_pack("{soso}", "path", json_text(str_of(each->path)), key,
                                  json_text(str_of(each->why))));
        if (each->path)
            log_line("%s%s%s%s", start, patch_name(selection->run.workspace, each->path), joint,
                     each->why);
        else log_line("%s", each->why);
    }
}

static void print_undone(struct selection *selection, struct undo *undo, bool is_dry_run) {
    const char *prefix = is_dry_run ? "would undo: " : "undone: ";
    for (size_t i = 0; i < undo->undone.count; i++) {
        const struct change *change = undo->undone.items[i];
        if (selection->query.call->json) output_json(change_json(change));
        else if (!selection_sum_up(selection, &undo->changes, change))
            selection_print_change(selection, change, prefix, "");
    }
    selection_print_sums(selection, prefix);
    fflush(stdout);
}

static int conclude(const struct selection *selection, const struct undo_request *request,
                    const struct undo *undo) {
    const struct cli_context *call = selection->query.call;
    const char *run = request->run->id;
    if (undo->conflicts.count && !request->is_forced) {
        log_line("nothing was undone, since that would lose these later changes; name the paths to "
                 "undo, or use --force");
        return EXIT_FAILURE;
    }
    if (undo->failures.count)
        log_line("run %s %s undone in full", run, *undo->id ? "was not" : "cannot be");
    if (!*undo->id && !undo->failures.count && !selection_check_paths(selection, &undo->changes))
        return EXIT_FAILURE;
    if (*undo->id && request->run->is_live)
        log_line("run %s still runs, and may change the files again", run);
    bool is_idle = !undo->undone.count && !undo->failures.count;
    if (!call->json && *undo->id) output_line("To take this back: postern undo --run %s", undo->id);
    else if (!call->json && is_idle && undo->earlier_id)
        output_line(
            "Nothing is left to undo of run %s. To take its undo back: postern undo --run %s", run,
            undo->earlier_id);
    else if (!call->json && is_idle) output_line("There is nothing to undo of run %s.", run);
    return selection_check_names(selection, &undo->changes) && !undo->failures.count ? EXIT_SUCCESS
                                                                                     : EXIT_FAILURE;
}

static int run(struct cli_context *call) {
    AUTO(selection_close) struct selection selection = {0};
    AUTO(undo_free) struct undo undo = {0};
    const struct config *config = &call->config;
    if (!selection_open(&selection, call, call_option(call, "run"), &call->arguments))
        return call_fail(call);
    struct undo_request request = {
        &selection.query.store,
        &selection.run,
        {config->trash.retention_ms, config->trash.max_size, config->trash.max_file_size},
        selection.paths,
        call_option(call, "force"),
        call_option(call, "dry-run")};
    if (!undo_run(&undo, &request, &call->err)) return call_fail(call);
    print_undone(&selection, &undo, request.is_dry_run);
    print_problems(&selection, &undo.conflicts, "conflict",
                   request.is_forced ? "forced: " : "conflict: ", " ");
    print_problems(&selection, &undo.failures, "error", "cannot undo ", ": ");
    for (size_t i = 0; i < undo.losses.count; i++)
        log_line("of this undo: %s", undo.losses.items[i].why);
    return conclude(&selection, &request, &undo);
}

static const struct option options[] = {
    RUN_OPTION,
    {"dry-run", NULL, "say what would be undone, and change nothing"},
    {"force", NULL, "also overwrite what was changed after the run"},
    {0},
};

const struct command command_undo = {
    .name = "undo",
    .usage = "[OPTION...] [PATH...]",
    .summary = "Put the files that a run changed back as they were",
    .options = options,
    .max_arguments = SIZE_MAX,
    .run = run,
};
