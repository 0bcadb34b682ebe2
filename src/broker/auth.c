#include "broker/auth.h"

#include <openssl/crypto.h>

#include "base/encoding.h"

const struct client *auth_by_token(const struct broker *broker, struct str token) {
    if (!broker->wants_tokens) return &broker->anonymous;
    const struct client *found = NULL;
    for (size_t i = 0; i < broker->config->clients.count; i++) {
        const struct client *client = &broker->config->clients.items[i];
        struct str known = client->token->value;
        if (token.len == known.len && CRYPTO_memcmp(token.ptr, known.ptr, known.len) == 0)
            found = client;
    }
    return found;
}

const struct client *auth_by_header(const struct broker *broker, struct str value) {
    if (!broker->wants_tokens) return &broker->anonymous;
    struct str scheme = str_take(&value, ' ');
    if (str_ieq(scheme, STR("Bearer"))) return auth_by_token(broker, str_trim(value));
    AUTO(buf_free) struct buf pair = buf_with_limit(2 * SECRET_MAX);
    if (!str_ieq(scheme, STR("Basic")) || !base64_decode(&pair, str_trim(value))) return NULL;
    struct str password = buf_view(&pair), user = str_take(&password, ':');
    return auth_by_token(broker, password.len ? password : user);
}
