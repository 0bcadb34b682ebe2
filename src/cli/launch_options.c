#include "cli/launch_options.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/units.h"
#include "policy/direct.h"
#include "policy/managed.h"
#include "sandbox/plan/path_pattern.h"

const struct option launch_options[] = {LAUNCH_OPTIONS, {0}};

static bool read_hosts(struct cli_context *call, struct overrides *overrides) {
    struct strings texts = call_options(call, "allow");
    struct arena *arena = &call->arena;
    for (size_t i = 0; i < texts.count; i++) {
        struct host_pattern pattern;
        if (!host_pattern_parse(str_of(texts.items[i]), &pattern, &call->err))
            return error_wrap(&call->err, "--allow");
        overrides_allow(overrides, arena, &pattern,
                        arena_printf(arena, "--allow %s", texts.items[i]));
    }
    return true;
}

static bool read_direct(struct cli_context *call, struct overrides *overrides) {
    struct strings texts = call_options(call, "direct");
    struct arena *arena = &call->arena;
    for (size_t i = 0; i < texts.count; i++) {
        struct url target;
        if (!direct_parse(str_of(texts.items[i]), &target, &call->err))
            return error_wrap(&call->err, "--direct");
        const char *label = arena_printf(arena, "--direct %s", texts.items[i]);
        overrides_direct(overrides, arena, &target, label);
    }
    return true;
}

static void allow_writing(struct profile *profile, struct arena *arena, const void *path) {
    ARENA_PUSH(arena, &profile->confinement.files.write, path);
}

static bool read_writes(struct cli_context *call, struct overrides *overrides) {
    struct strings texts = call_options(call, "write");
    for (size_t i = 0; i < texts.count; i++) {
        const char *path =
            *texts.items[i] ? path_absolute(&call->arena, NULL, texts.items[i]) : NULL;
        if (!path) return error_set(&call->err, "--write takes the path of a file or folder");
        if (access(path, F_OK) != 0) {
            error_format_sys(&call->err, errno, "--write: cannot use %s", path);
            return error_hint(&call->err, "create it first, or name its folder");
        }
        overrides_add(overrides, &call->arena, allow_writing, path);
    }
    return true;
}

static bool read_folders(struct launch *launch, struct cli_context *call) {
    const char *named = call_option(call, "workspace");
    char workspace[PATH_MAX], current[PATH_MAX];
    struct stat info;
    if (!realpath(named ? named : ".", workspace) || stat(workspace, &info) != 0)
        return error_sys(&call->err, errno, "cannot use the workspace %s", named ? named : ".");
    if (!S_ISDIR(info.st_mode))
        return error_set(&call->err, "the workspace %s is not a folder", named);
    bool stays = realpath(".", current) && path_is_within(current, workspace);
    launch->workspace = arena_copy(&call->arena, str_of(workspace));
    launch->folder = stays ? arena_copy(&call->arena, str_of(current)) : launch->workspace;
    return true;
}

static bool check_ports(const struct launch *launch, struct cli_context *call) {
    struct error *err = &call->err;
    const struct profile *profile = launch->profile;
    for (size_t i = 0; i < launch->published.count; i++)
        if (ports_have(&profile->network.host_ports, launch->published.items[i]))
            return error_set(err, "port %u is both published and a host port; choose one",
                             launch->published.items[i]);
    if (profile->confinement.mode == MODE_LOCAL_AUDIT && call_option(call, "allow"))
        log_line("local-audit applies no host rule, so --allow changes nothing");
    return profile->confinement.mode != MODE_OFFLINE ||
           (!launch->published.count && !call_option(call, "host-port")) ||
           error_set(err, "an offline run has no ports; use --mode controlled");
}

/* A mode that nobody chose is raised to the managed policy's without a word. */
static const char *find_lock(struct cli_context *call, const struct profile *base, enum mode mode,
                             enum file_mode files) {
    bool has_flag = call_option(call, "mode");
    const struct managed_policy *managed =
        has_flag || mode != MODE_CONTROLLED ? managed_forbids_mode(base, mode) : NULL;
    if (managed)
        return arena_printf(&call->arena, "%s does not allow %s %s", managed->path,
                            has_flag ? "--mode" : "mode:", mode_name(mode));
    bool is_ephemeral = base->confinement.ephemeral || call_option(call, "ephemeral");
    if (is_ephemeral && (managed = managed_forbids_ephemeral(base)))
        return arena_printf(&call->arena, "%s does not allow ephemeral runs", managed->path);
    managed = call_option(call, "fs") ? managed_forbids_file_mode(base, files) : NULL;
    return managed ? arena_printf(&call->arena, "%s does not allow --fs %s", managed->path,
                                  file_mode_name(files))
                   : NULL;
}

static void forbid_shell(struct profile *profile, UNUSED struct arena *arena,
                         UNUSED const void *context) {
    profile->confinement.shell = false;
}

static void set_desktop(struct profile *profile, UNUSED struct arena *arena, const void *kind) {
    profile->confinement.desktop = *(const unsigned *)kind;
}

static bool read_desktop(struct cli_context *call, struct overrides *overrides) {
    unsigned *kind = arena_alloc(&call->arena, 1, sizeof *kind);
    if (call_option(call, "desktop")) overrides_add(overrides, &call->arena, set_desktop, kind);
    return call_read_word(call, "desktop", DESKTOP_WORDS, kind);
}

/* With open files, programs would leave their state in the home folder and in /tmp. */
static void make_ephemeral(struct profile *profile, UNUSED struct arena *arena,
                           UNUSED const void *context) {
    struct confinement *rules = &profile->confinement;
    rules->ephemeral = true;
    if (rules->files.mode == FILES_BY_MODE)
        rules->files.mode = MAX(confinement_file_mode(rules), FILES_WORKSPACE_WRITE);
}

static void set_resources(struct profile *profile, UNUSED struct arena *arena,
                          const void *context) {
    const struct confinement *asked = context;
    if (asked->memory_bytes) profile->confinement.memory_bytes = asked->memory_bytes;
    if (asked->processes) profile->confinement.processes = asked->processes;
}

static bool read_resources(struct cli_context *call, struct overrides *overrides) {
    const char *memory = call_option(call, "memory"), *processes = call_option(call, "processes");
    struct confinement *asked = arena_alloc(&call->arena, 1, sizeof *asked);
    if (memory && !units_parse_size(str_of(memory), &asked->memory_bytes, &call->err))
        return error_wrap(&call->err, "--memory");
    if (processes && (!str_to_number(str_of(processes), 10, PROCESSES_MAX, &asked->processes) ||
                      !asked->processes))
        return error_set(&call->err, "--processes takes a number from 1 to %d", PROCESSES_MAX);
    if (memory || processes) overrides_add(overrides, &call->arena, set_resources, asked);
    return true;
}

static bool read_overrides(struct cli_context *call, struct launch *launch) {
    struct overrides *overrides = &launch->overrides;
    struct arena *arena = &call->arena;
    struct ports host_ports = {0};
    unsigned mode = launch->base->confinement.mode, files = 0;
    if (!call_read_word(call, "mode", MODE_WORDS, &mode) ||
        !call_read_word(call, "fs", FILE_MODE_WORDS, &files) || !read_hosts(call, overrides) ||
        !read_direct(call, overrides) || !read_writes(call, overrides) ||
        !read_desktop(call, overrides) || !read_resources(call, overrides) ||
        !call_read_ports(call, "host-port", &host_ports))
        return false;
    launch->locked = find_lock(call, launch->base, mode, files);
    overrides_confine(overrides, arena);
    if (call_option(call, "no-shell")) overrides_add(overrides, arena, forbid_shell, NULL);
    if (call_option(call, "mode")) overrides_mode(overrides, arena, mode);
    if (call_option(call, "fs")) overrides_file_mode(overrides, arena, files);
    if (launch->base->confinement.ephemeral || call_option(call, "ephemeral"))
        overrides_add(overrides, arena, make_ephemeral, NULL);
    for (size_t i = 0; i < host_ports.count; i++)
        overrides_host_port(overrides, arena, host_ports.items[i]);
    return true;
}

bool launch_read_options(struct launch *launch, struct cli_context *call) {
    launch->base = call_profile(call);
    const char *timeout = call_option(call, "timeout");
    launch->config = &call->config;
    launch->arena = &call->arena;
    launch->err = &call->err;
    launch->masks_output = call_option(call, "mask-output");
    launch->subject = call_option(call, "subject");
    if (!launch->base || !read_overrides(call, launch) || !read_folders(launch, call)) return false;
    launch->overrides.find_real = path_pattern_find_real;
    launch_derive(launch);
    if (timeout && !units_parse_duration(str_of(timeout), &launch->timeout_ms, &call->err))
        return error_wrap(&call->err, "--timeout");
    return call_read_ports(call, "publish", &launch->published) && check_ports(launch, call);
}
