/* Finds a config's clients by their tokens, in a time that depends neither on how many there are
 * nor on how much of a wrong token is right. */
#pragma once

#include "base/table.h"
#include "config/config.h"

/* A zeroed index is empty. */
struct client_index {
    struct table by_digest;
    struct {
        const struct client **items;
        size_t count;
    } tokenless; /* In the config's order. */
};

/* Call it once the secrets are loaded. It borrows the config, and takes memory from its arena. */
void client_index_make(struct client_index *index, struct config *config);
/* NULL: no client has that token. */
const struct client *client_index_find(const struct client_index *index, struct str token);
void client_index_free(struct client_index *index);
