#include "fleet/bundle.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "config/fleet_policy.h"
#include "config/keys.h"
#include "config/lists.h"
#include "config/managed.h"
#include "config/warnings.h"
#include "fleet/identity.h"
#include "fleet/message.h"
#include "proto/parse.h"

/* A list that is named by its whole path passes in the administrator's folder, and in no other. */
static bool is_portable(const char *path, struct str text, struct error *err) {
    AUTO(config_free) struct config config = {0};
    config_set_defaults(&config);
    return config_add_fleet_policy(&config, "/nonexistent", &text, err) ||
           error_set(err,
                     "%s names a list's file by its whole path; write it from the policy's "
                     "own folder, like blocked.txt",
                     path);
}

bool bundle_make(struct buf *out, const char *path, struct error *err) {
    AUTO(config_free) struct config config = {0};
    AUTO(buf_free) struct buf raw = buf_with_limit(CONFIG_MAX / 2);
    AUTO(buf_free) struct buf text = buf_with_limit(CONFIG_MAX);
    AUTO(buf_free) struct buf parts = buf_with_limit(BUNDLE_MAX);
    config_set_defaults(&config);
    if (!file_read(path, &raw, err)) return false;
    if (!text_decode_file(&text, buf_view(&raw)))
        return error_set(err, "%s is not text; save it as UTF-8", path);
    struct str policy = buf_view(&text);
    if (!config_add_managed(&config, &(struct managed_source){path, &policy, .is_remote = true},
                            err) ||
        !config_load_lists(&config, NULL, err) || !is_portable(path, policy, err))
        return false;
    config_print_warnings(&config, NULL);
    counted_add(&parts, policy);
    for (size_t i = 0; i < config.lists.count; i++) {
        AUTO(buf_free) struct buf list = buf_with_limit(BUNDLE_MAX);
        if (!config.lists.items[i]->file) continue;
        if (!file_read(config.lists.items[i]->file, &list, err)) return false;
        counted_add(&parts, buf_view(&list));
    }
    packed_add(out, buf_view(&parts));
    return (!parts.failed && !out->failed) ||
           error_set(err, "%s and its lists are over %zu MiB; shorten the lists", path,
                     BUNDLE_MAX / MIB);
}

static bool check(struct str text, const char *state_dir, struct error *err) {
    AUTO(config_free) struct config config = {0};
    config_set_defaults(&config);
    return config_add_fleet_policy(&config, state_dir, &text, err) &&
           config_load_lists(&config, NULL, err);
}

uint64_t bundle_installed_version(const char *state_dir) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buf_free) struct buf text = buf_with_limit(CONFIG_MAX);
    struct error ignored;
    return file_read(fleet_policy_path(&arena, state_dir), &text, &ignored) &&
                   check(buf_view(&text), state_dir, &ignored)
               ? fleet_policy_version(buf_view(&text))
               : 0;
}

/* The lists of the policy before stay, since a broker may be about to read them. */
static void remove_other_lists(const char *folder, uint64_t version, uint64_t before) {
    AUTO(dir_close) DIR *dir = opendir(folder);
    uint64_t its;
    for (const struct dirent *file; dir && (file = readdir(dir));)
        if (str_to_number(str_until(str_of(file->d_name), "-"), 10, UINT64_MAX, &its) &&
            its != version && its != before)
            unlinkat(dirfd(dir), file->d_name, 0);
}

bool bundle_install(struct str bundle, uint64_t version, const char *state_dir, struct error *err) {
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buf_free) struct buf old = buf_with_limit(CONFIG_MAX);
    const char *path = fleet_policy_path(&arena, state_dir);
    struct str parts, policy, list;
    struct error ignored;
    if (!packed_read(bundle, BUNDLE_MAX, &arena, &parts) || !parse_take_counted(&parts, 4, &policy))
        return error_set(err, "it is damaged");
    for (size_t i = 0; parse_take_counted(&parts, 4, &list); i++)
        if (!fleet_file_write(fleet_policy_list_path(&arena, state_dir, version, i), list, err))
            return false;
    uint64_t before = file_read(path, &old, &ignored) ? fleet_policy_version(buf_view(&old)) : 0;
    struct str text = str_of(arena_printf(&arena, "%.*s\n" FLEET_POLICY_MARK "%ju\n",
                                          STR_ARG(policy), (uintmax_t)version));
    if (!check(text, state_dir, err) || !fleet_file_write(path, text, err)) return false;
    remove_other_lists(path_parent(&arena, path), version, before);
    return true;
}

bool bundle_remove(const char *state_dir, struct error *err) {
    AUTO(arena_free) struct arena arena = {0};
    const char *path = fleet_policy_path(&arena, state_dir);
    if (unlink(path) != 0 && errno != ENOENT)
        return error_sys(err, errno, "cannot remove %s", path);
    remove_other_lists(path_parent(&arena, path), 0, 0);
    return true;
}
