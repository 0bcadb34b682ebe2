/* Reads certificates and keys from PEM text, however an editor saved it. */
#pragma once

#include <openssl/types.h>

#include "base/buf.h"
#include "base/error.h"

/* It starts zeroed. */
struct pem {
    struct buf text;
    BIO *rest;
};

/* Opens a file that the config names, which the privsep process reads. */
MUST_USE bool pem_open(struct pem *pem, const char *path, struct error *err);
/* Opens a file of our own. */
MUST_USE bool pem_open_own(struct pem *pem, const char *path, struct error *err);
/* The caller owns each. NULL: there is no other. A key with a password is none. */
MUST_USE X509 *pem_next_certificate(struct pem *pem);
MUST_USE EVP_PKEY *pem_next_key(struct pem *pem);
/* Also empties OpenSSL's error queue. */
void pem_close(struct pem *pem);

struct pem_block {
    struct str whole, base64;
    bool is_plain; /* Its label is CERTIFICATE, and not, say, TRUSTED CERTIFICATE. */
};
/* Takes the next certificate off *text without parsing it, which is far quicker. False: there is no
 * other. */
MUST_USE bool pem_take_certificate(struct str *text, struct pem_block *block);
