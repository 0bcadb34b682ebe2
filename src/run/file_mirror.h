/* Keeps the plan's MOUNT_MIRROR files the same in the run's home folder and in the real one. When
 * either side has saved a file, the other side's is replaced in one step. */
#pragma once

#include "base/error.h"
#include "sandbox/plan/plan.h"

/* Called before the real file is replaced. False: it stays as it is. */
typedef bool mirror_fn(void *context, const char *path);

/* inside is the run's home folder. *mirror stays NULL if the plan has no such file. */
struct file_mirror;
MUST_USE bool file_mirror_start(struct file_mirror **mirror, const struct mount_plan *plan,
                                int inside, mirror_fn *may_replace, void *context,
                                struct error *err);
/* Call it when the run has ended. It copies out what is left, and says what it could not. */
void file_mirror_stop(struct file_mirror *mirror);
/* Call it after file_mirror_stop, and late, since it waits for the kernel. Both take NULL. */
void file_mirror_free(struct file_mirror *mirror);
