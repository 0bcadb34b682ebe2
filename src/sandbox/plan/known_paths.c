#include "sandbox/plan/known_paths.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/pattern.h"
#include "os/peek.h"
#include "proto/settings.h"
#include "sandbox/plan/known_paths_table.h"
#include "sandbox/plan/path_walk.h"
#include "sandbox/plan/plan.h"
#include "sandbox/plan/repository.h"

#define KEY_LABEL_MAX 40 /* So that none of a key itself is read. */
#define SUBMODULES_MAX 256

static void add_below(struct arena *arena, const char *folder, const char *names,
                      struct strings *out) {
    for (struct str rest = str_of(names); folder && rest.len;)
        ARENA_PUSH(arena, out,
                   path_absolute(arena, folder, arena_copy(arena, str_take(&rest, ' '))));
}

/* Appends what one of a row's folders stands for. */
static void expand_folder(struct arena *arena, struct str folder, const struct strings *projects,
                          struct strings *out) {
    struct strings found = {0};
    if (str_eq(folder, STR("."))) {
        found = *projects;
    } else if (str_take_prefix(&folder, STR("$"))) {
        const char *value = getenv(arena_copy(arena, str_take(&folder, '/')));
        for (struct str rest = str_of(value); rest.len;) {
            const char *base = arena_copy(arena, str_take(&rest, ':'));
            if (base[0] == '/')
                ARENA_PUSH(
                    arena, &found,
                    path_absolute(arena, base, arena_printf(arena, "./%.*s", STR_ARG(folder))));
        }
    } else {
        ARENA_PUSH(arena, &found, path_absolute(arena, "/", arena_copy(arena, folder)));
    }
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i] && !strings_have(out, str_of(found.items[i])))
            ARENA_PUSH(arena, out, found.items[i]);
}

/* projects is what "." stands for. */
static struct strings find_all(struct arena *arena, enum known_role role, struct strings projects) {
    struct strings paths = {0};
    for (const struct known_place *place = known_places; place->role; place++) {
        struct strings folders = {0};
        for (struct str rest = str_of(place->folders); place->role == role && rest.len;)
            expand_folder(arena, str_take(&rest, ' '), &projects, &folders);
        for (size_t i = 0; i < folders.count; i++)
            /* Most stores do not exist, and one look at their folder tells. */
            if (role != KNOWN_KEY_STORE || access(folders.items[i], F_OK) == 0)
                add_below(arena, folders.items[i], place->names, &paths);
    }
    return paths;
}

void known_paths_glob(struct arena *arena, const char *folder, const char *pattern,
                      struct strings *out) {
    AUTO(dir_close) DIR *dir = opendir(folder);
    const struct dirent *entry;
    for (size_t i = 0; dir && i < 4096 && (entry = readdir(dir)); i++)
        if (!str_in(str_of(entry->d_name), ". ..") && fnmatch(pattern, entry->d_name, 0) == 0)
            ARENA_PUSH(arena, out, arena_printf(arena, "%s/%s", folder, entry->d_name));
}

/* For the repository and its submodules, which lie below "modules" by their paths. */
static void add_for_git(struct arena *arena, const char *project, const char *names,
                        struct strings *out) {
    struct strings folders = {0};
    ARENA_PUSH(arena, &folders, repository_folder(arena, project));
    for (size_t i = 0; i < folders.count && i < SUBMODULES_MAX; i++) {
        const char *folder = folders.items[i];
        bool is_repository = i == 0 || access(path_absolute(arena, folder, "HEAD"), F_OK) == 0;
        if (is_repository) add_below(arena, folder, names, out);
        known_paths_glob(arena, is_repository ? path_absolute(arena, folder, "modules") : folder,
                         "*", &folders);
    }
}

static void add_hooks_path(struct arena *arena, const char *project, const char *config,
                           struct strings *out) {
    struct str text = str_of(config ? file_peek_text(arena, config, MIB) : NULL);
    struct str value = settings_git_value(text, "core.hookspath", arena);
    const char *path = value.len ? path_absolute(arena, project, value.ptr) : NULL;
    if (path && !path_is_within(project, path) && !strings_have(out, str_of(path)))
        ARENA_PUSH(arena, out, path);
}

static const char *config_home(struct arena *arena) {
    return path_xdg(arena, "XDG_CONFIG_HOME", ".config");
}

struct strings known_paths_system(struct arena *arena) {
    return find_all(arena, KNOWN_SYSTEM, (struct strings){0});
}

/* In the home folder a project's names are an agent's own settings, which it rewrites. */
static struct strings find_projects(struct arena *arena, const char *workspace, const char *project,
                                    bool with_home) {
    const char *home = !with_home && path_home() ? path_walk_follow(arena, path_home()).end : NULL;
    struct strings projects = {0};
    if (!str_eq(str_of(home), str_of(workspace))) ARENA_PUSH(arena, &projects, workspace);
    if (!str_eq(str_of(home), str_of(project))) ARENA_PUSH(arena, &projects, project);
    return projects;
}

struct strings known_paths_shared(struct arena *arena, const char *workspace) {
    return find_all(arena, KNOWN_SHARED,
                    find_projects(arena, workspace, repository_project(arena, workspace), true));
}

struct strings known_paths_protected(struct arena *arena, const char *workspace) {
    const char *project = repository_project(arena, workspace);
    struct strings places =
        find_all(arena, KNOWN_PROTECTED, find_projects(arena, workspace, project, false));
    add_for_git(arena, project, "hooks", &places);
    if (S_ISREG(path_walk_follow(arena, path_absolute(arena, project, ".git")).type))
        add_below(arena, project, ".git", &places);
    return places;
}

struct strings known_paths_watched(struct arena *arena, const char *workspace) {
    const char *project = repository_project(arena, workspace);
    struct strings places =
        find_all(arena, KNOWN_WATCHED, find_projects(arena, workspace, project, true));
    add_for_git(arena, project, "config config.worktree commondir", &places);
    const char *common = repository_folder(arena, project);
    const char *own = repository_own_folder(arena, project);
    struct strings worktrees = {0};
    known_paths_glob(arena, path_absolute(arena, common, "worktrees"), "*", &worktrees);
    for (size_t i = 0; i < worktrees.count; i++)
        add_below(arena, worktrees.items[i], "config.worktree", &places);
    if (strcmp(own, common) != 0) add_below(arena, own, "commondir", &places);
    add_hooks_path(arena, project, path_absolute(arena, common, "config"), &places);
    if (config_home(arena))
        add_hooks_path(arena, project, path_absolute(arena, config_home(arena), "git/config"),
                       &places);
    add_hooks_path(arena, project, path_absolute(arena, NULL, "~/.gitconfig"), &places);
    return places;
}

struct strings known_paths_key_stores(struct arena *arena) {
    struct strings named = find_all(arena, KNOWN_KEY_STORE, (struct strings){0});
    struct strings in_ssh = {0}, present = {0};
    if (geteuid() == 0) known_paths_glob(arena, "/etc/ssh", "ssh_host_*_key", &named);
    if (path_home())
        known_paths_glob(arena, path_absolute(arena, path_home(), ".ssh"), "*", &in_ssh);
    for (size_t i = 0; i < in_ssh.count && i < COPIED_ENTRIES_MAX; i++) {
        const char *path = in_ssh.items[i];
        struct str name = str_after_last(str_of(path), '/');
        if (str_ends(name, STR(".pub"))) continue;
        if (str_starts(name, STR("id_")) ||
            pattern_in(str_of(file_peek_text(arena, path, KEY_LABEL_MAX)), known_key_labels))
            ARENA_PUSH(arena, &named, path);
        else known_paths_glob(arena, path, "*", &in_ssh);
    }
    for (size_t i = 0; i < named.count; i++)
        if (access(named.items[i], R_OK) == 0 && !strings_have(&present, str_of(named.items[i])))
            ARENA_PUSH(arena, &present, named.items[i]);
    return present;
}

struct strings known_paths_keyed_settings(struct arena *arena) {
    return find_all(arena, KNOWN_KEYED_SETTINGS, (struct strings){0});
}

bool known_paths_line_has_key(struct str line) {
    bool names_key = str_ifind(line, STR("_auth")) != SIZE_MAX ||
                     str_ifind(line, STR("_password")) != SIZE_MAX ||
                     str_find(line, STR("npmAuth")) != SIZE_MAX;
    return names_key && str_find(line, STR("${")) == SIZE_MAX;
}

bool known_paths_can_withhold(struct arena *arena, const char *path, const char *workspace) {
    const char *folder = path_parent(arena, path);
    struct strings busy = {0}, entries = {0};
    add_below(arena, path_home(), ".cache .local/share .local/state", &busy);
    add_below(arena, config_home(arena), ".", &busy);
    add_below(arena, "/", "tmp var/tmp etc run dev/shm", &busy);
    for (size_t i = 0; i < busy.count; i++) {
        const char *real = path_walk_follow(arena, busy.items[i]).end;
        if (path_is_within(real ? real : busy.items[i], folder)) return false;
    }
    const char *home = path_home() ? path_walk_follow(arena, path_home()).end : NULL;
    known_paths_glob(arena, folder, "*", &entries);
    return !(home && path_is_within(home, folder)) && strcmp(folder, workspace) != 0 &&
           entries.count <= COPIED_ENTRIES_MAX;
}

bool known_paths_is_incidental(const char *path) {
    return pattern_in(str_of(path), known_incidental_paths);
}

bool known_paths_is_personal(const char *path) {
    return pattern_in(str_of(path), known_personal_paths);
}

bool known_paths_is_state(const char *path) { return pattern_in(str_of(path), known_state_paths); }
