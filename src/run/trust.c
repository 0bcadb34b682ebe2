#include "run/trust.h"

#include <openssl/x509.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "os/peek.h"
#include "tls/ca_files.h"
#include "tls/pem.h"
#include "tls/trust_stores.h"

#define BUNDLE_MAX (32 * MIB)

/* A host that is not inspected shows its own certificate, so the user's roots stay. Only those are
 * copied: the file may hold a key too, or an earlier run may have made it a link to one. */
static bool add_roots(struct buf *bundle, const char *path) {
    AUTO(buf_free) struct buf raw = buf_with_limit(BUNDLE_MAX / 4);
    AUTO(buf_free) struct buf text = buf_with_limit(BUNDLE_MAX / 2);
    if (!path || !file_peek(path, raw.limit, &raw) || !text_decode_file(&text, buf_view(&raw)))
        return false;
    buf_free(&raw); /* So that the bundle can have its pages. */
    size_t start = bundle->len;
    buf_expect(bundle, text.len + 1);
    struct pem_block block;
    for (struct str rest = buf_view(&text); pem_take_certificate(&rest, &block);) {
        buf_add(bundle, block.whole);
        buf_add_char(bundle, '\n');
    }
    return bundle->len > start;
}

/* OpenSSL reads the files in such a folder that are named like 4042bcee.0. */
static bool add_hashed_roots(struct buf *bundle, struct str folders) {
    AUTO(arena_free) struct arena arena = {0};
    bool found = false;
    while (folders.len) {
        const char *folder = arena_copy(&arena, str_take(&folders, ':'));
        AUTO(dir_close) DIR *dir = opendir(folder);
        for (const struct dirent *file; dir && (file = readdir(dir));) {
            uint64_t number;
            if (str_to_number(str_after_last(str_of(file->d_name), '.'), 10, UINT8_MAX, &number))
                found |= add_roots(bundle, path_absolute(&arena, folder, file->d_name));
        }
    }
    return found;
}

static void add_system_roots(struct buf *bundle, const struct strings *systems) {
    const char *folders = getenv(X509_get_default_cert_dir_env());
    if (add_roots(bundle, getenv(X509_get_default_cert_file_env()))) return;
    for (size_t i = 0; i < systems->count; i++)
        if (add_roots(bundle, systems->items[i])) return;
    if (!folders) folders = X509_get_default_cert_dir();
    if (!add_hashed_roots(bundle, str_of(folders)))
        log_line("there are no root certificates in %s or %s, so public HTTPS will fail; install "
                 "ca-certificates, or name a bundle in $%s",
                 X509_get_default_cert_file(), folders, X509_get_default_cert_file_env());
}

/* The parent may be the user's own `serve`, whose key no run can read. */
static void add_parents_ca(struct buf *out, const struct config *config) {
    struct error ignored; /* `serve` reports it. */
    if (!config->ca_certificate || !ca_write_file(config->ca_certificate, out, &ignored))
        ca_write_existing(config->state_dir, out);
}

bool trust_make(struct trust *trust, const struct layout *layout, const struct ca *ca,
                struct error *err) {
    trust->parent = trust->extra = trust->bundle = trust->java = trust->nss =
        buf_with_limit(BUNDLE_MAX);
    ca_write_certificate(ca, &trust->extra);
    if (layout->config->parent) add_parents_ca(&trust->parent, layout->config);
    buf_add(&trust->extra, buf_view(&trust->parent));
    add_roots(&trust->extra, layout->config->upstream_ca);
    add_roots(&trust->extra, getenv("NODE_EXTRA_CA_CERTS"));
    buf_add(&trust->bundle, buf_view(&trust->extra));
    add_system_roots(&trust->bundle, &layout->system_bundles);
    /* With no Java in sight, the run's CA alone is enough, and far quicker. */
    trust_store_java(&trust->java,
                     buf_view(layout->java_stores.count ? &trust->bundle : &trust->extra));
    trust_store_nss(&trust->nss, ca);
    return !(trust->extra.failed || trust->bundle.failed || trust->java.failed ||
             trust->nss.failed) ||
           error_set(err, "cannot make the bundle of roots");
}

bool trust_give(const struct trust *trust, int own_folder, struct error *err) {
    return sandbox_give(own_folder, OWN_CA, buf_view(&trust->extra), err) &&
           sandbox_give(own_folder, OWN_JAVA_STORE, buf_view(&trust->java), err) &&
           sandbox_give(own_folder, OWN_NSS_STORE, buf_view(&trust->nss), err) &&
           sandbox_give(own_folder, OWN_BUNDLE, buf_view(&trust->bundle), err);
}

void trust_free(struct trust *trust) {
    buf_free(&trust->extra);
    buf_free(&trust->bundle);
    buf_free(&trust->java);
    buf_free(&trust->nss);
    buf_free(&trust->parent);
}
