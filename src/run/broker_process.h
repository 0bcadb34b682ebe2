/* The process in which a run's broker serves. It is a copy of the launcher that keeps the config
 * and the secrets. It makes the run's CA while the sandbox is set up. Then it only waits until the
 * run first uses the network, so a short run does not pay for the rest. It confines itself before
 * it reads a byte from the sandbox. */
#pragma once

#include "broker/core/broker.h"
#include "run/launch.h"
#include "sandbox/plan/layout.h"

struct broker_plan {
    const struct launch *launch;
    /* Its source, its run, and any listeners that do not come from the sandbox. */
    struct broker broker;
    /* All of the launcher's descriptors that it needs, those of these listeners too. */
    struct {
        int *items;
        size_t count;
    } kept;
    const char *subject;
    const struct layout *layout;
};

/* Call it right after the fork. `errors` becomes its stderr. */
_Noreturn void broker_process_run(const struct broker_plan *plan, int channel, int errors);
