#include "run/resources.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"
#include "run/monitor.h"
#include "sandbox/linux/job.h"

/* The machine's root owns /proc, under whatever number a user namespace gives it. */
static bool is_machines_root(void) {
    struct stat info;
    return stat("/proc", &info) != 0 || info.st_uid == getuid();
}

static bool needs_cgroup(const struct confinement *rules) {
    return rules->memory_bytes || (rules->processes && is_machines_root());
}

static bool limit_processes(pid_t command, uint64_t count, struct error *err) {
    struct rlimit limit;
    if (prlimit(command, RLIMIT_NPROC, NULL, &limit) == 0) {
        limit.rlim_max = MIN(limit.rlim_max, count + 1); /* The run's init counts too. */
        limit.rlim_cur = MIN(limit.rlim_cur, limit.rlim_max);
        if (prlimit(command, RLIMIT_NPROC, &limit, NULL) == 0) return true;
    }
    return error_sys(err, errno, "cannot limit the run's processes");
}

bool resources_limit(struct resources *resources, const struct confinement *rules, pid_t command,
                     struct error *err) {
    if (rules->processes && !limit_processes(command, rules->processes, err)) return false;
    resources->processes = rules->processes;
    if (!needs_cgroup(rules)) return true;
    if (rules->memory_bytes && rules->memory_bytes < MIB)
        return error_set(err, "nothing can run in %ju bytes of memory; add a unit, like 8GiB",
                         (uintmax_t)rules->memory_bytes);
    struct cgroup_limits limits = {rules->memory_bytes, is_machines_root() ? rules->processes : 0};
    resources->memory_bytes = rules->memory_bytes;
    return cgroup_confine(&resources->cgroup, &limits, command, err) ||
           error_wrap(err, "cannot limit %s",
                      rules->memory_bytes ? "the run's memory"
                                          : "root's processes without a cgroup");
}

static void report_kills(const struct resources *resources, struct run_monitor *monitor) {
    uint64_t kills = resources->memory_bytes ? cgroup_count_kills(&resources->cgroup) : 0;
    char size[UNITS_SIZE_TEXT_SIZE], detail[128];
    if (!kills) return;
    snprintf(detail, sizeof detail, "the kernel killed %ju process%s; the run's limit is %s",
             (uintmax_t)kills, kills > 1 ? "es" : "",
             units_format_size(resources->memory_bytes, size));
    run_monitor_record(monitor, "memory", verdict_block(REASON_OUT_OF_MEMORY, "memory"),
                       (struct record){.detail = str_of(detail)});
}

void resources_report(const struct resources *resources, const struct job *job,
                      struct run_monitor *monitor) {
    report_kills(resources, monitor);
    if (resources->processes && (uint64_t)job->started_count >= resources->processes)
        log_line("the run was limited to %ju processes and threads; if it failed with \"%s\", "
                 "raise --processes",
                 (uintmax_t)resources->processes, strerror(EAGAIN));
}

void resources_release(struct resources *resources) { cgroup_remove(&resources->cgroup); }
