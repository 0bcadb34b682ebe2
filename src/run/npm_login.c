#include "run/npm_login.h"

#include <unistd.h>

#include "base/path.h"
#include "os/peek.h"
#include "sandbox/plan/known_paths.h"

#define VARIABLE "NPM_CONFIG_GLOBALCONFIG="
#define OWN_NPMRC "npmrc"

/* Takes the variable out of the environment. By default the file lies beside node's own folder. */
static const char *take_global_config(struct strings *environment, struct arena *arena) {
    const char *named = NULL, *node = path_find_program(arena, "/", "node");
    size_t kept = 0;
    for (size_t i = 0; i < environment->count; i++) {
        const char *variable = environment->items[i];
        if (str_istarts(str_of(variable), STR(VARIABLE))) named = variable + strlen(VARIABLE);
        else environment->items[kept++] = variable;
    }
    environment->count = kept;
    if (named) return path_absolute(arena, NULL, named);
    if (!node || !(node = path_walk_follow(arena, node).end)) return NULL;
    const char *path =
        path_absolute(arena, path_parent(arena, path_parent(arena, node)), "etc/npmrc");
    return access(path, F_OK) == 0 ? path : "/etc/npmrc";
}

/* A run may have made it a link to what is hidden. */
static void add_global_config(struct buf *text, const char *path, const struct layout *layout,
                              struct arena *arena) {
    const char *real = path ? path_walk_follow(arena, path).end : NULL;
    if (!real || path_is_within(real, "/proc") || layout_access(layout, real) == ACCESS_NONE)
        return;
    for (struct str rest = str_of(file_peek_text(arena, real, MIB)); rest.len;) {
        struct str line = str_take(&rest, '\n');
        if (!known_paths_line_has_key(line)) buf_printf(text, "%.*s\n", STR_ARG(line));
    }
}

bool npm_login_give(const struct profile *profile, const struct layout *layout,
                    const struct sandbox *sandbox, struct strings *environment, struct error *err) {
    AUTO(buf_free) struct buf text = buf_with_limit(2 * MIB);
    struct arena *arena = layout->arena;
    for (size_t i = 0; layout->has_ca && i < profile->credentials.count; i++) {
        const struct credential *credential = profile->credentials.items[i];
        if (credential->is_withheld || !str_eq(str_of(credential->env), STR("NPM_TOKEN"))) continue;
        for (size_t j = 0; j < credential->host_names.count; j++) {
            struct str host = str_of(credential->host_names.items[j]);
            if (str_ends(host, STR(":443"))) host.len -= strlen(":443");
            buf_printf(&text, "//%.*s/:_authToken=%s\n", STR_ARG(host), credential->placeholder);
        }
    }
    if (!text.len) return true;
    add_global_config(&text, take_global_config(environment, arena), layout, arena);
    ARENA_PUSH(arena, environment, VARIABLE OWN_FOLDER "/" OWN_NPMRC);
    return sandbox_give(sandbox->own_folder, OWN_NPMRC, buf_view(&text), err);
}
