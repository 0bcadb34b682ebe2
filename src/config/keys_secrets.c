/* The keys under `credentials` and `clients`. */
#include "config/keys.h"
#include "proto/http.h"

static bool read_variable(struct reader *reader, const yaml_node_t *node, void *field) {
    if (!read_text(reader, node, field)) return false;
    const char *name = *(const char **)field;
    bool valid = *name && !char_is_digit(*name);
    for (; *name; name++) valid &= char_is_alnum(*name) || *name == '_';
    return valid ||
           reader_fail(reader, node, "expected a variable's name with no $, like GH_TOKEN");
}

static bool read_source(struct reader *reader, const yaml_node_t *node, void *field) {
    static const struct key keys[] = {
        KEY("file", read_path, struct secret, file),
        KEY("env", read_variable, struct secret, env),
        KEY("command", read_command, struct secret, command),
        {0},
    };
    struct secret *secret = arena_alloc(reader->arena, 1, sizeof *secret);
    if (node->type == YAML_MAPPING_NODE && !read_mapping(reader, node, keys, secret)) return false;
    if ((secret->file != NULL) + (secret->env != NULL) + (secret->command.count > 0) != 1)
        return reader_fail(reader, node,
                           "name one source, never the secret itself: {file: PATH}, {env: NAME} or "
                           "{command: [PROGRAM, ARG]}");
    secret->label = reader_place(reader, node);
    struct config *config = reader->root;
    ARENA_PUSH(reader->arena, &config->secrets, secret);
    *(struct secret **)field = secret;
    return true;
}

static bool read_credential_host(struct reader *reader, const yaml_node_t *node, void *field) {
    struct credential *credential = field;
    const char *text;
    struct host_pattern pattern;
    if (!read_text(reader, node, &text)) return false;
    if (!host_pattern_parse(str_of(text), &pattern, reader->err)) return reader_blame(reader, node);
    if (pattern.reach != PATTERN_EXACT)
        return reader_fail(reader, node,
                           "a credential goes to exact hosts only; list each one instead of %s",
                           text);
    if (!pattern.port) pattern.port = protocol_port(PROTOCOL_HTTPS);
    rules_add(&credential->hosts, reader->arena, &pattern, NULL);
    char name[AUTHORITY_TEXT_SIZE];
    authority_format(&pattern.host, pattern.port, name);
    ARENA_PUSH(reader->arena, &credential->host_names, arena_copy(reader->arena, str_of(name)));
    return true;
}

static bool read_credential_hosts(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_list(reader, node, read_credential_host, field);
}

static bool read_header(struct reader *reader, const yaml_node_t *node, void *field) {
    if (!read_text(reader, node, field)) return false;
    struct str name = str_of(*(const char **)field);
    if (!http_is_token(name))
        return reader_fail(reader, node, "expected a header's name alone, like Authorization");
    return !http_is_hop_by_hop(name) ||
           reader_fail(reader, node,
                       "%s does not travel to the origin; use a header like Authorization",
                       name.ptr);
}

static bool read_header_text(struct reader *reader, const yaml_node_t *node, void *field) {
    if (!read_text(reader, node, field)) return false;
    struct str text = str_of(*(const char **)field);
    return (http_is_field_value(text) && text.len <= KIB) ||
           reader_fail(reader, node, "expected one line of at most 1024 characters");
}

static bool finish_credential(struct reader *reader, const yaml_node_t *node,
                              struct credential *credential) {
    const struct config *config = reader->root;
    if (!credential->id || !credential->host_names.count || !credential->secret)
        return reader_fail(reader, node, "each needs id, hosts and from; add %s",
                           !credential->id      ? "id"
                           : credential->secret ? "hosts"
                                                : "from");
    if (credential->prefix && credential->basic_user)
        return reader_fail(reader, node, "%s has both prefix and basic_user; keep one",
                           credential->id);
    for (size_t i = 0; i + 1 < config->credentials.count; i++)
        if (str_ieq(str_of(config->credentials.items[i]->id), str_of(credential->id)))
            return reader_fail(reader, node, "the id %s is repeated; rename one", credential->id);

    /* YAML drops the space after a scheme that is not quoted. */
    if (credential->prefix && str_iin(str_of(credential->prefix), "Bearer token Basic"))
        credential->prefix = arena_printf(reader->arena, "%s ", credential->prefix);
    char *placeholder = arena_printf(reader->arena, "postern-placeholder-%s", credential->id);
    for (char *at = placeholder; *at; at++) *at = char_lower(*at);
    credential->placeholder = placeholder;
    credential->secret->label =
        arena_printf(reader->arena, "%s: credential %s", credential->secret->label, credential->id);
    return true;
}

static bool read_credential(struct reader *reader, const yaml_node_t *node, void *field) {
    static const struct key keys[] = {
        KEY("id", read_name, struct credential, id),
        {"hosts", read_credential_hosts, 0},
        KEY("header", read_header, struct credential, header),
        KEY("prefix", read_header_text, struct credential, prefix),
        KEY("basic_user", read_header_text, struct credential, basic_user),
        KEY("from", read_source, struct credential, secret),
        KEY("env", read_variable, struct credential, env),
        {0},
    };
    struct config *config = field;
    struct credential *credential = arena_alloc(reader->arena, 1, sizeof *credential);
    credential->header = "Authorization";
    ARENA_PUSH(reader->arena, &config->credentials, credential);
    return read_mapping(reader, node, keys, credential) &&
           finish_credential(reader, node, credential);
}

bool read_credentials(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_list(reader, node, read_credential, field);
}

static bool read_profile_name(struct reader *reader, const yaml_node_t *node, void *field) {
    const char *name;
    const struct profile **profile = field;
    if (!read_name(reader, node, &name)) return false;
    *profile = config_find_profile(reader->root, name, reader->err);
    return *profile || reader_blame(reader, node);
}

static bool read_client(struct reader *reader, const yaml_node_t *node, void *field) {
    static const struct key keys[] = {
        KEY("subject", read_name, struct client, subject),
        KEY("profile", read_profile_name, struct client, profile),
        KEY("token", read_source, struct client, token),
        {0},
    };
    struct config *config = field;
    struct client client = {.profile = config->profiles.items[0]};
    if (!read_mapping(reader, node, keys, &client)) return false;
    if (!client.subject || !client.token)
        return reader_fail(reader, node, "each needs subject and token; add %s",
                           client.subject ? "token" : "subject");
    client.token->label =
        arena_printf(reader->arena, "%s: client %s", client.token->label, client.subject);
    ARENA_PUSH(reader->arena, &config->clients, client);
    return true;
}

bool read_clients(struct reader *reader, const yaml_node_t *node, void *field) {
    return read_list(reader, node, read_client, field);
}
