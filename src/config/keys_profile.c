/* The keys under `profiles`. */
#include "config/keys.h"

struct profile *profile_add(struct config *config, const char *name) {
    static uint16_t web_ports[] = {80, 443, 8080, 8443};
    struct profile *profile = arena_alloc(&config->arena, 1, sizeof *profile);
    profile->name = name;
    profile->network.fallback = ACTION_ALLOW;
    profile->network.ports = (struct ports){web_ports, COUNT(web_ports)};
    profile->confinement =
        (struct confinement){.files = {.mode = FILES_BY_MODE, .trash = true}, .supervise = true};
    ARENA_PUSH(&config->arena, &config->profiles, profile);
    return profile;
}

static bool read_action(struct reader *reader, const yaml_node_t *node, void *field) {
    unsigned index;
    if (!read_choice(reader, node, "deny allow audit", &index)) return false;
    *(enum action *)field = index;
    return true;
}

static bool read_rule(struct reader *reader, const yaml_node_t *node, void *field) {
    const char *text;
    struct host_pattern pattern;
    if (node->type == YAML_MAPPING_NODE)
        return reader_fail(
            reader, node,
            "methods and paths are not supported by this version of postern; write the host alone");
    if (!read_text(reader, node, &text)) return false;
    if (!host_pattern_parse(str_of(text), &pattern, reader->err)) return reader_blame(reader, node);
    rules_add(field, reader->arena, &pattern,
              arena_printf(reader->arena, "network.%s: %s (line %zu)", reader->key, text,
                           node->start_mark.line + 1));
    return true;
}

static bool read_rules(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_list(reader, node, read_rule, field);
}

static bool read_range(struct reader *reader, const yaml_node_t *node, void *field) {
    const char *text;
    struct range range;
    if (!read_text(reader, node, &text)) return false;
    if (!range_parse(str_of(text), &range, reader->err)) return reader_blame(reader, node);
    ARENA_PUSH(reader->arena, (struct ranges *)field, range);
    return true;
}

static bool read_ranges(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_list(reader, node, read_range, field);
}

static bool read_port(struct reader *reader, const yaml_node_t *node, void *field) {
    uint64_t port;
    if (!read_number(reader, node, 1, UINT16_MAX, &port)) return false;
    ARENA_PUSH(reader->arena, (struct ports *)field, (uint16_t)port);
    return true;
}

static bool read_ports(struct reader *reader, const yaml_node_t *node, void *field) {
    *(struct ports *)field = (struct ports){0};
    return read_list(reader, node, read_port, field);
}

static bool read_network(struct reader *reader, const yaml_node_t *node, void *field) {
    static const struct key keys[] = {
        KEY("default", read_action, struct network_rules, fallback),
        KEY("allow", read_rules, struct network_rules, allow),
        KEY("deny", read_rules, struct network_rules, deny),
        KEY("allow_ranges", read_ranges, struct network_rules, allow_ranges),
        KEY("deny_ranges", read_ranges, struct network_rules, deny_ranges),
        KEY("ports", read_ports, struct network_rules, ports),
        KEY("inspect", read_rules, struct network_rules, inspect),
        KEY("no_inspect", read_rules, struct network_rules, no_inspect),
        {"models", NULL, 0},
        {"read_only", NULL, 0},
        {"direct", NULL, 0},
        KEY("host_ports", read_ports, struct network_rules, host_ports),
        {0},
    };
    return read_mapping(reader, node, keys, field);
}

static bool read_credential_id(struct reader *reader, const yaml_node_t *node, void *field) {
    const struct config *config = reader->root;
    const char *id;
    if (!read_name(reader, node, &id)) return false;
    for (size_t i = 0; i < config->credentials.count; i++) {
        if (!str_ieq(str_of(config->credentials.items[i]->id), str_of(id))) continue;
        ARENA_PUSH(reader->arena, (struct credentials *)field, config->credentials.items[i]);
        return true;
    }
    return reader_fail(reader, node,
                       "no credential has the id %s; add it to the top-level credentials", id);
}

static bool read_credential_ids(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_list(reader, node, read_credential_id, field);
}

static bool read_profile(struct reader *reader, const char *name, const yaml_node_t *node,
                         void *field) {
    static const struct key keys[] = {
        KEY("credentials", read_credential_ids, struct profile, credentials),
        KEY("network", read_network, struct profile, network),
        {"confirm", NULL, 0},
        KEY("mode", read_mode, struct profile, confinement.mode),
        KEY("filesystem", read_filesystem, struct profile, confinement.files),
        KEY("env", read_env, struct profile, confinement.env),
        KEY("desktop", read_bool, struct profile, confinement.desktop),
        KEY("sockets", read_sockets, struct profile, confinement.sockets),
        KEY("screening", read_screening, struct profile, screening),
        KEY("gpu", read_bool, struct profile, confinement.gpu),
        KEY("supervise", read_bool, struct profile, confinement.supervise),
        {0},
    };
    struct config *config = field;
    struct profile *profile = str_ieq(str_of(name), STR("default")) ? config->profiles.items[0]
                                                                    : profile_add(config, name);
    return node_is_null(node) || read_mapping(reader, node, keys, profile);
}

bool read_profiles(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_entries(reader, node, read_profile, field);
}
