#include "console/access.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/log.h"

bool access_renew(struct access *access, struct error *err) {
    hex_random(access->ticket, sizeof access->ticket);
    /* Browsers send a fragment to nobody. */
    snprintf(access->link, sizeof access->link, "http://127.0.0.1:%u/#%s", access->port,
             access->ticket);
    snprintf(access->file, sizeof access->file, "console-%u.url", access->port);
    AUTO(fd_close)
    int fd = openat(access->folder, access->file,
                    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    return (fd >= 0 && dprintf(fd, "%s\n", access->link) > 0) ||
           error_sys(err, errno, "cannot write %s in the state folder", access->file);
}

static bool is_secret(struct str given, const char secret[ACCESS_SECRET_SIZE]) {
    return given.len == ACCESS_SECRET_SIZE - 1 && CRYPTO_memcmp(given.ptr, secret, given.len) == 0;
}

const char *access_trade(struct access *access, struct str ticket) {
    if (!is_secret(ticket, access->ticket)) return NULL;
    struct error err;
    if (!access_renew(access, &err)) log_line("%s", err.text);
    char *key = access->keys[access->key_count++ % ACCESS_KEYS_MAX];
    hex_random(key, ACCESS_SECRET_SIZE);
    return key;
}

bool access_has_key(const struct access *access, struct str key) {
    for (size_t i = 0; i < MIN(access->key_count, ACCESS_KEYS_MAX); i++)
        if (is_secret(key, access->keys[i])) return true;
    return false;
}

void access_close(struct access *access) {
    if (access->file[0]) unlinkat(access->folder, access->file, 0);
    explicit_bzero(access, sizeof *access);
}
