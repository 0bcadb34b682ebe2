#include "sandbox/plan/layout.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "sandbox/plan/home_layer.h"
#include "sandbox/plan/known_paths.h"
#include "sandbox/plan/layout_guards.h"
#include "sandbox/plan/layout_own.h"
#include "sandbox/plan/layout_skill.h"
#include "sandbox/plan/path_pattern.h"
#include "sandbox/plan/repository.h"

void layout_add(struct layout *layout, enum mount_kind kind, const char *path, const char *source) {
    ARENA_PUSH(layout->arena, &layout->plan.steps, (struct mount_step){kind, path, source});
}

void layout_pin(struct layout *layout, const char *name) {
    struct stat folder;
    /* /dev/fd/N leads through /proc, where nothing can be renamed, and no pin can be put. */
    if (strings_have(&layout->plan.pins, str_of(name)) || path_is_within(name, "/proc")) return;
    const char *parent = path_parent(layout->arena, name);
    if (strings_have(&layout->foreign_folders, str_of(parent))) return;
    if (access(parent, W_OK) == 0 || (stat(parent, &folder) == 0 && folder.st_uid == geteuid()))
        ARENA_PUSH(layout->arena, &layout->plan.pins, name);
    else ARENA_PUSH(layout->arena, &layout->foreign_folders, parent);
}

const char *layout_add_host(struct layout *layout, enum mount_kind kind, const char *path) {
    struct path_walk walk = path_walk_follow(layout->arena, path);
    if (!walk.end) return NULL;
    if (kind >= MOUNT_PROTECT)
        for (size_t i = 0; i < walk.names.count; i++) layout_pin(layout, walk.names.items[i]);
    else
        for (size_t i = 0; i < walk.links.count; i++)
            layout_add(layout, MOUNT_LINK, walk.links.items[i], walk.targets.items[i]);
    /* People turn a file off by pointing its name or its variable at /dev/null. */
    if (kind >= MOUNT_PROTECT && strcmp(walk.end, "/dev/null") == 0) return NULL;
    if (walk.end[1]) layout_add(layout, kind, walk.end, kind == MOUNT_EMPTY ? "700" : NULL);
    return walk.end;
}

struct mount_step *layout_last_step(struct layout *layout) {
    return &layout->plan.steps.items[layout->plan.steps.count - 1];
}

void layout_add_file(struct layout *layout, const char *name, struct str content,
                     const char *path) {
    ARENA_PUSH(layout->arena, &layout->plan.files, (struct own_file){name, content});
    const char *real = path ? path_walk_follow(layout->arena, path).end : NULL;
    if (real) layout_add(layout, MOUNT_OWN, real, name);
}

static const char *place(const struct layout *layout, const char *path) {
    return path_absolute(layout->arena, layout->workspace, path);
}

static bool holds_much_else(const struct layout *layout, const char *folder) {
    struct strings shared = known_paths_shared(layout->arena, layout->workspace);
    return strings_have(&shared, str_of(folder));
}

bool layout_lifts(const struct layout *layout, const struct strings *list, const char *path) {
    if (!list->count) return false;
    const char *real = path_walk_follow(layout->arena, path).end;
    const char *folder = path_parent(layout->arena, path);
    for (size_t i = 0; i < list->count; i++) {
        const char *listed = place(layout, list->items[i]);
        const char *end = real ? path_walk_follow(layout->arena, listed).end : NULL;
        if (strcmp(listed, path) == 0 || (end && strcmp(real, end) == 0) ||
            (strcmp(listed, folder) == 0 && !holds_much_else(layout, listed)))
            return true;
    }
    return false;
}

bool layout_expand(const struct layout *layout, const struct strings *patterns, struct strings *out,
                   struct error *err) {
    for (size_t i = 0; i < patterns->count; i++)
        if (!path_pattern_expand(layout->workspace, patterns->items[i], layout->arena, out, err))
            return false;
    return true;
}

static bool open_all(struct layout *layout, enum mount_kind kind, const struct strings *patterns,
                     struct error *err) {
    struct strings paths = {0};
    if (!layout_expand(layout, patterns, &paths, err)) return false;
    for (size_t i = 0; i < paths.count; i++)
        if (!layout_add_host(layout, kind, paths.items[i]) && kind == MOUNT_WRITE &&
            layout->plan.root != ROOT_HOST && !layout->is_quiet)
            log_line("filesystem.write: %s does not exist, so it stays shut; create it first",
                     paths.items[i]);
    return true;
}

/* A run that could write the caches of tools outside could plant code in them. */
static bool add_cache(struct layout *layout, struct error *err) {
    struct arena *arena = layout->arena;
    const char *folder = folder_for_path(
        arena, path_absolute(arena, layout->config->state_dir, "cache"), layout->workspace);
    if (!dir_create(folder, 0700, err)) return false;
    layout->cache = path_walk_follow(arena, folder).end;
    layout_add(layout, MOUNT_WRITE, CACHE_FOLDER, layout->cache);
    return true;
}

static void add_home(struct layout *layout, enum file_mode mode) {
    if (!path_home()) return;
    if (mode != FILES_WORKSPACE_ONLY) {
        layout_add_host(layout, mode == FILES_OPEN ? MOUNT_WRITE : MOUNT_SHOW, path_home());
        return;
    }
    const char *home = layout->plan.home;
    bool is_shared = home && !layout->skill_mounts && path_is_within(home, layout->workspace);
    layout_add_host(layout, is_shared ? MOUNT_WRITE : MOUNT_EMPTY, path_home());
    const char *settings[] = {".gitconfig", ".config/git/config"}; /* A commit needs a name. */
    for (size_t i = 0; i < COUNT(settings) && !layout->skill_mounts; i++)
        layout_add_host(layout, MOUNT_SHOW, path_absolute(layout->arena, path_home(), settings[i]));
}

static bool add_workspace(struct layout *layout, enum file_mode mode, struct error *err) {
    layout_add_host(layout, MOUNT_SHOW, "/sys");
    add_home(layout, mode);
    bool keeps_cache = !layout->skill_mounts && !layout->rules->ephemeral;
    if (!keeps_cache) layout_add(layout, MOUNT_EMPTY, CACHE_FOLDER, "700");
    if (layout->skill_mounts) return true;
    if (mode != FILES_OPEN && !layout->workspace[1])
        return error_set(err, "the workspace is /, which leaves nothing to guard; name a folder "
                              "with --workspace");
    layout_add_host(layout, MOUNT_WRITE, layout->workspace);
    const char *repository = repository_outside(layout->arena, layout->workspace);
    if (repository) layout_add_host(layout, MOUNT_WRITE, repository);
    return mode == FILES_OPEN || !keeps_cache || add_cache(layout, err);
}

static void add_system_folders(struct layout *layout, enum file_mode mode) {
    struct strings paths = known_paths_system(layout->arena);
    for (size_t i = 0; i < paths.count && mode != FILES_WORKSPACE_WRITE; i++) {
        const char *path = paths.items[i];
        if (mode == FILES_OPEN && !layout_lifts(layout, &layout->rules->files.write, path))
            layout_add_host(layout, MOUNT_PROTECT, path);
        else if (!path_is_within(path, "/var")) layout_add_host(layout, MOUNT_SHOW, path);
    }
}

/* The path itself need not exist. */
static void add_rebuilt(struct layout *layout, const char *path) {
    struct arena *arena = layout->arena;
    const char *folder = path_walk_follow(arena, path_parent(arena, path)).end;
    if (!folder) return;
    struct mount_step step = {MOUNT_WITHHOLD, path_absolute(arena, folder, strrchr(path, '/') + 1),
                              .takes_new = true};
    ARENA_PUSH(arena, &layout->plan.steps, step);
}

bool layout_make(struct layout *layout, struct error *err) {
    const struct file_rules *rules = &layout->rules->files;
    enum file_mode mode = confinement_file_mode(layout->rules);
    layout->plan.root = mode == FILES_OPEN              ? ROOT_HOST
                        : mode == FILES_WORKSPACE_WRITE ? ROOT_HOST_READ_ONLY
                                                        : ROOT_EMPTY;
    layout->plan.home = path_home() ? path_walk_follow(layout->arena, path_home()).end : NULL;
    layout->foreign_folders = (struct strings){0};
    layout->watched = known_paths_watched(layout->arena, layout->workspace);
    for (size_t i = 0; i < rules->watched.count; i++)
        if (!strings_have(&layout->watched, str_of(rules->watched.items[i])))
            ARENA_PUSH(layout->arena, &layout->watched, rules->watched.items[i]);
    if (!layout_add_own(layout, err) || !add_workspace(layout, mode, err)) return false;
    layout_add_system(layout);
    add_system_folders(layout, mode);
    if (!open_all(layout, MOUNT_SHOW, &layout->sockets, err) ||
        !open_all(layout, MOUNT_SHOW, &rules->show, err) ||
        !open_all(layout, MOUNT_WRITE, &rules->write, err))
        return false;
    for (size_t i = 0; i < rules->scratch.count; i++)
        layout_add_host(layout, MOUNT_EMPTY, rules->scratch.items[i]);
    for (size_t i = 0; i < rules->rebuilt.count; i++) add_rebuilt(layout, rules->rebuilt.items[i]);
    if (layout->skill_mounts) layout_add_skill_mounts(layout);
    if (!layout_add_guards(layout, err)) return false;
    home_layer_plan(layout);
    return true;
}

/* The step nearest to the path, or one that guards postern's own files there. NULL: none. */
static const struct mount_step *find_deepest(const struct layout *layout, const char *path) {
    const struct mount_step *deepest = NULL;
    for (size_t i = 0; i < layout->plan.steps.count; i++) {
        const struct mount_step *step = &layout->plan.steps.items[i];
        if (!path_is_within(path, step->path)) continue;
        if (step->is_last) return step;
        if (!deepest || strlen(step->path) >= strlen(deepest->path)) deepest = step;
    }
    return deepest;
}

const char *layout_rule_for(const struct layout *layout, const char *path) {
    const struct mount_step *step = find_deepest(layout, path);
    if (step && step->is_last) return NULL;
    if (step && step->kind >= MOUNT_MASK) return "filesystem.show and filesystem.write";
    return "filesystem.write";
}

const char *layout_protected_by(const struct layout *layout, const char *path) {
    const struct mount_step *step = find_deepest(layout, path);
    if (step && step->kind >= MOUNT_PROTECT)
        return step->kind == MOUNT_PROTECT && !step->is_last ? step->path : NULL;
    for (size_t i = 0; i < layout->left_to_git.count; i++)
        if (path_is_within(path, layout->left_to_git.items[i])) return layout->left_to_git.items[i];
    return NULL;
}

static enum access after_step(enum access before, const struct mount_step *step) {
    switch (step->kind) {
    case MOUNT_LINK:
    case MOUNT_FREEZE: return before;
    case MOUNT_SHOW: return step->source ? ACCESS_NONE : MAX(before, ACCESS_READ);
    case MOUNT_MIRROR:
    case MOUNT_WRITE: return step->source ? ACCESS_NONE : ACCESS_WRITE;
    case MOUNT_LAYER:
    case MOUNT_OVERLAY:
    case MOUNT_PROTECT: return MIN(before, ACCESS_READ);
    default: return ACCESS_NONE;
    }
}

/* The first step after this one, which may be NULL, for the path or a folder above it. */
static const struct mount_step *next_above(const struct mount_plan *plan, const char *path,
                                           const struct mount_step *last) {
    const struct mount_step *next = NULL;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct mount_step *step = &plan->steps.items[i];
        if (path_is_within(path, step->path) && (!last || mount_steps_compare(last, step) < 0) &&
            (!next || mount_steps_compare(step, next) < 0))
            next = step;
    }
    return next;
}

enum access layout_access(const struct layout *layout, const char *path) {
    const struct mount_plan *plan = &layout->plan;
    enum access access = plan->root == ROOT_HOST    ? ACCESS_WRITE
                         : plan->root == ROOT_EMPTY ? ACCESS_NONE
                                                    : ACCESS_READ;
    for (const struct mount_step *step = NULL; (step = next_above(plan, path, step));)
        access = after_step(access, step);
    return access;
}
