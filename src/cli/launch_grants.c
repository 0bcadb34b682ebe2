#include "cli/launch_grants.h"

#include "policy/direct.h"
#include "proto/git_config.h"
#include "sandbox/repository.h"

#define REMOTES_MAX 256

bool launch_read_direct(struct call *call, struct profile *profile) {
    struct strings texts = call_options(call, "direct");
    struct arena *arena = &call->config.arena;
    for (size_t i = 0; i < texts.count; i++) {
        struct url target;
        if (!direct_parse(str_of(texts.items[i]), &target, &call->err))
            return error_wrap(&call->err, "--direct");
        const char *label = arena_printf(arena, "--direct %s", texts.items[i]);
        /* A name could come to mean any private address. */
        direct_add(&profile->network, arena, &target, label)->opens_private = target.host.is_ip;
    }
    return true;
}

void launch_read_remotes(struct profile *profile, const char *workspace, struct arena *arena) {
    struct remotes *remotes = &profile->network.remotes;
    struct git_config config = {repository_read_config(arena, workspace)};
    for (struct url url; remotes->count < REMOTES_MAX && git_config_next_remote(&config, &url);)
        ARENA_PUSH(arena, remotes, (struct remote){url.host, url.port, remote_name(url.target)});
}
