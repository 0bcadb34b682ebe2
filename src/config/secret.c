#include "config/secret.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "proto/http.h"

#define COMMAND_TIMEOUT_MS (30 * SECOND_MS)

static bool fetch(const struct secret *secret, struct buf *raw, struct error *err) {
    if (secret->file)
        return file_read(secret->file, raw, err) ||
               error_hint(err, "create it, or correct the path");
    if (secret->env) {
        const char *value = getenv(secret->env);
        if (!value)
            return error_set(err, "$%s is not set; export it before starting postern", secret->env);
        buf_add(raw, str_of(value));
        return !raw->failed ||
               error_set(err, "$%s is over the limit of %zu KiB", secret->env, SECRET_MAX / KIB);
    }
    AUTO(arena_free) struct arena arena = {0};
    return process_run(strings_to_argv(&arena, &secret->command), STR(""), COMMAND_TIMEOUT_MS, raw,
                       err) ||
           error_hint(err, "run it yourself to see why");
}

static bool keep(struct secret *secret, struct str value, struct error *err) {
    char *pages = mmap(NULL, value.len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return error_sys(err, errno, "cannot hold the secret");
    madvise(pages, value.len, MADV_DONTDUMP);
    madvise(pages, value.len, MADV_WIPEONFORK);
    mlock(pages, value.len);
    memcpy(pages, value.ptr, value.len);
    secret->value = (struct str){pages, value.len};
    return true;
}

static bool load(struct secret *secret, struct error *err) {
    AUTO(buf_free) struct buf raw = buf_with_limit(SECRET_MAX);
    AUTO(buf_free) struct buf text = buf_with_limit(2 * SECRET_MAX);
    if (!fetch(secret, &raw, err)) return false;
    bool is_text = text_decode_file(&text, buf_view(&raw));
    struct str value = str_trim(buf_view(&text));
    if (!is_text || !http_is_field_value(value))
        return error_set(
            err, "the secret is not one line of text; its source must hold the value alone");
    if (!value.len) return error_set(err, "the secret is empty; put the value in its source");
    return keep(secret, value, err);
}

static bool load_all(const struct secrets *secrets, bool commands, struct error *err) {
    for (size_t i = 0; i < secrets->count; i++) {
        struct secret *secret = secrets->items[i];
        if ((secret->command.count > 0) == commands && !load(secret, err))
            return error_wrap(err, "%s", secret->label);
    }
    return true;
}

bool secrets_load(const struct secrets *secrets, struct error *err) {
    if (!load_all(secrets, false, err)) return false;
    secrets_clear_environment(secrets); /* So that no command inherits another secret. */
    return load_all(secrets, true, err);
}

void secrets_clear_environment(const struct secrets *secrets) {
    for (size_t i = 0; i < secrets->count; i++) {
        const char *name = secrets->items[i]->env;
        char *value = name ? getenv(name) : NULL;
        if (!value) continue;
        explicit_bzero(value, strlen(value)); /* /proc/PID/environ shows these very bytes. */
        unsetenv(name);
    }
}

void secrets_unload(const struct secrets *secrets) {
    for (size_t i = 0; i < secrets->count; i++) {
        struct str *value = &secrets->items[i]->value;
        if (!value->len) continue;
        explicit_bzero((void *)value->ptr, value->len);
        munmap((void *)value->ptr, value->len);
        *value = STR("");
    }
}

bool secret_is_distinct(const struct secret *secret) {
    return secret->value.len >= SECRET_DISTINCT_MIN;
}
