#include "config/warnings.h"

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"

#define PRINTED_MAX 10

void config_warn(struct config *config, const char *profile, const char *format, ...) {
    AUTO(buf_free) struct buf text = buf_with_limit(16 * KIB);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    ARENA_PUSH(&config->arena, &config->warnings,
               (struct warning){profile, arena_copy(&config->arena, buf_view(&text))});
}

/* None comes twice, although profiles that inherit a slip each have it. */
static struct strings select_warnings(const struct config *config, const char *profile,
                                      bool is_start, struct arena *arena) {
    struct strings texts = {0};
    AUTO(table_free) struct table seen = {0};
    for (size_t i = 0; i < config->warnings.count; i++) {
        struct warning *warning = &config->warnings.items[i];
        if (profile && warning->scope && strcmp(profile, warning->scope) != 0) continue;
        if (is_start && warning->scope && strcmp(warning->scope, FOR_CHECK_ONLY) == 0) continue;
        if (table_get(&seen, str_of(warning->text))) continue;
        table_must_put(&seen, str_of(warning->text), warning);
        ARENA_PUSH(arena, &texts, warning->text);
    }
    return texts;
}

struct strings config_warnings(const struct config *config, struct arena *arena) {
    return select_warnings(config, NULL, false, arena);
}

void config_print_warnings(const struct config *config, const char *profile) {
    AUTO(arena_free) struct arena arena = {0};
    struct strings texts = select_warnings(config, profile, true, &arena);
    for (size_t i = 0; i < MIN(texts.count, PRINTED_MAX); i++)
        log_line("warning: %s", texts.items[i]);
    if (texts.count > PRINTED_MAX)
        log_line("`postern check` shows %zu more warnings", texts.count - PRINTED_MAX);
    bool uses_default = profile ? strcmp(profile, "default") == 0 : !config->clients.count;
    if (uses_default && config->profiles.count > 1 && !config->has_default_profile)
        log_line("warning: %s has profiles but none named default, so every public host is "
                 "allowed; choose one with --profile or clients, or add default",
                 config->path);
}

static bool is_near(struct str name, struct str wanted) {
    struct str ending = name, stem = str_take(&ending, '.');
    return str_distance(name, wanted) <= 2 ||
           ((str_ieq(stem, str_until(wanted, ".")) ||
             (str_ieq(stem, STR("config")) && str_eq(wanted, STR("postern.yaml")))) &&
            str_iin(ending, "yaml yml yaml.txt yml.txt txt json toml conf"));
}

void warn_of_misnamed_files(struct config *config, const char *path) {
    const char *folder = path_parent(&config->arena, path);
    struct str wanted = str_after_last(str_of(path), '/');
    AUTO(dir_close) DIR *dir = opendir(folder);
    for (const struct dirent *entry; dir && (entry = readdir(dir));)
        if (is_near(str_of(entry->d_name), wanted))
            config_warn(config, NULL,
                        "%s/%s is not read, so its rules do not hold; rename it to %s", folder,
                        entry->d_name, wanted.ptr);
}

/* As in a .env file or a shell script. Base64 has "=" only at its end. */
static bool is_assignment(struct str value) {
    if (str_istarts(value, STR("export "))) return true;
    struct str name = str_until(value, "=: "), rest = str_skip(value, name.len);
    bool is_name = name.len > 1;
    bool is_upper = true;
    for (size_t i = 0; i < name.len; i++) {
        is_name &= char_is_word(name.ptr[i]) || name.ptr[i] == '-';
        is_upper &= char_upper(name.ptr[i]) == name.ptr[i];
    }
    if (is_name && str_starts(rest, STR(": "))) return true;
    rest = str_trim(rest);
    return is_name && str_take_prefix(&rest, STR("=")) && rest.len && rest.ptr[0] != '=' &&
           (is_upper || str_ifind(name, STR("key")) != SIZE_MAX ||
            str_ifind(name, STR("token")) != SIZE_MAX || str_iin(name, "password secret"));
}

/* What surrounds the value, or NULL. No word of the secret is given away. */
static const char *find_wrapping(struct str value) {
    if (value.len < 2) return NULL;
    char first = value.ptr[0], last = value.ptr[value.len - 1];
    if ((char_in(first, "\"'`") && last == first) || str_starts(value, STR("\xe2\x80")))
        return "is in quotes, which would be sent too";
    if (is_assignment(value)) return "starts with a name, as in NAME=, which would be sent too";
    if ((first == '<' && last == '>') || (str_starts(value, STR("${")) && last == '}'))
        return "looks like a placeholder";
    return str_find(value, STR(" #")) != SIZE_MAX ? "ends in a comment, which would be sent too"
                                                  : NULL;
}

static bool starts_with_scheme(struct str value) {
    return str_has(value, ' ') && str_iin(str_until(value, " "), "Bearer Basic token");
}

void warn_of_wrapped_secrets(struct config *config) {
    for (size_t i = 0; i < config->secrets.count; i++) {
        const struct secret *secret = config->secrets.items[i];
        const char *wrapping = find_wrapping(secret->value);
        if (wrapping)
            config_warn(config, NULL, "%s: the secret %s; its source must hold the value alone",
                        secret->label, wrapping);
    }
    for (size_t i = 0; i < config->credentials.count; i++) {
        const struct credential *credential = config->credentials.items[i];
        struct str value = credential->secret->value, prefix = str_of(credential->prefix);
        bool is_whole_header = !prefix.len && !credential->basic_user &&
                               str_ieq(str_of(credential->header), STR("Authorization"));
        if ((prefix.len && str_istarts(value, prefix)) ||
            (starts_with_scheme(value) && !is_whole_header))
            config_warn(config, NULL,
                        "%s: the secret starts with a prefix of its own, such as \"Bearer \", "
                        "which would be sent too; its source must hold the value alone",
                        credential->secret->label);
    }
    for (size_t i = 0; i < config->clients.count; i++) {
        const struct secret *token = config->clients.items[i].token;
        if (token && starts_with_scheme(token->value))
            config_warn(config, NULL,
                        "%s: the token starts with a scheme, such as \"Bearer \"; its source must "
                        "hold the value alone",
                        token->label);
    }
}
