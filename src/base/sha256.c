#include "base/sha256.h"

#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

struct str sha256(struct str bytes, unsigned char out[SHA256_SIZE]) {
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, bytes.ptr, bytes.len);
    SHA256_Final(out, &state);
    explicit_bzero(&state, sizeof state);
    return (struct str){(const char *)out, SHA256_SIZE};
}
