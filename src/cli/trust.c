#include "cli/trust.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "net/trust_stores.h"
#include "sandbox/layout.h"

#define BUNDLE_MAX (32 * MIB)

/* A host that is not inspected shows its own certificate, so the user's roots stay. */
static void add_roots(struct buf *bundle, const char *path) {
    AUTO(buf_free) struct buf raw = buf_with_limit(BUNDLE_MAX / 4);
    struct error ignored;
    if (path && file_read(path, &raw, &ignored) && text_decode_file(bundle, buf_view(&raw)))
        buf_add_char(bundle, '\n');
}

bool trust_give(const struct sandbox *sandbox, const struct config *config, const struct ca *ca,
                struct error *err) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buf_free) struct buf extra = buf_with_limit(BUNDLE_MAX);
    AUTO(buf_free) struct buf bundle = buf_with_limit(BUNDLE_MAX);
    struct strings systems = layout_system_bundles(&arena);
    const char *chosen = getenv("SSL_CERT_FILE");
    ca_write_certificate(ca, &extra);
    add_roots(&extra, config->upstream_ca);
    add_roots(&extra, getenv("NODE_EXTRA_CA_CERTS"));
    buf_add(&bundle, buf_view(&extra));
    add_roots(&bundle, chosen ? chosen : systems.count ? systems.items[0] : NULL);
    AUTO(buf_free) struct buf java = buf_with_limit(BUNDLE_MAX);
    AUTO(buf_free) struct buf nss = buf_with_limit(BUNDLE_MAX);
    /* With no Java in sight, the run's CA alone is enough, and far quicker. */
    trust_store_java(&java, buf_view(layout_java_stores(&arena).count ? &bundle : &extra));
    trust_store_nss(&nss, ca);
    if (extra.failed || bundle.failed || java.failed || nss.failed)
        return error_set(err, "cannot make the bundle of roots");
    return sandbox_give(sandbox, OWN_CA, buf_view(&extra), err) &&
           sandbox_give(sandbox, OWN_JAVA_STORE, buf_view(&java), err) &&
           sandbox_give(sandbox, OWN_NSS_STORE, buf_view(&nss), err) &&
           sandbox_give(sandbox, OWN_BUNDLE, buf_view(&bundle), err);
}
