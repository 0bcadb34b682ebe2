#include "policy/override.h"

#include "policy/direct.h"
#include "policy/managed.h"

struct added_host {
    struct host_pattern pattern;
    const char *label;
};

struct added_target {
    struct url target;
    const char *label;
};

void overrides_add(struct overrides *overrides, struct arena *arena, override_fn *apply,
                   const void *context) {
    ARENA_PUSH(arena, overrides, (struct override){apply, context});
}

static void add_with_copy(struct overrides *overrides, struct arena *arena, override_fn *apply,
                          const void *context, size_t size) {
    overrides_add(overrides, arena, apply, memcpy(arena_alloc(arena, 1, size), context, size));
}

static void allow_host(struct profile *profile, struct arena *arena, const void *context) {
    const struct added_host *added = context;
    rules_add(&profile->network.allow, arena, &added->pattern, added->label);
}

void overrides_allow(struct overrides *overrides, struct arena *arena,
                     const struct host_pattern *pattern, const char *label) {
    struct added_host added = {*pattern, label};
    add_with_copy(overrides, arena, allow_host, &added, sizeof added);
}

static void grant_target(struct profile *profile, struct arena *arena, const void *context) {
    const struct added_target *added = context;
    /* A name could come to mean any private address. */
    direct_add(&profile->network, arena, &added->target, added->label)->opens_private =
        added->target.host.is_ip;
}

void overrides_direct(struct overrides *overrides, struct arena *arena, const struct url *target,
                      const char *label) {
    struct added_target added = {*target, label};
    add_with_copy(overrides, arena, grant_target, &added, sizeof added);
}

static void open_host_port(struct profile *profile, struct arena *arena, const void *context) {
    const uint16_t *port = context;
    if (!ports_have(&profile->network.host_ports, *port))
        ARENA_PUSH(arena, &profile->network.host_ports, *port);
}

void overrides_host_port(struct overrides *overrides, struct arena *arena, uint16_t port) {
    add_with_copy(overrides, arena, open_host_port, &port, sizeof port);
}

static void set_mode(struct profile *profile, UNUSED struct arena *arena, const void *context) {
    profile->confinement.mode = *(const enum mode *)context;
}

void overrides_mode(struct overrides *overrides, struct arena *arena, enum mode mode) {
    add_with_copy(overrides, arena, set_mode, &mode, sizeof mode);
}

static void set_file_mode(struct profile *profile, UNUSED struct arena *arena,
                          const void *context) {
    profile->confinement.files.mode = *(const enum file_mode *)context;
}

void overrides_file_mode(struct overrides *overrides, struct arena *arena, enum file_mode mode) {
    add_with_copy(overrides, arena, set_file_mode, &mode, sizeof mode);
}

static void confine(struct profile *profile, UNUSED struct arena *arena,
                    UNUSED const void *context) {
    profile->confines = true;
}

void overrides_confine(struct overrides *overrides, struct arena *arena) {
    overrides_add(overrides, arena, confine, NULL);
}

/* With room for ARENA_PUSH, which takes the capacity to be the next power of two. */
static void *copy_items(struct arena *arena, const void *items, size_t count, size_t size) {
    return count ? memcpy(arena_alloc(arena, 2 * count, size), items, count * size) : NULL;
}

#define UNSHARE(list) \
    ((list).items =   \
         copy_items(arena, (list).items, (list).count, sizeof(__typeof__(*(list).items))))

/* Otherwise two copies would append into the same spare room. */
static void unshare_lists(struct profile *profile, struct arena *arena) {
    struct confinement *confinement = &profile->confinement;
    struct file_rules *files = &confinement->files;
    struct strings *texts[] = {&files->write,         &files->protect,        &files->hide,
                               &files->show,          &confinement->env.pass, &confinement->env.set,
                               &confinement->sockets, &profile->screening.off};
    for (size_t i = 0; i < COUNT(texts); i++) UNSHARE(*texts[i]);
    UNSHARE(files->watched);
    UNSHARE(files->scratch);
    UNSHARE(files->rebuilt);
    UNSHARE(profile->credentials);
    UNSHARE(profile->screening.rules);
    UNSHARE(profile->network.remotes);
    UNSHARE(profile->network.allow_ranges);
    UNSHARE(profile->network.deny_ranges);
    UNSHARE(profile->network.ports);
    UNSHARE(profile->network.host_ports);
}

struct profile *profile_derive(const struct profile *base, const struct overrides *overrides,
                               struct arena *arena) {
    struct profile *profile = arena_alloc(arena, 1, sizeof *profile);
    *profile = *base;
#define AS_LAYER(name) profile->network.name = (struct rules){.base = &base->network.name};
    NETWORK_RULE_LISTS(AS_LAYER)
    unshare_lists(profile, arena);
    for (size_t i = 0; i < overrides->count; i++)
        overrides->items[i].apply(profile, arena, overrides->items[i].context);
    managed_apply_floor(profile, overrides, arena);
    return profile;
}
