#include "tls/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/file.h"
#include "base/text.h"
#include "os/privsep.h"

#define FILE_MAX (16 * MIB)

static bool open_with(bool (*read)(const char *, struct buf *, struct error *), struct pem *pem,
                      const char *path, struct error *err) {
    AUTO(buf_free) struct buf raw = buf_with_limit(FILE_MAX);
    if (!read(path, &raw, err)) return false;
    pem->text = buf_with_limit(2 * FILE_MAX);
    if (text_decode_file(&pem->text, buf_view(&raw)))
        pem->rest = BIO_new_mem_buf(buf_text(&pem->text), (int)pem->text.len);
    return true;
}

bool pem_open(struct pem *pem, const char *path, struct error *err) {
    return open_with(privsep_read, pem, path, err);
}

bool pem_open_own(struct pem *pem, const char *path, struct error *err) {
    return open_with(file_read, pem, path, err);
}

X509 *pem_next_certificate(struct pem *pem) {
    return pem->rest ? PEM_read_bio_X509_AUX(pem->rest, NULL, NULL, NULL) : NULL;
}

EVP_PKEY *pem_next_key(struct pem *pem) {
    return pem->rest ? PEM_read_bio_PrivateKey(pem->rest, NULL, NULL, "") : NULL; /* No prompt. */
}

void pem_close(struct pem *pem) {
    BIO_free(pem->rest);
    buf_free(&pem->text);
    pem->rest = NULL;
    ERR_clear_error();
}

bool pem_take_certificate(struct str *text, struct pem_block *block) {
    const struct str dashes = STR("-----");
    while ((*text = str_skip(*text, str_find(*text, STR("-----BEGIN ")))).len) {
        struct str start = *text, first_line = str_trim(str_take(text, '\n'));
        struct str base64 = str_first(*text, str_find(*text, dashes));
        *text = str_skip(*text, base64.len);
        size_t label_len = str_find(str_skip(*text, dashes.len), dashes);
        if (!str_ends(first_line, STR("CERTIFICATE-----")) ||
            !str_starts(*text, STR("-----END ")) || label_len == SIZE_MAX)
            continue;
        size_t len = (size_t)(text->ptr - start.ptr) + label_len + 2 * dashes.len;
        *block = (struct pem_block){str_first(start, len), base64,
                                    str_eq(first_line, STR("-----BEGIN CERTIFICATE-----"))};
        return true;
    }
    return false;
}
