/* Who may use the console. A link holds a ticket that works once. The page trades it for a key that
 * it keeps only in memory, so what a browser saves of the link opens nothing. */
#pragma once

#include "base/error.h"
#include "base/str.h"

#define ACCESS_SECRET_SIZE 49
#define ACCESS_KEYS_MAX 16 /* One more page replaces the oldest. */

struct access {
    int folder; /* The state folder, which no sandboxed child can read. Borrowed. */
    uint16_t port;
    char file[32]; /* In that folder. It holds the link. */
    char link[96];
    char ticket[ACCESS_SECRET_SIZE];
    char keys[ACCESS_KEYS_MAX][ACCESS_SECRET_SIZE];
    size_t key_count;
};

/* Makes a new link, which voids the one before. */
MUST_USE bool access_renew(struct access *access, struct error *err);
/* Spends the ticket and returns a key. NULL: it is not the ticket. */
const char *access_trade(struct access *access, struct str ticket);
bool access_has_key(const struct access *access, struct str key);
void access_close(struct access *access);
