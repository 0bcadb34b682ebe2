/* What flags, a skill or a live change make of a profile. The config's own profiles are never
 * edited: a list of overrides is applied to a copy, and can be applied again after a reload. */
#pragma once

#include "policy/profile.h"

/* Edits the copy. It may add to any list and replace any field, but must not write through the
 * pointers that it finds there. What it allocates goes in the arena. */
typedef void override_fn(struct profile *profile, struct arena *arena, const void *context);

/* Appends what a file rule's pattern stands for on the host, with every link followed. */
typedef void real_paths_fn(const char *workspace, const char *pattern, struct arena *arena,
                           struct strings *out);

/* A zeroed list is empty. Later overrides see what earlier ones did. */
struct overrides {
    struct override {
        override_fn *apply;
        const void *context; /* It must last as long as the list. */
    } * items;
    size_t count;
    const char *workspace; /* Of a run, for the relative paths of a managed policy. May be NULL. */
    real_paths_fn *find_real; /* NULL: that policy compares paths as they are written. */
};

void overrides_add(struct overrides *overrides, struct arena *arena, override_fn *apply,
                   const void *context);
/* The label says in verdicts where the rule came from. */
void overrides_allow(struct overrides *overrides, struct arena *arena,
                     const struct host_pattern *pattern, const char *label);
/* A target that is an address may be a private one. */
void overrides_direct(struct overrides *overrides, struct arena *arena, const struct url *target,
                      const char *label);
void overrides_host_port(struct overrides *overrides, struct arena *arena, uint16_t port);
void overrides_mode(struct overrides *overrides, struct arena *arena, enum mode mode);
void overrides_file_mode(struct overrides *overrides, struct arena *arena, enum file_mode mode);
/* Makes it the profile of a run. */
void overrides_confine(struct overrides *overrides, struct arena *arena);

/* A managed policy's floor is applied last. The result shares base's host rules, so its cost does
 * not grow with their number, and base must outlive it. Call profile_free on it before the arena is
 * freed. */
struct profile *profile_derive(const struct profile *base, const struct overrides *overrides,
                               struct arena *arena);
