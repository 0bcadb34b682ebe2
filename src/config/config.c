#include "config/config.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/path.h"
#include "base/sha256.h"
#include "base/table.h"
#include "base/text.h"
#include "config/fleet_policy.h"
#include "config/keys.h"
#include "config/lists.h"
#include "config/managed.h"
#include "config/parent.h"
#include "config/warnings.h"
#include "os/privsep.h"

#define AUTO_WORKERS_MAX 8

static unsigned auto_workers(void) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return AUTO_WORKERS_MAX;
    return (unsigned)MIN(CPU_COUNT(&cpus), AUTO_WORKERS_MAX);
}

struct strings config_default_places(struct arena *arena) {
    struct strings places = {0};
    const char *folder = path_xdg(arena, "XDG_CONFIG_HOME", ".config");
    if (folder) ARENA_PUSH(arena, &places, path_absolute(arena, folder, "postern/postern.yaml"));
    ARENA_PUSH(arena, &places, "/etc/postern/postern.yaml");
    return places;
}

bool file_is_absent(const char *path) {
    struct stat info;
    return lstat(path, &info) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

static const char *find_file(struct config *config) {
    const char *named = getenv("POSTERN_CONFIG");
    if (named && *named) return named;
    struct strings places = config_default_places(&config->arena);
    for (size_t i = 0; i < places.count; i++) {
        /* A file that cannot be read is an error, not absent. */
        if (!file_is_absent(places.items[i])) return places.items[i];
        warn_of_misnamed_files(config, places.items[i]);
    }
    return NULL;
}

void config_digest_add(struct config *config, struct str text) {
    unsigned char parts[SHA256_SIZE + sizeof config->digest], whole[SHA256_SIZE];
    sha256(text, parts);
    memcpy(parts + SHA256_SIZE, config->digest, sizeof config->digest);
    struct str digest = sha256((struct str){(const char *)parts, sizeof parts}, whole);
    hex_encode(config->digest, str_first(digest, sizeof config->digest / 2));
}

bool config_parse(struct config *config, const char *path, struct str raw, read_fn *read,
                  struct error *err) {
    AUTO(buf_free) struct buf text = buf_with_limit(2 * CONFIG_MAX);
    if (!text_decode_file(&text, raw))
        return error_set(err, "%s is not text; save it as UTF-8", path);
    config_digest_add(config, buf_view(&text));
    config->path = path_absolute(&config->arena, NULL, path);
    if (!config->path) return error_set(err, "cannot tell where %s is; write its whole path", path);
    struct reader reader = {.path = path,
                            .base = path_parent(&config->arena, config->path),
                            .arena = &config->arena,
                            .err = err,
                            .root = config,
                            .config = config};
    return reader_parse(&reader, buf_view(&text), read);
}

static bool read_file(struct config *config, const char *path, struct error *err) {
    AUTO(buf_free) struct buf raw = buf_with_limit(CONFIG_MAX);
    if (!privsep_read(path, &raw, err))
        return error_hint(err, "check --config and $POSTERN_CONFIG");
    return config_parse(config, path, buf_view(&raw), read_config, err);
}

void config_set_defaults(struct config *config) {
    *config = (struct config){
        .workers = auto_workers(),
        .confines = true,
        .audit = {.retention_ms = 90 * DAY_MS, .max_size = 8 * GIB},
        .trash = {.retention_ms = 14 * DAY_MS, .max_size = 10 * GIB, .max_file_size = 256 * MIB},
        .limits = {.connections = 10000,
                   .header_bytes = 64 * KIB,
                   .request_body = 10 * GIB,
                   .handshake_timeout_ms = 10 * SECOND_MS,
                   .connect_timeout_ms = 30 * SECOND_MS,
                   .idle_timeout_ms = 10 * MINUTE_MS,
                   .stream_timeout_ms = HOUR_MS,
                   .drain_timeout_ms = 30 * SECOND_MS},
    };
    config_digest_add(config, STR(""));
    profile_add(config, "default");
}

static bool add_managed(struct config *config, struct error *err) {
    if (file_is_absent(MANAGED_PATH)) warn_of_misnamed_files(config, MANAGED_PATH);
    else if (!config_add_managed(config, &(struct managed_source){MANAGED_PATH}, err)) return false;
    return config_add_fleet_policy(config, config->state_dir, NULL, err);
}

/* Fills in what the file left open. */
static bool settle(struct config *config, const char *state_dir, struct error *err) {
    struct arena *arena = &config->arena;
    for (size_t i = 0; config->clients.count > 1 && i < config->clients.count; i++) {
        uint64_t *connections = &config->clients.items[i].limits.connections;
        if (!*connections) *connections = (config->limits.connections + 1) / 2;
    }
    config->state_dir = config->state_dir_key;
    if (!config->listen.count)
        ARENA_PUSH(arena, &config->listen, (struct endpoint){IP_V4(127, 0, 0, 1), 3128});
    const char *folder = path_xdg(arena, "XDG_STATE_HOME", ".local/state");
    if (state_dir) config->state_dir = path_absolute(arena, NULL, state_dir);
    else if (!config->state_dir && folder)
        config->state_dir = path_absolute(arena, folder, "postern");
    if (!config->state_dir)
        return error_set(err,
                         "cannot tell where the state folder is; set HOME or pass --state-dir");
    return add_managed(config, err);
}

bool config_load_as(struct config *config, const struct config_request *request,
                    struct error *err) {
    config_set_defaults(config);
    config->is_review = request->is_review;
    const char *path = request->path ? request->path : find_file(config);
    return (!path || read_file(config, path, err)) && settle(config, request->state_dir, err) &&
           (!request->managed_path ||
            config_add_managed(config, &(struct managed_source){request->managed_path}, err));
}

bool config_load(struct config *config, const char *path, const char *state_dir,
                 struct error *err) {
    return config_load_as(config, &(struct config_request){path, state_dir}, err);
}

bool config_load_again(struct config *config, const struct config *first, struct error *err) {
    config_set_defaults(config);
    return (!first->path || read_file(config, first->path, err)) &&
           settle(config, first->state_dir, err);
}

bool config_parse_again(struct config *config, const struct config *first, struct str raw,
                        struct error *err) {
    config_set_defaults(config);
    return (!first->path || config_parse(config, first->path, raw, read_config, err)) &&
           settle(config, first->state_dir, err);
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each managed policy. */
void config_free(struct config *config) {
    secrets_unload(&config->secrets);
    parent_free(config->parent);
    for (size_t i = 0; i < config->credentials.count; i++)
        rules_free(&config->credentials.items[i]->hosts);
    for (size_t i = 0; i < config->profiles.count; i++) profile_free(config->profiles.items[i]);
    for (size_t i = 0; i < config->derived.count; i++) profile_free(config->derived.items[i]);
    for (size_t i = 0; i < config->lists.count; i++) host_list_free(&config->lists.items[i]->hosts);
    for (struct shared_rules *shared = config->shared_rules; shared; shared = shared->next)
        rules_free(&shared->rules);
    if (config->managed) config_free(config->managed);
    arena_free(&config->arena);
    *config = (struct config){0};
}

const struct client *config_find_client(const struct config *config, struct str subject) {
    for (size_t i = 0; i < config->clients.count; i++)
        if (str_eq(subject, str_of(config->clients.items[i].subject)))
            return &config->clients.items[i];
    return NULL;
}

const struct profile *config_derive(struct config *config, const struct profile *base,
                                    const struct overrides *overrides) {
    struct profile *profile = profile_derive(base, overrides, &config->arena);
    ARENA_PUSH(&config->arena, &config->derived, profile);
    return profile;
}

const struct profile *config_find_profile(const struct config *config, const char *name,
                                          struct error *err) {
    AUTO(buf_free) struct buf known = buf_with_limit(KIB);
    for (size_t i = 0; i < config->profiles.count; i++) {
        struct profile *profile = config->profiles.items[i];
        if (str_ieq(str_of(profile->name), str_of(name))) return profile;
        buf_printf(&known, "%s%s", i ? ", " : "", profile->name);
    }
    error_format(err, "there is no profile \"%s\"; the config has: %s", name, buf_text(&known));
    return NULL;
}

bool config_load_secrets(struct config *config, struct error *err) {
    if (!secrets_load(&config->secrets, err)) return false;
    warn_of_wrapped_secrets(config);
    AUTO(table_free) struct table by_token = {0};
    for (size_t i = 0; i < config->clients.count; i++) {
        struct client *client = &config->clients.items[i];
        if (!client->token) continue;
        const struct client *other = table_get(&by_token, client->token->value);
        if (other)
            return error_set(
                err, "%s: the token is also %s's; give each client its own, from `postern token`",
                client->token->label, other->subject);
        table_must_put(&by_token, client->token->value, client);
    }
    return true;
}

bool config_check_listen(const struct config *config, struct error *err) {
    for (size_t i = 0; i < config->listen.count && !config->clients.count; i++) {
        if (ip_is_loopback(&config->listen.items[i].ip)) continue;
        char text[ENDPOINT_TEXT_SIZE];
        return error_set(
            err,
            "%s: %s is not loopback, so anyone could use the proxy; add clients, each with a "
            "token from `postern token`, or listen on 127.0.0.1",
            config->listen_place, endpoint_format(&config->listen.items[i], text));
    }
    return true;
}

bool config_parse_listen(struct str text, struct endpoint *endpoint, struct error *err) {
    struct str digits = str_after_last(text, ':');
    struct str name =
        digits.len < text.len ? str_first(text, text.len - digits.len - 1) : STR("localhost");
    struct host host;
    uint64_t port;
    if (!str_to_number(digits, 10, UINT16_MAX, &port) || !host_parse(name, &host) ||
        (!host.is_ip && !str_eq(host_view(&host), STR("localhost"))))
        return error_set(err,
                         "\"%.*s\" is not an address with a port; write it like 127.0.0.1:3128 or "
                         "\"[::1]:3128\"",
                         STR_ARG(text));
    *endpoint =
        (struct endpoint){host.is_ip ? host.ip : (struct ip)IP_V4(127, 0, 0, 1), (uint16_t)port};
    return true;
}
