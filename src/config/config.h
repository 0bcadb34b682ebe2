/* The configuration, as one snapshot that every thread may read. */
#pragma once

#include "policy/override.h"
#include "secret/secret.h"

/* So much in each period, which may all be used at once. No amount: no limit. */
struct rate {
    uint64_t amount, period_ms;
};

struct client_limits {
    uint64_t connections; /* 0: no limit. */
    struct rate requests, bytes_out;
};

struct limits {
    uint64_t connections;
    uint64_t header_bytes, request_body;
    uint64_t handshake_timeout_ms, connect_timeout_ms, idle_timeout_ms, stream_timeout_ms;
    uint64_t drain_timeout_ms;
    struct client_limits per_client;
};

struct audit_config {
    uint64_t retention_ms, max_size;
    bool has_retention, has_max_size; /* Whether a config or a policy has settled them. */
    bool to_stdout;
    /* By default they are masked under `agent`, and hashed otherwise. */
    enum command_logging { COMMANDS_BY_DEFAULT, COMMANDS_HASHED, COMMANDS_MASKED } commands;
    const char *syslog; /* A socket's path, or NULL. */
};

/* The words are in the enum's order. */
enum channel { CHANNEL_TERMINAL, CHANNEL_TMUX, CHANNEL_DESKTOP, CHANNEL_COUNT };
#define CHANNEL_WORDS "terminal tmux desktop"

struct approvals_config {
    uint64_t wait_ms; /* 0: the default. */
    bool is_off[CHANNEL_COUNT];
};

struct client {
    const char *subject;
    const struct profile *profile;
    /* It must show each of these three that it has. */
    struct secret *token;
    const char *certificate; /* A name in it. */
    struct ranges ranges;
    struct client_limits limits;
    struct quota_state *quota; /* `serve` sets this before any worker sees the client. */
};

struct config {
    const char *path; /* Absolute; NULL if there is no file. */
    char digest[17];  /* Of all that was read to make it, less the secrets. Events name it. */
    const char *state_dir;
    const char *state_dir_key; /* What the file says, which a flag may overrule. */
    struct endpoints listen;
    const char *listen_place; /* "FILE:LINE", or NULL for the default. */
    struct endpoints admin;
    struct ranges balancers; /* proxy_protocol */
    const char *user;        /* Whom `serve` becomes, or NULL. */
    bool confines;           /* Whether it confines itself. */
    unsigned workers;
    struct endpoints dns_servers; /* None: the system's. */
    const char *upstream_ca, *upstream_ca_place;
    const char *certificate, *key; /* Of the listeners; both or neither. */
    const char *client_ca;
    const char *ca_certificate, *ca_key; /* Both or neither. */
    struct parent *parent;               /* NULL: origins are dialed directly. */
    struct limits limits;
    struct strings notify; /* The command that is told of each question, if any. */
    struct approvals_config approvals;
    struct audit_config audit;
    struct {
        uint64_t retention_ms, max_size, max_file_size;
    } trash;
    struct {
        struct credential **items;
        size_t count;
    } credentials;
    struct {
        struct profile **items;
        size_t count;
    } profiles,  /* One is named "default". */
        derived; /* By config_derive. */
    struct {
        struct client *items;
        size_t count;
    } clients;
    struct {
        struct named_list **items;
        size_t count;
    } lists;
    struct shared_rules *shared_rules;
    struct {
        struct warning {
            const char *scope, *text; /* The first is a profile's name, or NULL for all. */
        } * items;
        size_t count;
    } warnings;
    bool is_review;
    /* What the last managed policy was read into, or NULL. Its own leads to the one before. */
    struct config *managed;
    struct managed_policy *policy; /* Set only in such a config, as is the next. */
    bool is_remote;
    bool has_default_profile;  /* Whether the file has one. */
    bool has_default_fallback; /* Whether that sets network.default. */
    struct secrets secrets;    /* Of the credentials and the clients. */
    struct arena arena;
};

/* Reads path or, if that is NULL, $POSTERN_CONFIG or the first default place that has a file. With
 * no file at all, the defaults hold. The machine's managed policy is added. state_dir, unless NULL,
 * overrides the key. Secrets and list files are not read yet. Free *config after a failure too. */
MUST_USE bool config_load(struct config *config, const char *path, const char *state_dir,
                          struct error *err);
struct config_request {
    const char *path, *state_dir; /* As for config_load. */
    const char *managed_path;     /* A managed policy to add to the machine's, or NULL. */
    bool is_review;               /* It is for another machine, whose programs are not here. */
};
MUST_USE bool config_load_as(struct config *config, const struct config_request *request,
                             struct error *err);
/* Loads the file that `first` came from as it is now, with the same state folder. */
MUST_USE bool config_load_again(struct config *config, const struct config *first,
                                struct error *err);
/* The same, from the file's bytes. If `first` has no file, they are ignored. */
MUST_USE bool config_parse_again(struct config *config, const struct config *first, struct str raw,
                                 struct error *err);
/* Adds a text that was read to the digest. */
void config_digest_add(struct config *config, struct str text);
void config_free(struct config *config);

/* The default places, first to last, whether or not they have a file. */
struct strings config_default_places(struct arena *arena);
/* Ignores letter case. NULL: *err lists the profiles. */
const struct profile *config_find_profile(const struct config *config, const char *name,
                                          struct error *err);
/* The first with that subject, or NULL. */
const struct client *config_find_client(const struct config *config, struct str subject);
/* One of the config's profiles with the overrides applied. It lasts as long as the config. */
const struct profile *config_derive(struct config *config, const struct profile *base,
                                    const struct overrides *overrides);
/* Reads the secrets and checks that no two clients share a token. */
MUST_USE bool config_load_secrets(struct config *config, struct error *err);
/* Refuses listeners that would make an open proxy. */
MUST_USE bool config_check_listen(const struct config *config, struct error *err);
/* "127.0.0.1:3128", "[::1]:3128", "localhost:3128", or a port alone, which means loopback. */
MUST_USE bool config_parse_listen(struct str text, struct endpoint *endpoint, struct error *err);
