#include "sandbox/plan/layout_own.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "config/agent_files.h"
#include "config/named_files.h"
#include "os/kernel.h"
#include "sandbox/plan/known_paths.h"
#include "sandbox/plan/layout_skill.h"
#include "sandbox/plan/path_pattern.h"

static void guard(struct layout *layout, enum mount_kind kind, const char *path) {
    size_t count = layout->plan.steps.count;
    if (path) layout_add_host(layout, kind, path);
    if (layout->plan.steps.count > count) layout_last_step(layout)->is_last = true;
}

/* The host rotates a secret by swapping a link: one to the file, or one that lies beside the
 * folders of the versions, as ..data does in Kubernetes. Others only lead to the secret's folder.
 */
static bool is_to_file(struct arena *arena, const struct path_walk *walk, const char *link) {
    return str_eq(str_of(path_walk_follow(arena, link).end), str_of(walk->end));
}

static bool is_beside_versions(struct arena *arena, const struct path_walk *walk,
                               const char *link) {
    return path_is_within(walk->end, path_parent(arena, link));
}

bool layout_secret_stays_hidden(struct arena *arena, const char *path, const char *workspace) {
    struct path_walk walk = path_walk_follow(arena, path);
    if (!walk.end) return true;
    for (size_t i = 0; i < walk.links.count; i++) {
        const char *link = walk.links.items[i];
        if (is_to_file(arena, &walk, link) && !known_paths_can_withhold(arena, link, workspace))
            return false;
    }
    return known_paths_can_withhold(arena, walk.end, workspace);
}

static void guard_secret(struct layout *layout, const struct named_file *file, const char *path) {
    struct arena *arena = layout->arena;
    struct path_walk walk = path_walk_follow(arena, path);
    if (!walk.end || !S_ISREG(walk.type) || path_is_within(walk.end, "/proc")) return;
    /* A command's word may be a script among others that the run is to edit. */
    bool withholds = known_paths_can_withhold(arena, walk.end, layout->workspace) &&
                     !(file->is_in_command && path_is_within(walk.end, layout->workspace));
    guard(layout, withholds ? MOUNT_WITHHOLD : MOUNT_HIDE, path);
    for (size_t i = 0; i < walk.links.count; i++) {
        const char *link = walk.links.items[i];
        if ((is_to_file(arena, &walk, link) || is_beside_versions(arena, &walk, link)) &&
            known_paths_can_withhold(arena, link, layout->workspace))
            guard(layout, MOUNT_FREEZE, path_parent(arena, link));
    }
}

/* As /dev/stdin and /dev/fd/N do. */
static bool leads_through_proc(const struct path_walk *walk) {
    return strings_have(&walk->names, STR("/proc"));
}

static void guard_named_file(struct layout *layout, const struct named_file *file,
                             const char *path) {
    struct path_walk walk = path_walk_follow(layout->arena, path);
    if (file->is_in_command && leads_through_proc(&walk)) return; /* It has its own descriptors. */
    if (!walk.end && file->is_in_command) ARENA_PUSH(layout->arena, &layout->watched, path);
    else if (file->is_secret) guard_secret(layout, file, path);
    else if (!file->is_in_command || S_ISREG(walk.type)) guard(layout, MOUNT_PROTECT, path);
}

/* The command inherits stdin, and could read such a file again. A pipe is empty by then. */
static bool is_secret_on_stdin(struct arena *arena, const struct named_file *file) {
    if (!file->is_secret || file->is_in_command) return false;
    struct path_walk walk = path_walk_follow(arena, file->path);
    if (!walk.end || !S_ISREG(walk.type) || !leads_through_proc(&walk)) return false;
    AUTO(fd_close) int fd = open(walk.end, O_PATH | O_CLOEXEC);
    return fd_is_same_file(fd, STDIN_FILENO);
}

static bool guard_named_files(struct layout *layout, struct error *err) {
    struct named_files files = config_named_files(layout->config, layout->arena);
    for (size_t i = 0; i < files.count; i++) {
        const struct named_file *file = &files.items[i];
        struct strings matches = {0};
        struct error ignored;
        if (is_secret_on_stdin(layout->arena, file))
            return error_set(err,
                             "the secret in %s is on stdin, where the command could read it; name "
                             "its file, or pipe it in",
                             file->path);
        if (!file->is_in_command ||
            !path_pattern_expand("/", file->path, layout->arena, &matches, &ignored))
            guard_named_file(layout, file, file->path);
        for (size_t j = 0; j < matches.count; j++) guard_named_file(layout, file, matches.items[j]);
    }
    return true;
}

/* Whether the run could write the path, or replace a folder or link on the way to it. */
static bool can_be_changed(const struct layout *layout, const struct path_walk *walk) {
    for (size_t i = 0; i < walk->names.count; i++)
        if (layout_access(layout, walk->names.items[i]) == ACCESS_WRITE) return true;
    return false;
}

static bool is_in_system_folder(struct arena *arena, const char *path) {
    struct strings folders = known_paths_system(arena);
    for (size_t i = 0; i < folders.count; i++)
        if (path_is_within(path, folders.items[i])) return true;
    return false;
}

/* Returns its real path if it is a folder whose links need a look. The system's has hundreds. */
static const char *guard_roots_at(struct layout *layout, const char *path) {
    if (!path) return NULL;
    struct path_walk walk = path_walk_follow(layout->arena, path);
    if (!walk.end) ARENA_PUSH(layout->arena, &layout->watched, path);
    if (!walk.end) return NULL;
    bool is_exposed = can_be_changed(layout, &walk);
    if (is_exposed) guard(layout, MOUNT_PROTECT, path);
    if (is_exposed && path_is_within(layout->workspace, walk.end) && !layout->is_quiet)
        log_line("the workspace is read-only, since root certificates are read from %s; keep them "
                 "in a folder of their own",
                 path);
    return S_ISDIR(walk.type) && (is_exposed || !is_in_system_folder(layout->arena, walk.end))
               ? walk.end
               : NULL;
}

static const char *path_of_roots(struct arena *arena, struct str value) {
    return value.len ? path_absolute(arena, NULL, arena_copy(arena, value)) : NULL;
}

void layout_guard_roots(struct layout *layout) {
    struct arena *arena = layout->arena;
    guard_roots_at(layout, path_of_roots(arena, str_of(getenv("SSL_CERT_FILE"))));
    guard_roots_at(layout, path_of_roots(arena, str_of(getenv("NODE_EXTRA_CA_CERTS"))));
    for (struct str rest = str_of(getenv("SSL_CERT_DIR")); rest.len;) {
        const char *folder = guard_roots_at(layout, path_of_roots(arena, str_take(&rest, ':')));
        AUTO(dir_close) DIR *dir = folder ? opendir(folder) : NULL;
        for (const struct dirent *file; dir && (file = readdir(dir));)
            if (file->d_type == DT_LNK)
                guard_roots_at(layout, arena_printf(arena, "%s/%s", folder, file->d_name));
    }
}

/* With a folder in its place and guarded, the child cannot bring a config of its own.
 * Where the user cannot make it, neither can the child. */
static void guard_folder(struct layout *layout, const char *folder) {
    struct error ignored;
    if (dir_create(folder, 0700, &ignored)) guard(layout, MOUNT_PROTECT, folder);
}

bool layout_add_own(struct layout *layout, struct error *err) {
    struct arena *arena = layout->arena;
    const struct config *config = layout->config;
    if (!dir_create(config->state_dir, 0700, err))
        return error_hint(err, "choose another state folder with --state-dir");
    guard(layout, MOUNT_HIDE, config->state_dir);
    if (path_is_within(layout->workspace, layout_last_step(layout)->path))
        return error_set(err, "the workspace lies in the state folder, which a run cannot see; "
                              "choose another with --workspace or --state-dir");
    const char *states = path_xdg(arena, "XDG_STATE_HOME", ".local/state");
    if (states) guard(layout, MOUNT_HIDE, path_absolute(arena, states, "postern"));

    struct strings places = config_default_places(arena);
    guard_folder(layout, path_parent(arena, places.items[0]));
    const char *usual = path_absolute(arena, NULL, "~/.config/postern");
    if (usual && !path_is_within(places.items[0], usual)) guard(layout, MOUNT_PROTECT, usual);
    if (layout_lifts(layout, &layout->rules->files.write, "/etc"))
        guard_folder(layout, "/etc/postern");
    guard(layout, MOUNT_PROTECT, "/etc/postern");
    for (size_t i = 0; i < places.count; i++)
        guard(layout, MOUNT_HIDE,
              path_absolute(arena, path_parent(arena, places.items[i]), "secrets"));
    guard(layout, MOUNT_HIDE, config->state_dir_key); /* --state-dir may have named another. */
    if (!guard_named_files(layout, err)) return false;
    struct strings presets[] = {agent_files_folders(arena), agent_files_list(arena)};
    for (size_t i = 0; i < COUNT(presets); i++)
        for (size_t j = 0; j < presets[i].count; j++)
            guard(layout, MOUNT_PROTECT, presets[i].items[j]);

    char binary[PATH_MAX] = "";
    if (readlink("/proc/self/exe", binary, sizeof binary - 1) < 0)
        return error_sys(err, errno, "cannot tell where postern is; mount /proc");
    guard(layout, MOUNT_PROTECT, binary);
    const char *helper = layout_find_helper(arena, binary);
    guard(layout, MOUNT_PROTECT, helper);
    if (layout->rules->mode != MODE_LOCAL_AUDIT) layout_add_helper(layout, helper);
    guard(layout, MOUNT_PROTECT, path_find_program(arena, NULL, program_invocation_name));
    return true;
}
