#include "broker/core/client_index.h"

#include <openssl/crypto.h>

#include "base/sha256.h"

void client_index_make(struct client_index *index, struct config *config) {
    for (size_t i = 0; i < config->clients.count; i++) {
        struct client *client = &config->clients.items[i];
        if (!client->token) {
            ARENA_PUSH(&config->arena, &index->tokenless, client);
            continue;
        }
        struct str key = sha256(client->token->value, arena_alloc(&config->arena, 1, SHA256_SIZE));
        table_must_put(&index->by_digest, key, client);
    }
}

/* The table's timing can tell only of digests, which say nothing about a part of a token. */
const struct client *client_index_find(const struct client_index *index, struct str token) {
    unsigned char digest[SHA256_SIZE];
    const struct client *client = table_get(&index->by_digest, sha256(token, digest));
    return client && client->token->value.len == token.len &&
                   CRYPTO_memcmp(token.ptr, client->token->value.ptr, token.len) == 0
               ? client
               : NULL;
}

void client_index_free(struct client_index *index) { table_free(&index->by_digest); }
