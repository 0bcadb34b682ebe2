#include "sandbox/plan/layout_guards.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "os/peek.h"
#include "os/tree.h"
#include "proto/settings.h"
#include "sandbox/plan/known_paths.h"
#include "sandbox/plan/layout_own.h"
#include "sandbox/plan/path_pattern.h"
#include "sandbox/plan/repository.h"
#include "sandbox/plan/tracked.h"

#define ENTRIES_MAX 8192 /* Of one protected folder and those below it, searched for links. */
#define DEPTH_MAX 16
#define BLANKS_MAX 4096
#define OWN_ATTRIBUTES "gitattributes"

struct protection {
    struct layout *layout;
    struct tracked *tracked; /* NULL: git may change nothing. */
    size_t entries;
    struct strings followed; /* The folders that links led to. */
};

static bool is_tracked(const struct protection *protection, const char *path) {
    return protection->tracked && tracked_find(protection->tracked, path, 1).paths.count;
}

static void protect(struct protection *protection, const char *path, unsigned depth);

/* Writing to the link would change its target, which the folder's mount does not cover. */
/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static void protect_target(struct protection *protection, const char *link, unsigned depth) {
    struct layout *layout = protection->layout;
    struct path_walk walk = path_walk_follow(layout->arena, link);
    const char *target = walk.end;
    if (!target) {
        ARENA_PUSH(layout->arena, &layout->watched, link);
        return;
    }
    /* A link to a folder that holds the work, or the link itself, is no script. */
    if (path_is_within(layout->workspace, target) || path_is_within(link, target) ||
        (layout->plan.home && path_is_within(layout->plan.home, target)) ||
        !(S_ISREG(walk.type) || S_ISDIR(walk.type)) ||
        layout_access(layout, target) != ACCESS_WRITE ||
        layout_lifts(layout, &layout->rules->files.write, target) ||
        strings_have(&protection->followed, str_of(target)))
        return;
    ARENA_PUSH(layout->arena, &protection->followed, target);
    protect(protection, link, depth);
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static void protect_entries(struct protection *protection, const char *folder, bool is_mounted,
                            unsigned depth) {
    AUTO(dir_close) DIR *dir = depth < DEPTH_MAX ? tree_open(AT_FDCWD, folder) : NULL;
    for (const struct dirent *entry;
         ++protection->entries <= ENTRIES_MAX && (entry = tree_next(dir));) {
        if (is_mounted && entry->d_type != DT_LNK &&
            (entry->d_type != DT_DIR || str_in(str_of(entry->d_name), ".git node_modules")))
            continue;
        const char *path = arena_printf(protection->layout->arena, "%s/%s", folder, entry->d_name);
        if (entry->d_type == DT_LNK) protect_target(protection, path, depth + 1);
        else if (is_mounted) protect_entries(protection, path, true, depth + 1);
        else protect(protection, path, depth + 1);
    }
}

static void leave_to_git(struct layout *layout, const char *path) {
    if (layout_is_left_to_git(layout, path)) return;
    ARENA_PUSH(layout->arena, &layout->left_to_git, path);
    ARENA_PUSH(layout->arena, &layout->watched, path);
}

/* A mount would stop git too, which then leaves a merge or a checkout half done. So what it tracks
 * gets no mount, nor do the folders above it get a pin. The supervisor refuses other programs. */
/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static void protect(struct protection *protection, const char *path, unsigned depth) {
    struct layout *layout = protection->layout;
    struct path_walk walk = path_walk_follow(layout->arena, path);
    if (!walk.end) ARENA_PUSH(layout->arena, &layout->watched, path);
    if (!walk.end || !walk.end[1]) return;
    bool is_left = is_tracked(protection, walk.end);
    for (size_t i = 0; i < walk.names.count; i++) {
        const char *name = walk.names.items[i];
        bool is_folder_above =
            strcmp(name, walk.end) != 0 && !strings_have(&walk.links, str_of(name));
        if ((is_folder_above && !is_left) || !is_tracked(protection, name))
            layout_pin(layout, name);
        else if (is_folder_above) ARENA_PUSH(layout->arena, &layout->above_left_to_git, name);
        else leave_to_git(layout, name);
    }
    if (!is_left) layout_add(layout, MOUNT_PROTECT, walk.end, NULL);
    if (S_ISDIR(walk.type)) protect_entries(protection, walk.end, !is_left, depth);
}

static void protect_defaults(struct layout *layout, struct tracked *tracked) {
    struct strings paths = known_paths_protected(layout->arena, layout->workspace);
    /* Where the home folder is a repository, a run could otherwise add ~/.ssh to it. */
    bool trusts_git = layout->has_file_watch && !layout->skill_mounts &&
                      !(layout->plan.home && path_is_within(layout->plan.home, tracked->project));
    for (size_t i = 0; i < paths.count; i++)
        if (!layout_lifts(layout, &layout->rules->files.write, paths.items[i]) &&
            !strings_have(&layout->rules->files.scratch, str_of(paths.items[i])))
            protect(&(struct protection){layout, trusts_git ? tracked : NULL}, paths.items[i], 0);
}

bool layout_is_left_to_git(const struct layout *layout, const char *path) {
    for (size_t i = 0; i < layout->left_to_git.count; i++)
        if (path_is_within(path, layout->left_to_git.items[i])) return true;
    return false;
}

static void mask_keyed_settings(struct layout *layout, const char *path) {
    AUTO(buf_free) struct buf text = buf_with_limit(MIB);
    AUTO(buf_free) struct buf kept = buf_with_limit(2 * MIB);
    bool has_key = false;
    if (!file_peek(path, MIB + 1, &text)) return;
    for (struct str rest = buf_view(&text); rest.len;) {
        struct str line = str_take(&rest, '\n');
        if (known_paths_line_has_key(line)) has_key = true;
        else buf_printf(&kept, "%.*s\n", STR_ARG(line));
    }
    if (!has_key || !layout_add_host(layout, MOUNT_MASK, path)) return;
    const char *name = layout_last_step(layout)->source = folder_for_path(layout->arena, ".", path);
    layout_add_file(layout, name, str_of(arena_copy(layout->arena, buf_view(&kept))), NULL);
}

static void hide_defaults(struct layout *layout) {
    const struct strings *shown = &layout->rules->files.show;
    struct strings paths = known_paths_key_stores(layout->arena);
    for (size_t i = 0; i < paths.count; i++)
        if (!layout_lifts(layout, shown, paths.items[i]))
            layout_add_host(layout, MOUNT_HIDE, paths.items[i]);
    paths = known_paths_keyed_settings(layout->arena);
    for (size_t i = 0; i < paths.count; i++)
        if (!layout_lifts(layout, shown, paths.items[i]))
            mask_keyed_settings(layout, paths.items[i]);
}

/* In quotes, with the characters of a pattern escaped; see gitattributes(5). `git diff` does not
 * filter an empty file, and would print all that is committed. */
static void add_attribute(struct buf *attributes, const char *name) {
    buf_add_char(attributes, '"');
    for (; *name; name++) {
        if (char_in(*name, "*?[\\")) buf_add(attributes, STR("\\\\"));
        if (char_in(*name, "\"\\") || char_is_control(*name))
            buf_printf(attributes, "\\%03o", *name);
        else buf_add_char(attributes, *name);
    }
    buf_add(attributes, STR("\" filter=postern-hidden -diff\n"));
}

/* git sees an empty file with the mode of the real one, also in a hidden folder. */
static void add_blank(struct layout *layout, const struct mount_step *hiding, const char *path) {
    char link[PATH_MAX] = "";
    struct stat info;
    if (lstat(path, &info) != 0 || S_ISDIR(info.st_mode)) return;
    if (S_ISLNK(info.st_mode) && readlink(path, link, sizeof link - 1) > 0)
        layout_add(layout, MOUNT_LINK, path, arena_copy(layout->arena, str_of(link)));
    else layout_add(layout, MOUNT_BLANK, path, info.st_mode & S_IXUSR ? BLANK_PROGRAM : BLANK_FILE);
    layout_last_step(layout)->is_last = hiding->is_last;
}

/* Ours takes the place of the user's own file of attributes, so it starts with that. */
static const char *read_users_attributes(const struct layout *layout) {
    struct arena *arena = layout->arena;
    const char *folder = path_xdg(arena, "XDG_CONFIG_HOME", ".config");
    if (!folder || !path_home()) return "";
    const char *path = path_absolute(arena, folder, "git/attributes");
    const char *configs[] = {"git/config", "~/.gitconfig"};
    for (size_t i = 0; i < COUNT(configs); i++) {
        const char *text = file_peek_text(arena, path_absolute(arena, folder, configs[i]), MIB);
        struct str named = settings_git_value(str_of(text), "core.attributesfile", arena);
        if (named.len) path = path_absolute(arena, path_home(), named.ptr);
    }
    /* An earlier run may have made it a link to a hidden file. */
    const char *real = path ? path_walk_follow(arena, path).end : NULL;
    return real && layout_access(layout, real) != ACCESS_NONE ? file_peek_text(arena, real, MIB)
                                                              : "";
}

/* git would stage a hidden file as emptied or deleted. A filter gives it the staged content
 * instead, which the run can read in the repository anyway. */
static void keep_hidden_files_staged(struct layout *layout, struct tracked *tracked) {
    static const char settings[] =
        "[core]\n\tattributesFile = " OWN_FOLDER "/" OWN_ATTRIBUTES "\n"
        "[filter \"postern-hidden\"]\n"
        "\tclean = \"if test ./%f -ef " OWN_FOLDER "/" BLANK_FILE " || test ./%f -ef " OWN_FOLDER
        "/" BLANK_PROGRAM "; then git cat-file blob :0:%f 2>/dev/null || git cat-file blob HEAD:%f;"
        " else cat; fi\"\n";
    AUTO(buf_free) struct buf attributes = buf_with_limit(64 * MIB);
    size_t room = BLANKS_MAX;
    layout->hidden_tracked = layout->hidden_ids = (struct strings){0};
    for (size_t i = 0, count = layout->plan.steps.count; i < count && room; i++) {
        struct mount_step step = layout->plan.steps.items[i];
        if (step.kind != MOUNT_HIDE && step.kind != MOUNT_WITHHOLD) continue;
        struct tracked_files files = tracked_find(tracked, step.path, room);
        for (size_t j = 0; j < files.paths.count && room; j++) {
            const char *path = files.paths.items[j];
            if (layout_access(layout, path) != ACCESS_NONE) continue; /* A deeper rule shows it. */
            add_blank(layout, &step, path);
            add_attribute(&attributes, path + strlen(files.top));
            ARENA_PUSH(layout->arena, &layout->hidden_tracked, path);
            ARENA_PUSH(layout->arena, &layout->hidden_ids, files.ids.items[j]);
            room--;
        }
    }
    layout->has_git_settings = attributes.len;
    if (!attributes.len) return;
    layout_add_file(layout, OWN_GIT_SETTINGS, str_of(settings), NULL);
    layout_add_file(layout, OWN_ATTRIBUTES,
                    str_of(arena_printf(layout->arena, "%s\n%s", read_users_attributes(layout),
                                        buf_text(&attributes))),
                    NULL);
}

bool layout_add_guards(struct layout *layout, struct error *err) {
    const struct file_rules *rules = &layout->rules->files;
    AUTO(tracked_close)
    struct tracked tracked = {layout->arena, repository_project(layout->arena, layout->workspace)};
    struct strings hidden = {0}, *listed = &layout->listed_protected;
    *listed = layout->left_to_git = layout->above_left_to_git = (struct strings){0};
    if (!layout_expand(layout, &rules->protect, listed, err))
        return error_wrap(err, "filesystem.protect");
    if (!layout_expand(layout, &rules->hide, &hidden, err))
        return error_wrap(err, "filesystem.hide");
    layout_guard_roots(layout);
    for (size_t i = 0; i < listed->count; i++)
        protect(&(struct protection){layout}, listed->items[i], 0);
    protect_defaults(layout, &tracked);
    for (size_t i = 0; i < hidden.count; i++) layout_add_host(layout, MOUNT_HIDE, hidden.items[i]);
    if (layout->rules->mode != MODE_LOCAL_AUDIT) hide_defaults(layout);
    keep_hidden_files_staged(layout, &tracked);
    return true;
}
