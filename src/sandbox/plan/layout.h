/* Works out a run's mounts from its rules and from what is on the host. */
#pragma once

#include "config/config.h"
#include "sandbox/plan/path_walk.h"
#include "sandbox/plan/plan.h"

/* The own files that are filled once the run's CA is made. */
#define OWN_BUNDLE "bundle.pem"
#define OWN_CA "ca.pem"
#define OWN_NEEDED_ROOTS "needed.pem" /* A link to one of those two. */
#define OWN_JAVA_STORE "cacerts"
#define OWN_NSS_STORE SPARE_FOLDER "/cert9.db"

/* The host's paths that a skill gets, in place of the workspace. */
struct skill_mounts {
    const char *start;     /* The folder in which it starts. */
    bool starts_in_output; /* That is the folder of `--output`. */
    struct strings reads, writes;
    struct strings protects; /* Read-only, whatever else holds them. */
};

enum access { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE };

struct layout {
    const struct config *config;
    const struct confinement *rules;
    const char *workspace;                   /* Its real path. */
    const struct skill_mounts *skill_mounts; /* NULL unless it runs a skill. */
    bool has_ca;
    bool has_file_watch;    /* The supervisor asks before a file changes. */
    bool is_quiet;          /* It was made before, so its warnings are known. */
    struct strings sockets; /* The host's that are open to the run. */
    struct arena *arena;

    /* What layout_make finds. */
    struct mount_plan plan;
    struct strings watched;           /* Paths that run later and that no mount holds. */
    const char *cache;                /* The workspace's own, in the state folder, or NULL. */
    struct strings left_to_git;       /* Protected, but by the supervisor alone. All are watched. */
    struct strings above_left_to_git; /* Their folders, which only git may rename. */
    struct strings hidden_tracked, hidden_ids; /* Hidden files, and what git has staged of each. */
    struct strings listed_protected;           /* What filesystem.protect named or matched. */
    struct strings foreign_folders; /* The user can rename nothing in these, so they need no pin. */
    bool has_home_layer, has_git_settings;
    struct strings system_bundles, java_stores; /* The host's roots, if it has a CA. */
};

/* Also makes the state folder and the config's default folder, so that the child cannot. */
MUST_USE bool layout_make(struct layout *layout, struct error *err);
/* Shows a file of postern's own in OWN_FOLDER and, unless path is NULL, in place of the host's. */
void layout_add_file(struct layout *layout, const char *name, struct str content, const char *path);
/* What the mounts let a run do to the host's path, which holds no link and need not exist.
 * Any thread may ask this and the next two. */
enum access layout_access(const struct layout *layout, const char *path);
/* The key that would let the path be written. NULL: it is postern's own. */
const char *layout_rule_for(const struct layout *layout, const char *path);
/* The protected path that holds this one, which is what that key must name. NULL: there is none. */
const char *layout_protected_by(const struct layout *layout, const char *path);

/* The rest is for the parts of layout_make. */
void layout_add(struct layout *layout, enum mount_kind kind, const char *path, const char *source);
/* The same for the host's path, which may hold links or not exist. Returns its real path. */
const char *layout_add_host(struct layout *layout, enum mount_kind kind, const char *path);
struct mount_step *layout_last_step(struct layout *layout);
/* Keeps a real path from being renamed or removed. */
void layout_pin(struct layout *layout, const char *name);
/* Whether the list lifts the default for this path: it names the path, or a folder like ~/.ssh. */
bool layout_lifts(const struct layout *layout, const struct strings *list, const char *path);
/* Appends the paths that a rule's list stands for. */
MUST_USE bool layout_expand(const struct layout *layout, const struct strings *patterns,
                            struct strings *out, struct error *err);
/* /dev, /proc, /run, the temporary folders and the settings that tell of the network. */
void layout_add_system(struct layout *layout);
/* Covers the roots of Java and Chromium. */
void layout_add_trust_stores(struct layout *layout);
