#pragma once

#include "base/str.h"

#define SHA256_SIZE 32

/* Returns a view of out. Unlike OpenSSL's SHA256, it allocates nothing and so cannot fail. */
struct str sha256(struct str bytes, unsigned char out[SHA256_SIZE]);
