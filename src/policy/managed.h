/* An administrator's policy: a second profile that all traffic must pass too, and a floor under the
 * sandbox of a run. */
#pragma once

#include "policy/override.h"
#include "policy/profile.h"
#include "policy/reason.h"

struct managed_policy {
    const char *path;
    const struct profile *profile;    /* Its own `managed` is a further policy, or NULL. */
    unsigned grants;                  /* A bit for each needed_grant that a user may give. */
    const char *labels[REASON_COUNT]; /* "PATH: CODE", for a verdict whose rule has no line. */
};

/* One of the policy's own verdicts, with a rule that names the file. */
struct verdict managed_claim(const struct managed_policy *managed, struct verdict verdict);
/* The same, as policy_locked. */
struct verdict managed_lock(const struct managed_policy *managed, struct verdict verdict);

/* Raises the sandbox of a derived profile to that of each managed policy over it. What it takes
 * away is named in profile->withheld. */
void managed_apply_floor(struct profile *profile, const struct overrides *overrides,
                         struct arena *arena);
/* The first policy over the profile that forbids a run in this mode or file mode, or NULL. */
const struct managed_policy *managed_forbids_mode(const struct profile *profile, enum mode mode);
const struct managed_policy *managed_forbids_file_mode(const struct profile *profile,
                                                       enum file_mode mode);
/* The same for an ephemeral run. */
const struct managed_policy *managed_forbids_ephemeral(const struct profile *profile);
