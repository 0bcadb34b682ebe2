#include "config/managed.h"

#include "base/path.h"
#include "config/credential_types.h"
#include "config/keys.h"
#include "config/lists.h"
#include "config/parent.h"
#include "config/warnings.h"
#include "os/privsep.h"
#include "policy/managed.h"

static bool check_remote(struct config *own, struct error *err) {
    if (own->secrets.count)
        return error_set(err, "%s: a policy from another machine may name no secret; remove it",
                         own->secrets.items[0]->label);
    if (own->profiles.items[0]->confinement.env.set.count)
        return error_set(err,
                         "%s: a policy from another machine may set no variable; remove env.set",
                         own->path);
    for (size_t i = 0; i < own->lists.count; i++) {
        const struct named_list *list = own->lists.items[i];
        if (list->file && (strstr(list->file, "/../") ||
                           !path_is_within(list->file, path_parent(&own->arena, own->path))))
            return error_set(err, "%s: the file of list %s must lie in the policy's own folder",
                             list->place, list->name);
    }
    return true;
}

static bool read_policy(struct config *own, const struct managed_source *source,
                        struct error *err) {
    AUTO(buf_free) struct buf raw = buf_with_limit(CONFIG_MAX);
    if (!source->text && !privsep_read(source->path, &raw, err)) return false;
    struct managed_policy *policy = own->policy = arena_alloc(&own->arena, 1, sizeof *policy);
    policy->profile = own->profiles.items[0];
    policy->grants = 1U << NEEDS_HOST_GRANT | 1U << NEEDS_DIRECT_GRANT;
    if (!config_parse(own, source->path, source->text ? *source->text : buf_view(&raw),
                      read_managed, err))
        return false;
    policy->path = own->path;
    for (size_t i = 0; i < REASON_COUNT; i++)
        policy->labels[i] = arena_printf(&own->arena, "%s: %s", own->path, reason_info[i].code);
    return !source->is_remote || check_remote(own, err);
}

/* A user may keep more than a policy asks for, and never less. Nor may a later policy. */
static void keep_most(uint64_t *limit, bool *is_settled, uint64_t managed) {
    *limit = *is_settled ? MAX(*limit, managed) : managed;
    *is_settled = true;
}

static bool names_syslog(const struct config *managed) {
    while (managed && !managed->audit.syslog) managed = managed->managed;
    return managed;
}

static void apply_audit(struct audit_config *audit, const struct config *own) {
    const struct audit_config *managed = &own->audit;
    keep_most(&audit->retention_ms, &audit->has_retention, managed->retention_ms);
    keep_most(&audit->max_size, &audit->has_max_size, managed->max_size);
    audit->to_stdout |= managed->to_stdout;
    if (managed->commands == COMMANDS_MASKED) audit->commands = COMMANDS_MASKED;
    if (managed->syslog && !names_syslog(own->managed)) audit->syslog = managed->syslog;
}

static void apply_parent(struct config *config, struct config *own) {
    struct parent *before = config->parent;
    if (own->parent && !(before && before->policy)) {
        config->parent = own->parent;
        config->parent->policy = own;
        own->parent = before; /* To be freed. */
    }
    struct parent *parent = config->parent;
    for (const struct config *each = own; parent && each; each = each->managed) {
        if (parent->resolve != RESOLVE_PARENT || parent->policy == each ||
            !each->policy->profile->network.deny_ranges.count)
            continue;
        parent->resolve = RESOLVE_BOTH;
        config_warn(config, NULL,
                    "%s: names are resolved here all the same, since %s has deny_ranges; write "
                    "resolve: both",
                    parent->place, each->path);
    }
}

static void take_over(struct config *config, struct config *own) {
    struct arena *arena = &config->arena;
    for (size_t i = 0; i < own->lists.count; i++) {
        own->lists.items[i]->is_managed = own->lists.items[i]->users.count;
        ARENA_PUSH(arena, &config->lists, own->lists.items[i]);
    }
    for (size_t i = 0; i < own->secrets.count; i++)
        ARENA_PUSH(arena, &config->secrets, own->secrets.items[i]);
    own->lists.count = own->secrets.count = 0;
    for (size_t i = 0; i < own->warnings.count; i++)
        config_warn(config, NULL, "%s", own->warnings.items[i].text);
    config_digest_add(config, str_of(own->digest));
}

bool config_add_managed(struct config *config, const struct managed_source *source,
                        struct error *err) {
    struct config *own = arena_alloc(&config->arena, 1, sizeof *own);
    config_set_defaults(own);
    own->is_review = config->is_review;
    own->is_remote = source->is_remote;
    own->managed = config->managed;
    config->managed = own;
    if (!read_policy(own, source, err))
        return error_hint(err, "this is the managed policy, so ask the administrator to mend it");
    own->profiles.items[0]->managed = own->managed ? own->managed->policy : NULL;
    for (size_t i = 0; i < config->profiles.count; i++)
        config->profiles.items[i]->managed = own->policy;
    for (size_t i = 0; i < config->credentials.count; i++)
        if (config->credentials.items[i]->oauth)
            config->credentials.items[i]->oauth->profile->managed = own->policy;
    apply_audit(&config->audit, own);
    apply_parent(config, own);
    take_over(config, own);
    return true;
}
