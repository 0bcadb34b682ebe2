#include "policy/managed.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/units.h"

struct verdict managed_claim(const struct managed_policy *managed, struct verdict verdict) {
    if (!verdict.is_managed && !str_starts(str_of(verdict.rule), str_of(managed->path)))
        verdict.rule = managed->labels[verdict.reason];
    verdict.is_managed = true;
    return verdict;
}

struct verdict managed_lock(const struct managed_policy *managed, struct verdict verdict) {
    verdict = managed_claim(managed, verdict);
    verdict.decision = DECISION_BLOCK;
    verdict.reason = REASON_POLICY_LOCKED;
    return verdict;
}

static bool is_looser(enum mode mode, enum mode floor) {
    static const int strictness[] = {
        [MODE_LOCAL_AUDIT] = 0, [MODE_CONTROLLED] = 1, [MODE_OFFLINE] = 2};
    return strictness[mode] < strictness[floor];
}

const struct managed_policy *managed_forbids_mode(const struct profile *profile, enum mode mode) {
    const struct managed_policy *managed = profile->managed;
    while (managed && !is_looser(mode, managed->profile->confinement.mode))
        managed = managed->profile->managed;
    return managed;
}

const struct managed_policy *managed_forbids_file_mode(const struct profile *profile,
                                                       enum file_mode mode) {
    const struct managed_policy *managed = profile->managed;
    while (managed && mode >= confinement_file_mode(&managed->profile->confinement))
        managed = managed->profile->managed;
    return managed;
}

const struct managed_policy *managed_forbids_ephemeral(const struct profile *profile) {
    const struct managed_policy *managed = profile->managed;
    while (managed && managed->profile->confinement.ephemeral) managed = managed->profile->managed;
    return managed;
}

/* One policy, as it is being applied to a profile. */
struct floor {
    const struct managed_policy *managed;
    const struct confinement *rules; /* The policy's. */
    struct profile *profile;
    const char *workspace;
    real_paths_fn *find_real;
    struct arena *arena;
};

static void withhold(const struct floor *floor, const char *key, const char *value) {
    ARENA_PUSH(
        floor->arena, &floor->profile->withheld,
        arena_printf(floor->arena, "%s does not allow %s: %s", floor->managed->path, key, value));
}

/* For a switch that opens something. */
static void limit_switch(const struct floor *floor, const char *key, bool *is_on, bool may_be_on) {
    if (*is_on && !may_be_on) withhold(floor, key, "true");
    *is_on &= may_be_on;
}

/* For a switch that guards something. */
static void keep_switch(const struct floor *floor, const char *key, bool *is_on, bool must_be_on) {
    if (!*is_on && must_be_on) withhold(floor, key, "false");
    *is_on |= must_be_on;
}

typedef bool item_test(const struct floor *floor, const char *item);

static void limit_list(const struct floor *floor, const char *key, struct strings *list,
                       item_test *is_allowed) {
    struct strings kept = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (is_allowed(floor, list->items[i])) ARENA_PUSH(floor->arena, &kept, list->items[i]);
        else withhold(floor, key, list->items[i]);
    }
    *list = kept;
}

static void add_all(const struct floor *floor, struct strings *list, const struct strings *more) {
    for (size_t i = 0; i < more->count; i++) ARENA_PUSH(floor->arena, list, more->items[i]);
}

static const char *whole_path(const struct floor *floor, const char *path) {
    return path_absolute(floor->arena, floor->workspace, path);
}

/* A rule opens what a link leads to, so the link's own name proves nothing. */
static struct strings real_paths(const struct floor *floor, const char *pattern) {
    struct strings paths = {0};
    if (floor->find_real) floor->find_real(floor->workspace, pattern, floor->arena, &paths);
    return paths;
}

static bool lies_at(const struct floor *floor, const char *path, const char *place) {
    return path_is_within(path, place) || pattern_matches(str_of(place), str_of(path)) ||
           pattern_matches(str_of(arena_printf(floor->arena, "%s/*", place)), str_of(path));
}

/* Whether the path is one of the places, or lies below one. */
static bool lies_in(const struct floor *floor, const char *path, const struct strings *places) {
    for (size_t i = 0; i < places->count; i++) {
        const char *place = whole_path(floor, places->items[i]);
        if (!place) continue;
        if (lies_at(floor, path, place)) return true;
        if (strstr(place, "**")) continue; /* It follows no link, and its search takes long. */
        struct strings reals = real_paths(floor, places->items[i]);
        for (size_t j = 0; j < reals.count; j++)
            if (path_is_within(path, reals.items[j])) return true;
    }
    return false;
}

static bool is_guarded(const struct floor *floor, const char *path, bool writes) {
    const struct file_rules *files = &floor->rules->files;
    return lies_in(floor, path, &files->hide) || (writes && lies_in(floor, path, &files->protect));
}

static bool is_listed(const struct floor *floor, const char *path, bool writes) {
    const struct file_rules *files = &floor->rules->files;
    return (floor->workspace && path_is_within(path, floor->workspace)) ||
           lies_in(floor, path, &files->write) || (!writes && lies_in(floor, path, &files->show));
}

static bool may_reach(const struct floor *floor, const char *item, bool writes) {
    const struct file_rules *files = &floor->rules->files;
    const char *path = whole_path(floor, item);
    bool is_limited = confinement_file_mode(floor->rules) >=
                      (writes ? FILES_WORKSPACE_WRITE : FILES_WORKSPACE_ONLY);
    if (!is_limited && !files->hide.count && !files->protect.count) return true;
    if (!path || strstr(path, "/../") || str_ends(str_of(path), STR("/..")) ||
        is_guarded(floor, path, writes))
        return false;
    struct strings reals = real_paths(floor, item);
    for (size_t i = 0; i < reals.count; i++)
        if (is_guarded(floor, reals.items[i], writes) ||
            (is_limited && !is_listed(floor, reals.items[i], writes)))
            return false;
    return reals.count || !is_limited || is_listed(floor, path, writes);
}

static bool may_write(const struct floor *floor, const char *path) {
    return may_reach(floor, path, true);
}

static bool may_show(const struct floor *floor, const char *path) {
    return may_reach(floor, path, false);
}

static bool may_use_socket(const struct floor *floor, const char *name) {
    return confinement_shows_desktop(floor->rules) ||
           strings_have(&floor->rules->sockets, str_of(name));
}

static bool may_pass(const struct floor *floor, const char *name) {
    const struct env_rules *env = &floor->rules->env;
    for (size_t i = 0; i < env->pass.count; i++)
        if (pattern_matches(str_of(env->pass.items[i]), str_of(name))) return true;
    return !env->strict;
}

static bool may_switch_off(const struct floor *floor, const char *id) {
    return strings_have(&floor->managed->profile->screening.off, str_of(id));
}

static void raise_files(const struct floor *floor, struct confinement *own) {
    const struct file_rules *least = &floor->rules->files;
    enum file_mode mode = confinement_file_mode(floor->rules);
    if (confinement_file_mode(own) < mode) own->files.mode = mode;
    limit_list(floor, "filesystem.write", &own->files.write, may_write);
    limit_list(floor, "filesystem.show", &own->files.show, may_show);
    add_all(floor, &own->files.protect, &least->protect);
    add_all(floor, &own->files.hide, &least->hide);
    keep_switch(floor, "filesystem.trash", &own->files.trash, least->trash);
    keep_switch(floor, "filesystem.watch", &own->files.watch, least->watch);
}

/* For an amount of which 0 is no limit. Says whether a greater one had been asked for. */
static bool limit_amount(uint64_t *amount, uint64_t most) {
    bool is_over = most && *amount > most;
    if (is_over || !*amount) *amount = most;
    return is_over;
}

static void limit_resources(const struct floor *floor, struct confinement *own) {
    const struct confinement *most = floor->rules;
    char size[UNITS_SIZE_TEXT_SIZE];
    if (limit_amount(&own->memory_bytes, most->memory_bytes))
        withhold(
            floor, "memory",
            arena_printf(floor->arena, "over %s", units_format_size(most->memory_bytes, size)));
    if (limit_amount(&own->processes, most->processes))
        withhold(floor, "processes",
                 arena_printf(floor->arena, "over %ju", (uintmax_t)most->processes));
}

static void raise_to(const struct floor *floor) {
    const struct confinement *least = floor->rules;
    struct confinement *own = &floor->profile->confinement;
    if (is_looser(own->mode, least->mode)) own->mode = least->mode;
    raise_files(floor, own);
    if (own->desktop > least->desktop && !confinement_shows_desktop(least)) {
        withhold(floor, "desktop", own->desktop == DESKTOP_SHARED ? "true" : "isolated");
        own->desktop = least->desktop;
    }
    own->ephemeral &= least->ephemeral; /* Such a run is refused, and its refusal is recorded. */
    limit_switch(floor, "gpu", &own->gpu, least->gpu);
    keep_switch(floor, "supervise", &own->supervise, least->supervise);
    own->shell &= least->shell;
    limit_resources(floor, own);
    const struct git_rules *git = &floor->managed->profile->git;
    limit_switch(floor, "git.sign", &floor->profile->git.sign, git->sign || !git->has_sign);
    limit_list(floor, "sockets", &own->sockets, may_use_socket);
    own->env.strict |= least->env.strict;
    limit_list(floor, "env.pass", &own->env.pass, may_pass);
    add_all(floor, &own->env.set, &least->env.set);

    struct screening *screening = &floor->profile->screening;
    const struct screening *more = &floor->managed->profile->screening;
    limit_list(floor, "screening.off", &screening->off, may_switch_off);
    for (size_t i = 0; i < more->rules.count; i++)
        ARENA_PUSH(floor->arena, &screening->rules, more->rules.items[i]);
}

void managed_apply_floor(struct profile *profile, const struct overrides *overrides,
                         struct arena *arena) {
    profile->withheld = (struct strings){0};
    for (const struct managed_policy *managed = profile->managed; managed;
         managed = managed->profile->managed)
        raise_to(&(struct floor){managed, &managed->profile->confinement, profile,
                                 overrides->workspace, overrides->find_real, arena});
}
