#include "policy/direct.h"

#include "policy/name.h"

static bool is_metadata(const struct host *host) {
    struct ip ip = host->ip;
    return name_is_metadata(host) || ((host->is_ip || name_encodes(host, &ip)) &&
                                      address_classify(&ip).kind == ADDRESS_METADATA);
}

/* A URL can hold a password, so it is not repeated. */
bool direct_parse(struct str text, struct url *target, struct error *err) {
    if (!url_parse(text, target) || !target->host.len || target->has_userinfo ||
        (target->target.len && !str_eq(target->target, STR("/"))))
        return error_set(err, "write the target like ssh://github.com:22 or tcp://db.example:5432, "
                              "with one exact host and no user or path");
    if (target->protocol != PROTOCOL_TCP && !protocol_is_direct(target->protocol))
        return error_set(err,
                         "%.*s is not a protocol for a grant; use tcp, ssh, postgres, mysql, "
                         "mongodb, redis, smtp or imap",
                         STR_ARG(target->scheme));
    if (!target->port) return error_set(err, "the target needs a port, like tcp://db.example:5432");
    return !is_metadata(&target->host) ||
           error_set(err, "%s is a cloud metadata service, which no grant opens",
                     target->host.text);
}

struct rule *direct_add(struct network_rules *rules, struct arena *arena, const struct url *target,
                        const char *label) {
    struct host_pattern pattern = {PATTERN_EXACT, target->host, target->port};
    struct rule *rule = rules_add(&rules->direct, arena, &pattern, label);
    rule->protocol = target->protocol;
    rules->grants_ssh |= target->protocol == PROTOCOL_SSH;
    return rule;
}
