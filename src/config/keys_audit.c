/* The keys under `audit`. */
#include "config/keys.h"

static bool read_log_retention(struct reader *reader, const yaml_node_t *node, void *field) {
    struct audit_config *audit = field;
    audit->has_retention = true;
    return read_retention(reader, node, &audit->retention_ms);
}

static bool read_max_size(struct reader *reader, const yaml_node_t *node, void *field) {
    struct audit_config *audit = field;
    audit->has_max_size = true;
    if (!read_size(reader, node, &audit->max_size)) return false;
    return (audit->max_size >= MIB && audit->max_size <= 200 * GIB) ||
           reader_fail(reader, node, "choose a size from 1MiB to 200GiB");
}

static bool read_syslog(struct reader *reader, const yaml_node_t *node, void *field) {
    bool is_on;
    if (!read_bool(reader, node, &is_on)) return read_path(reader, node, field);
    *(const char **)field = is_on ? "/dev/log" : NULL;
    return true;
}

static bool read_commands(struct reader *reader, const yaml_node_t *node, void *field) {
    unsigned index;
    if (!read_choice(reader, node, "hashed masked", &index)) return false;
    *(enum command_logging *)field = COMMANDS_HASHED + index;
    return true;
}

bool read_audit(struct reader *reader, const yaml_node_t *node, void *field) {
    static const struct key keys[] = {
        {"retention", read_log_retention, 0},
        {"max_size", read_max_size, 0},
        KEY("stdout", read_bool, struct audit_config, to_stdout),
        KEY("syslog", read_syslog, struct audit_config, syslog),
        KEY("commands", read_commands, struct audit_config, commands),
        {0},
    };
    return read_mapping(reader, node, keys, field);
}
