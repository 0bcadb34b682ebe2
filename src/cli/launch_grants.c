#include "cli/launch_grants.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "policy/direct.h"
#include "proto/git_config.h"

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

/* An earlier run may have left a pipe or a huge file in its place. */
static struct str read_small(struct arena *arena, const char *folder, const char *name) {
    AUTO(buf_free) struct buf text = buf_with_limit(MIB);
    AUTO(fd_close)
    int fd = open(arena_printf(arena, "%s/%s", folder, name),
                  O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || !fd_read_all(fd, &text)) return STR("");
    return str_trim((struct str){arena_copy(arena, buf_view(&text)), text.len});
}

static const char *follow(struct arena *arena, const char *base, struct str path) {
    return path.len ? path_absolute(arena, base, arena_copy(arena, path)) : NULL;
}

/* In a linked worktree and a submodule, .git is a file that names the real folder. */
static struct str read_git_config(struct arena *arena, const char *folder) {
    while (access(arena_printf(arena, "%s/.git", folder), F_OK) != 0) {
        if (!folder[1]) return STR("");
        folder = path_parent(arena, folder);
    }
    struct str link = read_small(arena, folder, ".git");
    if (!str_take_prefix(&link, STR("gitdir: "))) return read_small(arena, folder, ".git/config");
    const char *own = follow(arena, folder, link);
    if (!own) return STR("");
    const char *common = follow(arena, own, read_small(arena, own, "commondir"));
    return read_small(arena, common ? common : own, "config");
}

void launch_read_remotes(struct profile *profile, const char *workspace, struct arena *arena) {
    struct remotes *remotes = &profile->network.remotes;
    struct git_config config = {read_git_config(arena, workspace)};
    for (struct url url; remotes->count < REMOTES_MAX && git_config_next_remote(&config, &url);)
        ARENA_PUSH(arena, remotes, (struct remote){url.host, url.port, remote_name(url.target)});
}
