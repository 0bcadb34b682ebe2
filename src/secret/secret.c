#include "secret/secret.h"

#include <jansson.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "os/privsep.h"
#include "os/thread.h"
#include "proto/http.h"

#define COMMAND_TIMEOUT_MS (30 * SECOND_MS)
#define FILE_LIFE_MS SECOND_MS
#define RETRY_MS SECOND_MS
#define INVALIDATE_AFTER_MS (5 * SECOND_MS)

/* Times are the wall clock's, which goes on while the machine sleeps. */
struct renewal {
    const struct secret *secret;
    pthread_mutex_t swapping; /* Held only to take or replace `newest`. */
    struct secret_version *_Atomic newest;
    _Atomic uint64_t read_ms, life_ms, failed_ms;
    atomic_bool is_busy; /* Whoever sets this renews it. */
    pthread_mutex_t starting;
    pthread_t thread;
    bool has_thread;
};

static struct secret_relay active_relay;

static bool fetch(const struct secret *secret, struct buf *raw, struct error *err) {
    if (secret->file)
        return privsep_read(secret->file, raw, err) ||
               error_hint(err, "create it, or correct the path");
    if (secret->env) return privsep_getenv(secret->env, raw, err);
    return privsep_run(&secret->command, STR(""), COMMAND_TIMEOUT_MS, raw, err) ||
           error_hint(err, "run it yourself to see why");
}

static bool keep(struct str value, struct str key_id, struct str token,
                 struct secret_version **version, struct error *err) {
    if (!http_is_field_value(value) || !http_is_field_value(key_id) || !http_is_field_value(token))
        return error_set(
            err, "the secret is not one line of text; its source must hold the value alone");
    if (!value.len) return error_set(err, "the secret is empty; put the value in its source");
    *version = secret_version_new(value, key_id, token);
    return *version || error_set(err, "there is no memory to hold the secret");
}

static bool keep_aws_json(struct str text, struct secret_version **version, struct error *err) {
    static const char *const names[] = {"SecretAccessKey", "AccessKeyId", "SessionToken"};
    json_t *object = json_loadb(text.ptr, text.len, 0, NULL);
    struct str parts[COUNT(names)];
    for (size_t i = 0; i < COUNT(names); i++)
        parts[i] = str_of(json_string_value(json_object_get(object, names[i])));
    bool is_kept = parts[0].len && parts[1].len
                       ? keep(parts[0], parts[1], parts[2], version, err)
                       : error_set(err, "this is not JSON with AccessKeyId and SecretAccessKey; "
                                        "for a secret key alone, add sigv4.access_key_id");
    for (size_t i = 0; i < COUNT(names); i++)
        if (parts[i].len) explicit_bzero((void *)parts[i].ptr, parts[i].len);
    json_decref(object);
    return is_kept;
}

static bool parse(const struct secret *secret, struct str raw, struct secret_version **version,
                  struct error *err) {
    AUTO(buf_free) struct buf text = buf_with_limit(2 * SECRET_MAX);
    if (!text_decode_file(&text, raw))
        return error_set(
            err, "the secret is not one line of text; its source must hold the value alone");
    struct str value = str_trim(buf_view(&text));
    return secret->is_aws_json ? keep_aws_json(value, version, err)
                               : keep(value, STR(""), STR(""), version, err);
}

static bool load(struct secret *secret, struct error *err) {
    bool has_source = secret_has_source(secret);
    AUTO(buf_free) struct buf raw = buf_with_limit(SECRET_MAX);
    if (has_source &&
        !(fetch(secret, &raw, err) && parse(secret, buf_view(&raw), &secret->first, err)))
        return false;
    if (has_source) secret->value = secret->first->value;
    uint64_t life_ms = privsep_is_regular(secret->file) ? FILE_LIFE_MS : secret->ttl_ms;
    if (has_source && !(secret->may_change && life_ms)) return true;
    struct renewal *renewal = secret->renewal = must_have(calloc(1, sizeof *renewal));
    renewal->secret = secret;
    renewal->newest = secret_version_hold(secret->first);
    renewal->read_ms = clock_wall_ms();
    renewal->life_ms = life_ms;
    pthread_mutex_init(&renewal->swapping, NULL);
    pthread_mutex_init(&renewal->starting, NULL);
    return true;
}

static bool load_all(const struct secrets *secrets, bool commands, struct error *err) {
    for (size_t i = 0; i < secrets->count; i++) {
        struct secret *secret = secrets->items[i];
        if ((secret->command.count > 0) == commands && !load(secret, err))
            return error_wrap(err, "%s", secret->label);
    }
    return true;
}

bool secrets_load(const struct secrets *secrets, struct error *err) {
    if (!load_all(secrets, false, err)) return false;
    secrets_clear_environment(secrets); /* So that no command inherits another secret. */
    return load_all(secrets, true, err);
}

void secrets_clear_environment(const struct secrets *secrets) {
    for (size_t i = 0; i < secrets->count; i++) {
        const char *name = secrets->items[i]->env;
        char *value = name ? getenv(name) : NULL;
        if (!value) continue;
        explicit_bzero(value, strlen(value)); /* /proc/PID/environ shows these very bytes. */
        unsetenv(name);
    }
}

void secrets_unload(const struct secrets *secrets) {
    for (size_t i = 0; i < secrets->count; i++) {
        struct secret *secret = secrets->items[i];
        struct renewal *renewal = secret->renewal;
        if (renewal && renewal->has_thread) pthread_join(renewal->thread, NULL);
        if (renewal) secret_version_drop(renewal->newest);
        free(renewal);
        secret_version_drop(secret->first);
        secret->renewal = NULL;
        secret->first = NULL;
        secret->value = STR("");
    }
}

bool secret_is_distinct(const struct secret *secret) {
    return secret->value.len >= SECRET_DISTINCT_MIN;
}

struct str secret_session_token(const struct secret *secret) {
    return secret->first ? secret->first->session_token : STR("");
}

size_t secret_distinct_parts(const struct secret *secret, struct str parts[SECRET_PARTS_MAX]) {
    struct str token = secret_session_token(secret);
    size_t count = 0;
    if (secret_is_distinct(secret)) parts[count++] = secret->value;
    if (token.len >= SECRET_DISTINCT_MIN) parts[count++] = token;
    return count;
}

struct secret_version *secret_hold_if_changed(const struct secret *secret) {
    struct renewal *renewal = secret->renewal;
    if (!renewal || renewal->newest == secret->first) return NULL;
    pthread_mutex_lock(&renewal->swapping);
    struct secret_version *newest = secret_version_hold(renewal->newest);
    pthread_mutex_unlock(&renewal->swapping);
    return newest;
}

struct secret_version *secret_hold(const struct secret *secret) {
    struct secret_version *newest = secret_hold_if_changed(secret);
    return newest ? newest : secret_version_hold(secret->first);
}

static bool is_same(const struct secret_version *a, const struct secret_version *b) {
    return a && str_eq(a->value, b->value) && str_eq(a->key_id, b->key_id) &&
           str_eq(a->session_token, b->session_token);
}

/* Takes the version. With none, err says why, or is NULL if nothing was tried. */
static void conclude(struct renewal *renewal, struct secret_version *version,
                     const struct error *err) {
    if (version) {
        pthread_mutex_lock(&renewal->swapping);
        if (!is_same(renewal->newest, version))
            version = atomic_exchange(&renewal->newest, version);
        pthread_mutex_unlock(&renewal->swapping);
        secret_version_drop(version);
        renewal->read_ms = clock_wall_ms();
        renewal->failed_ms = 0;
    } else if (err) {
        if (!renewal->failed_ms) log_line("%s: %s", renewal->secret->label, err->text);
        renewal->failed_ms = clock_wall_ms();
    }
    renewal->is_busy = false;
}

static void *read_again(void *arg) {
    struct renewal *renewal = arg;
    const struct secret *secret = renewal->secret;
    struct secret_version *version = NULL;
    AUTO(buf_free) struct buf raw = buf_with_limit(SECRET_MAX);
    struct error err;
    if (secret->file && !privsep_is_regular(secret->file)) /* A pipe in its place would block. */
        error_format(&err, "%s is gone; put it back", secret->file);
    else if (!fetch(secret, &raw, &err) || !parse(secret, buf_view(&raw), &version, &err))
        version = NULL;
    struct str given = buf_view(&raw);
    const struct str *told = version ? &given : NULL;
    conclude(renewal, version, &err);
    if (active_relay.tell) active_relay.tell(active_relay.context, secret, told);
    return NULL;
}

static void start_reading(struct renewal *renewal) {
    struct error err;
    if (active_relay.ask) {
        if (!active_relay.ask(active_relay.context, renewal->secret))
            secret_take_relayed(renewal->secret, NULL);
        return;
    }
    pthread_mutex_lock(&renewal->starting);
    if (renewal->has_thread) pthread_join(renewal->thread, NULL); /* It has concluded. */
    renewal->has_thread = thread_start(&renewal->thread, "secret", read_again, renewal, &err);
    if (!renewal->has_thread) conclude(renewal, NULL, &err);
    if (!renewal->has_thread && active_relay.tell)
        active_relay.tell(active_relay.context, renewal->secret, NULL);
    pthread_mutex_unlock(&renewal->starting);
}

/* A time in the future, after the clock was set back, counts as long ago. */
static uint64_t age_ms(uint64_t then_ms) { return clock_wall_ms() - then_ms; }

/* A source is read a little early, so that a steady run of requests never waits for it. */
static bool is_due(const struct renewal *renewal) {
    uint64_t life_ms = renewal->life_ms;
    if (secret_has_source(renewal->secret)) life_ms -= life_ms / 4;
    return age_ms(renewal->read_ms) >= life_ms;
}

static bool has_just_failed(const struct renewal *renewal) {
    return age_ms(renewal->failed_ms) < RETRY_MS;
}

enum freshness secret_refresh(const struct secret *secret) {
    struct renewal *renewal = secret->renewal;
    if (!renewal || !is_due(renewal)) return SECRET_FRESH;
    if (!has_just_failed(renewal) && !atomic_exchange(&renewal->is_busy, true)) {
        if (!is_due(renewal)) renewal->is_busy = false; /* Another has just done it. */
        else if (secret_has_source(secret)) start_reading(renewal);
        else return SECRET_WANTED;
    }
    if (age_ms(renewal->read_ms) < renewal->life_ms) return SECRET_FRESH;
    return has_just_failed(renewal) ? SECRET_UNAVAILABLE : SECRET_RENEWING;
}

void secret_renew(const struct secret *secret, struct str value, uint64_t life_ms,
                  const struct error *err) {
    struct secret_version *version = NULL;
    struct error own;
    if (value.len && !keep(value, STR(""), STR(""), &version, &own)) err = &own;
    if (version) {
        secret->renewal->read_ms = 0; /* So that the new life is never the old value's. */
        secret->renewal->life_ms = life_ms;
    }
    conclude(secret->renewal, version, err);
}

void secret_invalidate(const struct secret *secret) {
    struct renewal *renewal = secret->renewal;
    if (renewal && age_ms(renewal->read_ms) >= INVALIDATE_AFTER_MS) renewal->read_ms = 0;
}

void secrets_relay(const struct secret_relay *relay) { active_relay = *relay; }

void secrets_end_relay(const struct secrets *secrets) {
    for (size_t i = 0; i < secrets->count; i++) {
        struct renewal *renewal = secrets->items[i]->renewal;
        if (!renewal || !renewal->has_thread) continue;
        pthread_join(renewal->thread, NULL);
        renewal->has_thread = false;
    }
    active_relay = (struct secret_relay){0};
}

void secrets_keep_in_forks(const struct secrets *secrets, bool are_kept) {
    for (size_t i = 0; i < secrets->count; i++) {
        const struct secret_version *first = secrets->items[i]->first;
        if (!first) continue;
        madvise((void *)first->pages.ptr, first->pages.len,
                are_kept ? MADV_KEEPONFORK : MADV_WIPEONFORK);
        mlock(first->pages.ptr, first->pages.len); /* A child does not inherit the lock. */
    }
}

void secret_take_relayed(const struct secret *secret, const struct str *raw) {
    struct secret_version *version = NULL;
    struct error ignored; /* The launcher has parsed the same, and reported any fault. */
    if (!raw || !parse(secret, *raw, &version, &ignored))
        secret->renewal->failed_ms = clock_wall_ms();
    conclude(secret->renewal, version, NULL);
}

bool secret_read_for_relay(const struct secret *secret) {
    struct renewal *renewal = secret->renewal;
    if (!renewal || !secret_has_source(secret)) return false;
    bool is_early = !is_due(renewal) && age_ms(renewal->read_ms) < INVALIDATE_AFTER_MS;
    if (is_early || has_just_failed(renewal)) active_relay.tell(active_relay.context, secret, NULL);
    else if (!atomic_exchange(&renewal->is_busy, true)) start_reading(renewal);
    return true;
}
