#include "config/parent.h"

#include <stdlib.h>

#include "base/encoding.h"
#include "config/config.h"

bool parent_parse_url(struct parent *parent, struct str text, struct str *userinfo) {
    struct url url;
    if (!url_parse(text, &url) || !str_iin(url.scheme, "http https") ||
        (url.target.len && !str_eq(url.target, STR("/"))))
        return false;
    parent->host = url.host;
    parent->port = url.port;
    parent->is_tls = url.protocol == PROTOCOL_HTTPS;
    size_t start = url.scheme.len + strlen("://"), end = (size_t)(url.authority.ptr - text.ptr);
    *userinfo = url.has_userinfo ? str_skip(str_first(text, end - 1), start) : STR("");
    return true;
}

bool parent_add_bypass(struct parent *parent, struct arena *arena, struct str text,
                       struct error *err) {
    struct range range;
    struct host_pattern pattern;
    if (range_parse(text, &range, err)) ARENA_PUSH(arena, &parent->bypass_ranges, range);
    else if (host_pattern_parse(text, &pattern, err))
        rules_add(&parent->bypass, arena, &pattern, NULL);
    else return false;
    return true;
}

/* The first of these variables that has a value, or NULL. */
static const char *first_set(struct arena *arena, const char *names) {
    for (struct str rest = str_of(names); rest.len;) {
        const char *name = arena_copy(arena, str_take(&rest, ' '));
        if (str_trim(str_of(getenv(name))).len) return name;
    }
    return NULL;
}

static const char *unescape(struct arena *arena, struct str text) {
    char *plain = arena_alloc(arena, text.len + 1, 1);
    for (char *at = plain; text.len; at++) *at = percent_take(&text);
    return plain;
}

/* There a name also stands for those below it. Programs skip what they cannot read, as this does.
 */
static void inherit_bypass(struct parent *parent, struct arena *arena) {
    const char *name = first_set(arena, "no_proxy NO_PROXY");
    struct error ignored;
    for (struct str rest = str_of(name ? getenv(name) : NULL); rest.len;) {
        struct str item = str_until(rest, ", ");
        rest = str_skip(rest, item.len + 1);
        if (!str_take_prefix(&item, STR("*."))) str_take_prefix(&item, STR("."));
        if (!item.len || !parent_add_bypass(parent, arena, item, &ignored)) continue;
        struct host_pattern below;
        if (host_pattern_parse(str_of(arena_printf(arena, "*.%.*s", STR_ARG(item))), &below,
                               &ignored))
            rules_add(&parent->bypass, arena, &below, NULL);
    }
}

bool parent_inherit(struct config *config, struct error *err) {
    struct arena *arena = &config->arena;
    const char *name =
        first_set(arena, "https_proxy HTTPS_PROXY http_proxy HTTP_PROXY all_proxy ALL_PROXY");
    if (config->parent || !name) return true;
    struct parent *parent = arena_alloc(arena, 1, sizeof *parent);
    struct str url = str_trim(str_of(getenv(name))), userinfo;
    if (str_find(url, STR("://")) == SIZE_MAX)
        url = str_of(arena_printf(arena, "http://%.*s", STR_ARG(url)));
    if (!parent_parse_url(parent, url, &userinfo))
        return error_set(
            err,
            "$%s is not the URL of an HTTP or HTTPS proxy; correct or unset it, or set "
            "parent.url",
            name);
    parent->place = arena_printf(arena, "$%s", name);
    if (userinfo.len) {
        parent->user = unescape(arena, str_take(&userinfo, ':'));
        parent->inherited_password = unescape(arena, userinfo);
    }
    inherit_bypass(parent, arena);
    config->parent = parent;
    return true;
}

void parent_free(struct parent *parent) {
    if (parent) rules_free(&parent->bypass);
}

bool parent_carries(const struct parent *parent, const struct request *request,
                    const struct addresses *vetted) {
    if (!parent || rules_match(&parent->bypass, request, NULL)) return false;
    /* To the parent, loopback would mean its own. */
    for (size_t i = 0; i < vetted->count; i++)
        if (ip_is_loopback(&vetted->items[i]) || ip_is_unspecified(&vetted->items[i]) ||
            ranges_find(&parent->bypass_ranges, &vetted->items[i]))
            return false;
    return true;
}

bool parent_resolves(const struct parent *parent, const struct request *request) {
    return parent && parent->resolve == RESOLVE_PARENT &&
           !rules_match(&parent->bypass, request, NULL);
}
