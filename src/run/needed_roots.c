#include "run/needed_roots.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "sandbox/plan/layout.h"

#define NEW_LINK OWN_NEEDED_ROOTS ".new"

bool needed_roots_give(const struct network_rules *rules, const struct sandbox *sandbox,
                       struct error *err) {
    bool inspects_all = rules_are_empty(&rules->no_inspect) && rules_are_empty(&rules->direct) &&
                        !rules->host_ports.count;
    int folder = sandbox->own_folder;
    return (symlinkat(inspects_all ? OWN_CA : OWN_BUNDLE, folder, NEW_LINK) == 0 &&
            renameat(folder, NEW_LINK, folder, OWN_NEEDED_ROOTS) == 0) ||
           error_sys(err, errno, "cannot write " OWN_FOLDER "/" OWN_NEEDED_ROOTS);
}
