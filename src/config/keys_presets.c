/* The key network.presets. */
#include "config/keys.h"
#include "config/presets.h"

static bool read_host_preset(struct reader *reader, const yaml_node_t *node, void *field) {
    const char *name;
    if (!read_name(reader, node, &name)) return false;
    struct str hosts = str_of(preset_hosts(name, reader->err));
    if (!hosts.len) return reader_blame(reader, node);
    const char *label =
        arena_printf(reader->arena, "network.presets: %s (line %u)", name, node_line(node));
    while (hosts.len) {
        struct host_pattern pattern;
        if (!host_pattern_parse(str_take(&hosts, ' '), &pattern, reader->err)) return false;
        rules_add(field, reader->arena, &pattern, label);
    }
    return true;
}

bool read_host_presets(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_list(reader, node, read_host_preset, field);
}
