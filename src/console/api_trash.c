/* The trash, for the page. A row is a file, a deleted folder with all that it held or, if the page
 * asks for "group", the many files that one run deleted from a folder which is still there. */
#include "base/path.h"
#include "base/table.h"
#include "base/text.h"
#include "console/api.h"
#include "undo/trash.h"

#define GROUP_MIN 10
#define CLASHES_NAMED_MAX 200

struct row {
    const struct trash_entry *entry;
    uint64_t size, file_count;
    struct row *group; /* The sum of the files beside it. */
    bool is_listed;    /* Of a group. */
};

struct rows {
    struct row **items; /* Oldest first. */
    size_t count;
};

static struct str key_of(struct arena *arena, const char *run, const char *path) {
    return str_of(arena_printf(arena, "%s%s", run, path));
}

static struct row *get_row(struct table *table, struct str key, struct arena *arena,
                           const struct trash_entry *entry) {
    struct row *row = table_get(table, key);
    if (!row) row = arena_alloc(arena, 1, sizeof *row);
    table_must_put(table, key, row);
    row->entry = entry;
    return row;
}

/* The outermost deleted folder that holds the path, or NULL. Restoring that brings the path. */
static struct row *find_holder(const struct table *folders, struct str key) {
    struct row *holder = NULL;
    for (size_t len = 1; len < key.len && !holder; len++)
        if (key.ptr[len] == '/') holder = table_get(folders, str_first(key, len));
    return holder;
}

static void add_to_row(struct row *row, const struct trash_entry *entry) {
    row->size += entry->size;
    row->file_count += !S_ISDIR(entry->mode);
}

static struct rows gather_trees(const struct trash_entries *entries, struct arena *arena) {
    AUTO(table_free) struct table folders = {0};
    const struct trash_entry *end = entries->items + entries->count;
    struct rows rows = {0};
    for (const struct trash_entry *entry = entries->items; entry < end; entry++)
        if (S_ISDIR(entry->mode))
            get_row(&folders, key_of(arena, entry->run, entry->path), arena, entry);
    for (const struct trash_entry *entry = entries->items; entry < end; entry++) {
        struct str key = key_of(arena, entry->run, entry->path);
        struct row *row = find_holder(&folders, key);
        if (!row) {
            row = S_ISDIR(entry->mode) ? table_get(&folders, key)
                                       : arena_alloc(arena, 1, sizeof *row);
            if (!S_ISDIR(entry->mode)) row->entry = entry;
            if (row->entry == entry) ARENA_PUSH(arena, &rows, row);
        }
        add_to_row(row, entry);
    }
    return rows;
}

static void gather_groups(const struct rows *rows, struct arena *arena) {
    AUTO(table_free) struct table groups = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const struct trash_entry *entry = rows->items[i]->entry;
        if (S_ISDIR(entry->mode)) continue;
        struct str key = key_of(arena, entry->run, path_parent(arena, entry->path));
        rows->items[i]->group = get_row(&groups, key, arena, entry);
        add_to_row(rows->items[i]->group, entry);
    }
}

static json_t *row_json(const struct row *row, bool is_group, struct arena *arena) {
    const struct trash_entry *entry = row->entry;
    const char *path = is_group ? path_parent(arena, entry->path) : entry->path;
    bool is_folder = is_group || S_ISDIR(entry->mode);
    return json_pack("{sososo sIsIsI sb so?}", "id", api_text(str_of(entry->id)), "path",
                     api_text(str_of(arena_printf(arena, "%s%s", path, is_folder ? "/" : ""))),
                     "run", api_text(str_of(entry->run)), "time_ms", (json_int_t)entry->time_ms,
                     "size", (json_int_t)row->size, "files", (json_int_t)row->file_count,
                     "is_group", is_group, "folder", is_folder ? api_path_handle(path) : NULL);
}

/* Keeps those that the search fits, and that lie in the parameters "run" and "folder". */
static void narrow(struct api_call *call, struct trash_entries *entries, struct str words) {
    const char *run = api_parameter(call, "run"), *folder = api_path_parameter(call, "folder");
    size_t kept = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const struct trash_entry *entry = &entries->items[i];
        AUTO(buf_free) struct buf text = buf_with_limit(MIB);
        buf_printf(&text, "%s%s %s", entry->path, S_ISDIR(entry->mode) ? "/" : "", entry->run);
        bool is_inside = *folder != '/' ||
                         (path_is_within(entry->path, folder) && strcmp(entry->path, folder) != 0);
        if (is_inside && (!*run || strcmp(entry->run, run) == 0) &&
            api_text_has(buf_view(&text), words))
            entries->items[kept++] = *entry;
    }
    entries->count = kept;
}

bool api_trash(struct api_call *call) {
    struct trash_entries entries;
    struct api_page page;
    if (!api_page_read(call, &page) ||
        !trash_list(call->store->path, NULL, &call->arena, &entries, &call->err))
        return false;
    narrow(call, &entries, page.words);
    struct rows rows = gather_trees(&entries, &call->arena);
    if (*api_parameter(call, "group")) gather_groups(&rows, &call->arena);
    json_t *shown = json_array();
    for (size_t i = rows.count; i-- > 0;) {
        struct row *row = rows.items[i];
        bool is_group = row->group && row->group->file_count >= GROUP_MIN;
        if (is_group) row = row->group;
        if (!row->is_listed && api_page_takes(&page))
            json_array_append_new(shown, row_json(row, is_group, &call->arena));
        row->is_listed = true;
    }
    return api_reply(call, api_page_json(&page, shown));
}

/* The files that the same run deleted from the same folder as the one that is chosen. */
static struct trash_entries choose_group(const struct trash_entries *all,
                                         const struct trash_entry *member, struct arena *arena) {
    struct trash_entries group = {0};
    const char *folder = path_parent(arena, member->path);
    for (const struct trash_entry *each = all->items; each < all->items + all->count; each++)
        if (!S_ISDIR(each->mode) && strcmp(each->run, member->run) == 0 &&
            strcmp(path_parent(arena, each->path), folder) == 0)
            ARENA_PUSH(arena, &group, *each);
    return group;
}

struct restoring {
    struct buf *clashes;
    size_t restored, failed;
};

static void on_restored(void *arg, const struct trash_entry *entry, UNUSED const char *path,
                        const struct error *failure) {
    struct restoring *restoring = arg;
    if (!failure) restoring->restored += !S_ISDIR(entry->mode);
    if (!failure || restoring->failed++ >= CLASHES_NAMED_MAX) return;
    buf_add_char(restoring->clashes, '\n');
    text_add_printable(restoring->clashes, str_of(failure->text));
}

bool api_restore(struct api_call *call) {
    struct trash_entries all, chosen = {0};
    struct restoring restoring = {&call->more_errors};
    if (!trash_list(call->store->path, NULL, &call->arena, &all, &call->err) ||
        !trash_choose(&all, api_parameter(call, "id"), &call->arena, &chosen, &call->err))
        return false;
    if (*api_parameter(call, "group")) chosen = choose_group(&all, &chosen.items[0], &call->arena);
    bool is_recorded =
        trash_restore(call->store, &chosen, NULL, on_restored, &restoring, &call->err);
    trash_tidy(call->store->path);
    if (!is_recorded) return false;
    if (!restoring.failed) return api_reply(call, json_object());
    if (restoring.failed > CLASHES_NAMED_MAX)
        buf_printf(&call->more_errors, "\nand %zu more", restoring.failed - CLASHES_NAMED_MAX);
    return error_set(&call->err, "%zu %s back, and %zu %s in the trash:", restoring.restored,
                     restoring.restored == 1 ? "file came" : "files came", restoring.failed,
                     restoring.failed == 1 ? "stays" : "stay");
}
