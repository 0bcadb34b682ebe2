/* A managed policy and the files of its lists as one piece: each after its length, and all of it
 * compressed. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

#define BUNDLE_MAX (256 * MIB)

/* Checks the policy as a node will, and prints its warnings. */
MUST_USE bool bundle_make(struct buf *out, const char *path, struct error *err);
/* The version that the state folder holds. 0: none, or it is damaged. */
uint64_t bundle_installed_version(const char *state_dir);
/* Checks the policy, and only then puts it in the place of the state folder's. */
MUST_USE bool bundle_install(struct str bundle, uint64_t version, const char *state_dir,
                             struct error *err);
/* Removes the state folder's policy, if it has one, and its lists. */
MUST_USE bool bundle_remove(const char *state_dir, struct error *err);
