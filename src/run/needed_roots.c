#include "run/needed_roots.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "approval/approvals.h"
#include "policy/policy.h"
#include "sandbox/plan/layout.h"

#define WIDER_LINK "." OWN_NEEDED_ROOTS /* It waits to take the other's place. */

void needed_roots_widen(const struct sandbox *sandbox) {
    renameat(sandbox->own_folder, WIDER_LINK, sandbox->own_folder, OWN_NEEDED_ROOTS);
}

void needed_roots_widen_for(const struct sandbox *sandbox, const struct profile *profile) {
    if (!policy_inspects_all(profile)) needed_roots_widen(sandbox);
}

bool needed_roots_give(const struct run_monitor *monitor, const struct sandbox *sandbox,
                       struct error *err) {
    const struct run_context *run = &monitor->run;
    char grant[APPROVAL_ID_SIZE];
    if (symlinkat(OWN_CA, sandbox->own_folder, OWN_NEEDED_ROOTS) != 0 ||
        symlinkat(OWN_BUNDLE, sandbox->own_folder, WIDER_LINK) != 0)
        return error_sys(err, errno, "cannot write " OWN_FOLDER "/" OWN_NEEDED_ROOTS);
    needed_roots_widen_for(sandbox, run->profile);
    if (approvals_find_for_run(monitor->store, STR("tcp"), str_of(run->subject), str_of(run->id),
                               grant))
        needed_roots_widen(sandbox);
    return true;
}
