/* A run's changed files for the page: their list, one's diff, and undo. */
#include "audit/tally.h"
#include "base/text.h"
#include "console/api.h"
#include "undo/patch.h"
#include "undo/undo.h"

#define SECTION_MAX (64 * MIB)
#define LINE_MAX_SHOWN (16 * KIB)

static bool load_changes(struct api_call *call, struct run_info *run, struct changes *changes) {
    return api_find_run(call, run) &&
           changes_load(changes, call->store->path, run->id, NULL, &call->err);
}

static json_t *name_of(const struct run_info *run, const char *path) {
    return api_text(str_of(patch_name(run->workspace, path)));
}

/* What has become of the file since the run, or NULL. */
static const char *find_fate(const struct changes *changes, const struct change *change) {
    if (!change->is_outdated) return NULL;
    bool is_back = change->before.file.mode ? change_has_old_content(changes, change, change) &&
                                                  change->before.file.mode == change->now.file.mode
                                            : !change->now.file.mode;
    return is_back ? "undone" : "changed";
}

static json_t *describe_change(const struct run_info *run, const struct changes *changes,
                               const struct change *change) {
    const struct file_state *file =
        change->after.file.mode ? &change->after.file : &change->before.file;
    return json_pack("{so so ss so? sb ss? sI}", "path", api_path_handle(change->path), "name",
                     name_of(run, change->path), "change", change_kind_name(change->kind), "from",
                     change->partner ? name_of(run, change->partner->path) : NULL, "is_folder",
                     S_ISDIR(file->mode), "since", find_fate(changes, change), "stamp",
                     (json_int_t)(change->now.file.changed_ns / 1000));
}

static json_t *describe_sum(const struct run_info *run, const struct count *sum) {
    return json_pack("{so so sb sI}", "path", api_path_handle(sum->name), "name",
                     name_of(run, sum->name), "is_folder", true, "count", (json_int_t)sum->events);
}

bool api_changes(struct api_call *call) {
    AUTO(changes_free) struct changes changes = {0};
    AUTO(tally_free) struct tally sums = {0};
    struct run_info run;
    struct api_page page;
    if (!api_page_read(call, &page) || !load_changes(call, &run, &changes)) return false;
    const struct strings opened = {&run.workspace, 1};
    json_t *entries = json_array();
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = changes.items[i];
        if (!change_is_listed(change)) continue;
        /* A search looks into the folders that are otherwise summed up. */
        bool is_shown =
            page.words.len
                ? api_text_has(str_of(patch_name(run.workspace, change->path)), page.words)
                : !tally_add(&sums, change_summed_folder(&changes, change, &opened),
                             &(struct record){0});
        if (is_shown && api_page_takes(&page))
            json_array_append_new(entries, describe_change(&run, &changes, change));
    }
    for (size_t i = 0; i < sums.count; i++)
        if (api_page_takes(&page))
            json_array_append_new(entries, describe_sum(&run, sums.items[i]));
    json_t *reply = api_page_json(&page, entries);
    json_object_set_new(reply, "has_gaps", json_boolean(changes.has_gaps));
    return api_reply(call, reply);
}

static json_t *line_json(struct str line) {
    AUTO(buf_free) struct buf text = buf_with_limit(8 * LINE_MAX_SHOWN);
    text_add_printable_line(&text, str_first(line, LINE_MAX_SHOWN));
    if (line.len > LINE_MAX_SHOWN)
        buf_printf(&text, " [and %zu more bytes]", line.len - LINE_MAX_SHOWN);
    return json_stringn(buf_text(&text), text.len);
}

bool api_diff(struct api_call *call) {
    AUTO(changes_free) struct changes changes = {0};
    AUTO(buf_free) struct buf section = buf_with_limit(SECTION_MAX);
    struct run_info run;
    struct api_page page;
    if (!api_page_read(call, &page) || !load_changes(call, &run, &changes)) return false;
    const struct change *change = changes_find(&changes, str_of(api_path_parameter(call, "path")));
    if (!change || !change_is_listed(change))
        return error_set(&call->err, "run %s did not change that file", run.id);
    AUTO(patch_writer_free) struct patch_writer writer = {&changes, run.workspace};
    if (!patch_add(&writer, change, &section, &call->err)) return false;
    json_t *lines = json_array();
    for (struct str rest = buf_view(&section); rest.len;) {
        struct str line = str_take(&rest, '\n');
        if (api_page_takes(&page)) json_array_append_new(lines, line_json(line));
    }
    return api_reply(call, api_page_json(&page, lines));
}

static json_t *list_problems(const struct run_info *run, const struct undo_problems *problems) {
    json_t *list = json_array();
    for (size_t i = 0; i < problems->count; i++) {
        const struct undo_problem *problem = &problems->items[i];
        json_array_append_new(list, json_pack("{so?so}", "name",
                                              problem->path ? name_of(run, problem->path) : NULL,
                                              "why", api_text(str_of(problem->why))));
    }
    return list;
}

bool api_undo(struct api_call *call) {
    AUTO(undo_free) struct undo undo = {0};
    struct run_info run;
    const char *path = api_path_parameter(call, "path");
    if (*path && *path != '/') return error_set(&call->err, "path needs an absolute path");
    struct undo_request request = {call->store,
                                   &run,
                                   call->options->undo_limits,
                                   {&path, *path != '\0'},
                                   *api_parameter(call, "force"),
                                   *api_parameter(call, "dry_run")};
    return api_find_run(call, &run) && undo_run(&undo, &request, &call->err) &&
           api_reply(call, json_pack("{so sI so so so}", "undo", json_text(str_of(undo.id)),
                                     "count", (json_int_t)undo.undone.count, "conflicts",
                                     list_problems(&run, &undo.conflicts), "failures",
                                     list_problems(&run, &undo.failures), "losses",
                                     list_problems(&run, &undo.losses)));
}
