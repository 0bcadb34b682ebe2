/* The keys under `parent`. */
#include "config/keys.h"
#include "config/parent.h"

static bool read_url(struct reader *reader, const yaml_node_t *node, void *field) {
    const char *text;
    struct str userinfo;
    if (!read_text(reader, node, &text)) return false;
    if (!parent_parse_url(field, str_of(text), &userinfo))
        return reader_fail(reader, node, "expected a URL like http://proxy.example.com:8080");
    return !userinfo.len ||
           reader_fail(reader, node, "keep the login out of the URL; use user and password");
}

static bool read_resolve(struct reader *reader, const yaml_node_t *node, void *field) {
    unsigned index;
    if (!read_choice(reader, node, "here both parent", &index)) return false;
    ((struct parent *)field)->resolve = index;
    return true;
}

static bool read_bypass_item(struct reader *reader, const yaml_node_t *node, void *field) {
    const char *text;
    return read_text(reader, node, &text) &&
           (parent_add_bypass(field, reader->arena, str_of(text), reader->err) ||
            reader_blame(reader, node));
}

static bool read_bypass(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_list(reader, node, read_bypass_item, field);
}

bool read_parent(struct reader *reader, const yaml_node_t *node, void *field) {
    static const struct key keys[] = {
        {"url", read_url, 0},
        KEY("user", read_text, struct parent, user),
        KEY("password", read_source, struct parent, password),
        {"resolve", read_resolve, 0},
        {"bypass", read_bypass, 0},
        {0},
    };
    struct config *config = field;
    struct parent *parent = config->parent = arena_alloc(reader->arena, 1, sizeof *parent);
    parent->place = reader_place(reader, node);
    if (!read_mapping(reader, node, keys, parent)) return false;
    if (!parent->port) return reader_fail(reader, node, "add url");
    if (!parent->password) return true;
    parent->password->label = arena_printf(reader->arena, "%s: parent", parent->password->label);
    if (parent->password->ttl_ms)
        return reader_fail(reader, node, "the password is read once; remove ttl");
    return parent->user || reader_fail(reader, node, "a password needs a user; add one");
}
