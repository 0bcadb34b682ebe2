#include "broker/core/auth.h"

#include "base/encoding.h"
#include "tls/identity.h"

static bool comes_as(const struct session *session, const struct client *client) {
    const struct stream *stream = session->client;
    return (!client->ranges.count ||
            (session->has_peer && ranges_find(&client->ranges, &session->peer))) &&
           (!client->certificate ||
            identity_is(stream->outer ? stream->outer : stream->tls, str_of(client->certificate)));
}

const struct client *auth_by_token(const struct session *session, struct str token) {
    const struct generation *generation = session->worker->generation;
    if (!generation->wants_tokens) return generation->anonymous;
    const struct client_index *clients = &generation->clients;
    if (token.len) {
        const struct client *client = client_index_find(clients, token);
        return client && comes_as(session, client) ? client : NULL;
    }
    const struct client *found = NULL;
    for (size_t i = 0; i < clients->tokenless.count; i++) {
        const struct client *client = clients->tokenless.items[i];
        if (comes_as(session, client) && (!found || (client->certificate && !found->certificate)))
            found = client;
    }
    return found;
}

const struct client *auth_by_header(const struct session *session, struct str value) {
    if (!value.len || !session->worker->generation->wants_tokens)
        return auth_by_token(session, STR(""));
    struct str scheme = str_take(&value, ' ');
    if (str_ieq(scheme, STR("Bearer"))) return auth_by_token(session, str_trim(value));
    AUTO(buf_free) struct buf pair = buf_with_limit(2 * SECRET_MAX);
    if (!str_ieq(scheme, STR("Basic")) || !base64_decode(&pair, str_trim(value))) return NULL;
    struct str password = buf_view(&pair), user = str_take(&password, ':');
    return auth_by_token(session, password.len ? password : user);
}

const struct client *auth_again(const struct session *session, const struct generation *then,
                                const struct client *client) {
    if (then == session->worker->generation) return client;
    return auth_by_token(session, client->token ? client->token->value : STR(""));
}
