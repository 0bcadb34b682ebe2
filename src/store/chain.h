/* The hash chain over the audit records. A record is stored after its hash: the SHA-256 of the
 * hash before it (zeros for the first), its seq and its bytes. */
#pragma once

#include <openssl/evp.h>

#include "policy/reason.h"
#include "store/store.h"

#define CHAIN_HASH_SIZE 32

struct chain {
    struct txn *txn;
    uint64_t seq; /* Of the last record. */
    unsigned char hash[CHAIN_HASH_SIZE];
    EVP_MD_CTX *hasher;
};

/* Finds the chain's end. A failure, here or below, is the transaction's. */
struct chain chain_open(struct txn *txn);
/* Appends one record, given in two pieces, and returns its seq. */
uint64_t chain_append(struct chain *chain, struct str record, struct str more);
/* Appends a diagnostic about the log itself. */
void chain_note(struct chain *chain, enum reason reason, const char *detail);
void chain_close(struct chain *chain);
