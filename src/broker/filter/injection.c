#include "broker/filter/injection.h"

#include <stdlib.h>

#include "broker/filter/cookie_guard.h"
#include "broker/filter/redact.h"
#include "config/credential_types.h"
#include "policy/git_rule.h"

#define POLL_MS 4
#define VALUE_MAX (2 * MIB)
#define SESSION_TOKEN "X-Amz-Security-Token"

static bool fail(struct gate_txn *txn, enum reason reason, const char *detail) {
    gate_fail(txn, reason, 0, detail);
    return false;
}

static bool will_sign(const struct gate_txn *txn, const struct http_head *head) {
    if (!str_starts(http_value(head, STR("Authorization")), STR("AWS4-"))) return false;
    struct credential_set credentials;
    credential_set_choose(&credentials, txn->client->profile, &txn->request, head);
    for (size_t i = 0; i < credentials.count; i++)
        if (credentials.items[i]->sigv4) return true;
    return false;
}

static bool would_push_elsewhere(const struct gate_txn *txn, const struct http_head *head) {
    const struct profile *profile = txn->client->profile;
    struct credential_set credentials = {0};
    if (profile->is_agent) credential_set_choose(&credentials, profile, &txn->request, head);
    for (size_t i = 0; i < credentials.count; i++)
        if (policy_keeps_token_from(profile, credentials.items[i], &txn->request)) return true;
    return false;
}

bool injection_prepare(struct injection *injection, struct gate_txn *txn, struct http_head *head,
                       struct filter **request_filters) {
    const struct profile *profile = txn->client->profile;
    if (!profile->credentials.count) return true;
    if (credential_set_is_exclusive(profile, &txn->request)) {
        if (credential_set_has_foreign(profile, head))
            return fail(txn, REASON_CREDENTIAL_EXCLUSIVE, NULL);
        /* One may be another account's session. Most are harmless, so they are not refused. */
        http_remove(head, STR("Cookie"));
    }
    if (would_push_elsewhere(txn, head)) return fail(txn, REASON_REMOTE_DENIED, NULL);
    if (!will_sign(txn, head)) return true;
    const char *fault = sigv4_fault(head);
    if (fault) return fail(txn, REASON_BAD_REQUEST, fault);
    if (!sigv4_needs_body(head)) return true;
    struct filter *hasher = sigv4_hasher_new(txn, injection->body_hash);
    if (hasher) filters_add(request_filters, hasher);
    return hasher || fail(txn, REASON_OUT_OF_MEMORY, NULL);
}

static enum freshness refresh(const struct secret *secret) {
    return secret ? secret_refresh(secret) : SECRET_FRESH;
}

static enum freshness refresh_all_of(const struct credential *credential) {
    enum freshness least = refresh(credential->secret);
    if (least != SECRET_FRESH) return least;
    if (credential->oauth) return refresh(credential->oauth->token);
    if (credential->sigv4) least = refresh(credential->sigv4->key_id);
    return credential->sigv4 && least == SECRET_FRESH ? refresh(credential->sigv4->session_token)
                                                      : least;
}

/* Another thread may be doing the renewing, and it knows no task to wake. */
static enum progress await_secrets(struct injection *injection, struct gate_txn *txn) {
    if (injection->token_fetch && token_fetch_pump(injection->token_fetch)) return PROGRESS_PENDING;
    token_fetch_free(injection->token_fetch);
    injection->token_fetch = NULL;
    for (size_t i = 0; i < txn->credentials.count; i++) {
        enum freshness freshness = refresh_all_of(txn->credentials.items[i]);
        if (freshness == SECRET_FRESH) continue;
        if (freshness == SECRET_RENEWING) {
            task_wake_in(txn->task, POLL_MS);
            return PROGRESS_PENDING;
        }
        if (freshness == SECRET_WANTED &&
            (injection->token_fetch = token_fetch_new(txn, txn->credentials.items[i]))) {
            task_wake(txn->task);
            return PROGRESS_PENDING;
        }
        fail(txn, REASON_CREDENTIAL_UNAVAILABLE, NULL);
        return PROGRESS_FAILED;
    }
    return PROGRESS_DONE;
}

static const struct secret *secret_sent(const struct credential *credential) {
    return credential->oauth ? credential->oauth->token : credential->secret;
}

static struct secret_version *hold(struct injection *injection, const struct secret *secret) {
    return injection->versions[injection->version_count++] = secret_hold(secret);
}

static void add_secret_field(struct injection *injection, struct str name, struct str value) {
    injection->head->fields[injection->head->count++] = (struct http_field){name, value};
    injection->secret_count++;
}

static void sign(struct injection *injection, const struct credential *credential,
                 struct str clients_value, struct buf *out) {
    const struct sigv4 *keys = credential->sigv4;
    const struct secret_version *secret = hold(injection, credential->secret);
    struct str token =
        keys->session_token ? hold(injection, keys->session_token)->value : secret->session_token;
    if (token.len) add_secret_field(injection, STR(SESSION_TOKEN), token);
    struct secret_version *key_id = keys->key_id ? secret_hold(keys->key_id) : NULL;
    struct sigv4_claim claim;
    out->failed = !sigv4_parse(clients_value, &claim);
    claim.key_id = key_id ? key_id->value : secret->key_id;
    if (!out->failed) sigv4_sign(out, injection->head, &claim, secret->value, injection->body_hash);
    secret_version_drop(key_id);
}

static bool inject(struct injection *injection, const struct gate_txn *txn, size_t index,
                   const struct http_head *clients) {
    const struct credential *credential = txn->credentials.items[index];
    struct str name = str_of(credential->header), clients_value = http_value(clients, name);
    struct buf *text = &injection->values[index];
    *text = buf_with_limit(VALUE_MAX);
    if (credential->sigv4) {
        sign(injection, credential, clients_value, text);
    } else if (credential->query) {
        credential_set_write_target(text, credential, injection->head->target,
                                    hold(injection, secret_sent(credential))->value);
        injection->head->target = buf_view(text);
    } else {
        credential_set_write_value(text, credential, &txn->request, clients_value,
                                   hold(injection, secret_sent(credential))->value);
    }
    if (credential_is_cookie(credential)) {
        size_t own_len = text->len;
        credential_set_add_cookies(text, credential, clients_value);
        injection->cookies = str_first(buf_view(text), own_len);
    }
    if (name.len) add_secret_field(injection, name, buf_view(text));
    return !text->failed;
}

/* A copy without the fields that the credentials fill, and with room for them. */
static struct http_head *copy_head(const struct http_head *head,
                                   const struct credential_set *credentials) {
    char *no_text;
    struct http_head *copy = http_head_new(head->count + credentials->count + 1, 0, &no_text);
    if (!copy) return NULL;
    memcpy(copy, head, sizeof *head + head->count * sizeof head->fields[0]);
    for (size_t i = 0; i < credentials->count; i++) {
        http_remove(copy, str_of(credentials->items[i]->header));
        if (credentials->items[i]->sigv4) http_remove(copy, STR(SESSION_TOKEN));
        if (credentials->items[i]->yields_to_login &&
            str_ends(http_value(copy, STR("Authorization")),
                     str_of(credentials->items[i]->placeholder)))
            http_remove(copy, STR("Authorization"));
    }
    return copy;
}

static bool add_filter(struct filter **chain, struct filter *filter) {
    if (filter) filters_add(chain, filter);
    return filter;
}

static bool make(struct injection *injection, struct gate_txn *txn, const struct http_head *head,
                 struct filter **reply_filters) {
    const struct credential_set *credentials = &txn->credentials;
    if (!(injection->head = copy_head(head, credentials))) return false;
    bool offers_gzip = redact_narrow_offers(injection->head);
    /* A signature comes last, since it covers what the others add. */
    for (size_t i = 0; i < credentials->count; i++)
        if (!credentials->items[i]->sigv4 && !inject(injection, txn, i, head)) return false;
    for (size_t i = 0; i < credentials->count; i++)
        if (credentials->items[i]->sigv4 && !inject(injection, txn, i, head)) return false;
    size_t encoding_count = 0;
    for (size_t i = 0; i < injection->version_count; i++)
        encoding_count += injection->versions[i]->encoding_count;
    return (!encoding_count ||
            add_filter(reply_filters, redact_new(txn, injection->versions, injection->version_count,
                                                 offers_gzip))) &&
           (!injection->cookies.len ||
            add_filter(reply_filters, cookie_guard_new(injection->cookies)));
}

enum progress injection_make(struct injection *injection, struct gate_txn *txn,
                             const struct http_head *head, struct filter **reply_filters) {
    enum progress progress = await_secrets(injection, txn);
    if (progress != PROGRESS_DONE || make(injection, txn, head, reply_filters)) return progress;
    fail(txn, REASON_OUT_OF_MEMORY, NULL);
    return PROGRESS_FAILED;
}

void injection_invalidate(const struct credential_set *credentials) {
    for (size_t i = 0; i < credentials->count; i++)
        secret_invalidate(secret_sent(credentials->items[i]));
}

void injection_free(struct injection *injection) {
    token_fetch_free(injection->token_fetch);
    for (size_t i = 0; i < injection->version_count; i++)
        secret_version_drop(injection->versions[i]);
    for (size_t i = 0; i < CREDENTIAL_SET_MAX; i++) buf_free(&injection->values[i]);
    free(injection->head);
}
