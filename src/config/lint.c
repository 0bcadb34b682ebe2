#include "config/lint.h"

#include <sys/stat.h>

#include "config/parent.h"
#include "config/warnings.h"
#include "policy/preview.h"

#define WARN(...) ARENA_PUSH(arena, lint, arena_printf(arena, __VA_ARGS__))

static struct verdict verdict_on(const struct profile *profile, const struct request *request) {
    struct preview preview;
    policy_preview(&(struct preview_query){profile, *request}, &preview);
    return preview.result.verdict;
}

static void lint_secret(const struct secret *secret, struct arena *arena, struct strings *lint) {
    struct stat info;
    if (secret->file && stat(secret->file, &info) == 0 && S_ISREG(info.st_mode) &&
        (info.st_mode & S_IROTH))
        WARN("%s: every user can read %s; run chmod 600 on it", secret->label, secret->file);
    if (secret->value.len && !secret_is_distinct(secret))
        WARN("%s: the value has under %d characters, too few to recognize in other text, so it "
             "is never masked; use a longer one",
             secret->label, SECRET_DISTINCT_MIN);
}

static void lint_host(const struct profile *profile, const struct credential *credential,
                      const char *name, struct arena *arena, struct strings *lint) {
    struct request request = {.protocol = PROTOCOL_HTTPS};
    if (!authority_parse(str_of(name), &request.host, &request.port)) return;
    struct verdict verdict = verdict_on(profile, &request);
    if (verdict_blocks(verdict))
        WARN("profile %s: credential %s is for %s, which the profile refuses as %s; see `postern "
             "explain https://%s`",
             profile->name, credential->id, name, reason_info[verdict.reason].code, name);
    else if (rules_match(&profile->network.no_inspect, &request, NULL))
        WARN("profile %s: credential %s cannot be added inside tunnels to %s; take the host off "
             "network.no_inspect",
             profile->name, credential->id, name);
}

static void lint_credential(const struct config *config, const struct credential *credential,
                            struct arena *arena, struct strings *lint) {
    bool listed = false;
    for (size_t i = 0; i < config->profiles.count; i++) {
        const struct profile *profile = config->profiles.items[i];
        for (size_t j = 0; j < profile->credentials.count; j++) {
            if (profile->credentials.items[j] != credential) continue;
            listed = true;
            for (size_t k = 0; !credential->postgres_user && k < credential->host_names.count; k++)
                lint_host(profile, credential, credential->host_names.items[k], arena, lint);
        }
    }
    if (!listed)
        WARN(
            "%s: no profile lists it, so it is never added; put %s in profiles.default.credentials",
            credential->secret->label, credential->id);
}

static void lint_parent(const struct parent *parent, struct arena *arena, struct strings *lint) {
    if (parent && parent->resolve == RESOLVE_PARENT)
        WARN("%s: the parent resolves names, so postern cannot refuse one that leads to a private "
             "or metadata address, nor apply deny_ranges to it; have the parent refuse those, or "
             "use network.default: deny",
             parent->place);
    if (parent && parent->resolve == RESOLVE_BOTH)
        WARN("%s: the parent resolves names again, and may get an address that postern has not "
             "vetted; have it refuse private and metadata addresses",
             parent->place);
}

static void lint_vpn(const struct config *config, struct arena *arena, struct strings *lint) {
    for (size_t i = 0; i < config->profiles.count; i++)
        if (config->profiles.items[i]->network.fake_ip)
            WARN("profile %s: with network.fake_ip the VPN picks each name's real address, so "
                 "postern cannot refuse a private one; have the VPN refuse those",
                 config->profiles.items[i]->name);
}

static void lint_allowed(const struct profile *profile, struct arena *arena, struct strings *lint) {
    const struct table *hosts = &profile->network.allow.exact;
    for (size_t i = 0; i < hosts->capacity; i++) {
        const struct rule *rule = hosts->slots[i].value;
        struct request request = {.protocol = PROTOCOL_TLS};
        if (!rule || !host_parse(hosts->slots[i].key, &request.host)) continue;
        request.port = rule->port ? rule->port : protocol_port(PROTOCOL_HTTPS);
        enum reason reason = verdict_on(profile, &request).reason;
        if (reason == REASON_PRIVATE_ADDRESS || reason == REASON_ENCODED_ADDRESS)
            WARN("profile %s: network.allow names %s, which stays refused as %s; open its address "
                 "in network.allow_ranges, or for a run's loopback use network.host_ports",
                 profile->name, request.host.text, reason_info[reason].code);
    }
}

static void lint_git(const struct profile *profile, struct arena *arena, struct strings *lint) {
    if (rules_are_empty(&profile->network.inspect) && !profile->credentials.count)
        ARENA_PUSH(arena, lint,
                   arena_printf(arena,
                                "profile %s: `serve` applies the git rules only to hosts that it "
                                "inspects; add your forge to network.inspect",
                                profile->name));
}

struct strings config_lint(const struct config *config, struct arena *arena) {
    struct strings lint = config_warnings(config, arena);
    lint_parent(config->parent, arena, &lint);
    lint_vpn(config, arena, &lint);
    for (size_t i = 0; i < config->secrets.count; i++)
        lint_secret(config->secrets.items[i], arena, &lint);
    for (size_t i = 0; i < config->credentials.count; i++)
        lint_credential(config, config->credentials.items[i], arena, &lint);
    for (size_t i = 0; i < config->profiles.count; i++) {
        const struct profile *profile = config->profiles.items[i];
        lint_allowed(profile, arena, &lint);
        if (profile->git.is_set && (config->listen_place || config->clients.count))
            lint_git(profile, arena, &lint);
        if (profile->counts_on_confirm && !profile->network.inspect.any &&
            (config->listen_place || config->clients.count))
            ARENA_PUSH(arena, &lint,
                       arena_printf(arena,
                                    "profile %s: `serve` applies confirm only to plain HTTP and to "
                                    "hosts that it inspects; set network.inspect to \"*\" for all",
                                    profile->name));
    }
    return lint;
}
