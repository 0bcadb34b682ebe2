#include "store/chain.h"

#include <errno.h>

#include "base/clock.h"
#include "store/record.h"

struct chain chain_open(struct txn *txn) {
    struct chain chain = {.txn = txn, .hasher = EVP_MD_CTX_new()};
    struct str key, value;
    if (txn_last(txn, TABLE_RECORDS, &key, &value)) {
        chain.seq = number_from_stored(key);
        memcpy(chain.hash, value.ptr, MIN(value.len, CHAIN_HASH_SIZE));
    }
    if (!chain.hasher || !EVP_DigestInit_ex2(chain.hasher, EVP_sha256(), NULL))
        txn->failure = ENOMEM;
    return chain;
}

uint64_t chain_append(struct chain *chain, struct str record, struct str more) {
    struct stored_number key = number_to_stored(++chain->seq);
    char *value = txn_append(chain->txn, TABLE_RECORDS, stored_view(&key),
                             CHAIN_HASH_SIZE + record.len + more.len);
    if (!value) return chain->seq;
    memcpy(mempcpy(value + CHAIN_HASH_SIZE, record.ptr, record.len), more.ptr, more.len);
    if (!EVP_DigestInit_ex2(chain->hasher, NULL, NULL) ||
        !EVP_DigestUpdate(chain->hasher, chain->hash, CHAIN_HASH_SIZE) ||
        !EVP_DigestUpdate(chain->hasher, key.bytes, sizeof key.bytes) ||
        !EVP_DigestUpdate(chain->hasher, value + CHAIN_HASH_SIZE, record.len + more.len) ||
        !EVP_DigestFinal_ex(chain->hasher, chain->hash, NULL))
        chain->txn->failure = ENOMEM;
    memcpy(value, chain->hash, CHAIN_HASH_SIZE);
    return chain->seq;
}

void chain_note(struct chain *chain, enum reason reason, const char *detail) {
    struct record record = {.time_ms = clock_wall_ms(),
                            .source = STR("admin"),
                            .backend = STR("store"),
                            .decision = str_of(decision_name(DECISION_DIAGNOSTIC)),
                            .reason = str_of(reason_info[reason].code),
                            .detail = str_of(detail)};
    char bytes[RECORD_MAX];
    chain_append(chain, (struct str){bytes, record_encode(&record, bytes)}, STR(""));
}

void chain_close(struct chain *chain) { EVP_MD_CTX_free(chain->hasher); }
