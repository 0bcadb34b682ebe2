/* A run's limits on processes and memory. The kernel enforces both: RLIMIT_NPROC counts within the
 * run's user namespace, and a cgroup counts memory, and the processes of root, whom that limit
 * exempts. */
#pragma once

#include "os/cgroup.h"
#include "policy/confinement.h"

struct job;
struct run_monitor;

/* A zeroed one limits nothing. */
struct resources {
    struct cgroup cgroup;
    uint64_t memory_bytes, processes;
};

/* Limits the command, which must not have run yet. Fails if a limit cannot be enforced. */
MUST_USE bool resources_limit(struct resources *resources, const struct confinement *rules,
                              pid_t command, struct error *err);
/* Tells the person and the log of the processes that were killed for their memory. The kernel keeps
 * no count of refused forks, so it names the other limit if a failed job started enough for it. */
void resources_report(const struct resources *resources, const struct job *job,
                      struct run_monitor *monitor);
/* Call it once the run's processes are gone, also after a failure. */
void resources_release(struct resources *resources);
