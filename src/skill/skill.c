#include "skill/skill.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "os/peek.h"
#include "screen/screen.h"

#define CONFLICT(skill, severity, line, ...) \
    skill_diagnose(skill, severity, REASON_SKILL_CONFLICT, MANIFEST_FILE, line, __VA_ARGS__)

bool skill_load(struct skill *skill, const char *path, struct arena *arena, struct error *err) {
    *skill = (struct skill){.arena = arena};
    struct str name = str_after_last(str_of(path), '/');
    if (str_ieq(name, STR(MANIFEST_FILE)))
        path = arena_printf(arena, "%.*s.", (int)(strlen(path) - name.len), path);
    char real[PATH_MAX];
    if (!realpath(path, real)) return error_sys(err, errno, "cannot open the skill at %s", path);
    skill->folder = arena_copy(arena, str_of(real));
    const char *names[] = {MANIFEST_FILE, "skill.md", "Skill.md", "SKILL.MD"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *file = arena_printf(arena, "%s/%s", real, names[i]);
        AUTO(buf_free) struct buf text = buf_with_limit(2 * MANIFEST_MAX);
        if (!file_peek(file, MANIFEST_MAX, &text)) continue;
        bool is_valid = manifest_parse(&skill->manifest, file, buf_view(&text), arena, err);
        skill->is_guide = !skill->manifest.entry;
        return is_valid;
    }
    return error_set(err, "%s has no readable " MANIFEST_FILE "; name a skill's folder", path);
}

struct diagnostic *skill_diagnose(struct skill *skill, enum severity severity, enum reason reason,
                                  const char *file, unsigned line, const char *format, ...) {
    AUTO(buf_free) struct buf text = buf_with_limit(64 * KIB);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    ARENA_PUSH(skill->arena, &skill->diagnostics,
               (struct diagnostic){severity, reason, arena_copy(skill->arena, str_of(file)), line,
                                   arena_copy(skill->arena, buf_view(&text))});
    return &skill->diagnostics.items[skill->diagnostics.count - 1];
}

enum severity skill_severity(const struct skill *skill) {
    enum severity severity = SEVERITY_NOTE;
    for (size_t i = 0; i < skill->diagnostics.count; i++)
        severity = MAX(severity, skill->diagnostics.items[i].severity);
    return severity;
}

bool skill_holds_file(const struct skill *skill, const char *name) {
    char real[PATH_MAX];
    struct stat status;
    return *name != '/' &&
           realpath(arena_printf(skill->arena, "%s/%s", skill->folder, name), real) &&
           path_is_within(real, skill->folder) && stat(real, &status) == 0 &&
           S_ISREG(status.st_mode);
}

static void review_files(struct skill *skill) {
    const struct manifest *manifest = &skill->manifest;
    if (manifest->entry && !skill_holds_file(skill, manifest->entry))
        CONFLICT(skill, SEVERITY_STOPS, manifest->entry_line,
                 "The entry is not a file inside the skill's folder. Correct its path.");
    for (size_t i = 0; i < manifest->parameters.count; i++) {
        const struct parameter *parameter = &manifest->parameters.items[i];
        if (manifest_parameter(manifest, str_of(parameter->name)) != parameter)
            CONFLICT(skill, SEVERITY_STOPS, parameter->line,
                     "The argument %s is declared twice. Keep one.", parameter->name);
    }
    for (size_t i = 0; i < manifest->files.count; i++) {
        const struct file_claim *claim = &manifest->files.items[i];
        const struct parameter *parameter = manifest_parameter(manifest, str_of(claim->parameter));
        if (!parameter || parameter->type != PARAMETER_STRING)
            CONFLICT(skill, SEVERITY_STOPS, claim->line,
                     "fromArg names %s, which is not a string in argsSchema. Declare it there.",
                     claim->parameter);
    }
}

static void review_network(struct skill *skill) {
    const struct manifest *manifest = &skill->manifest;
    bool is_offline = manifest_is_offline(manifest), is_brokered = manifest->broker_only.value;
    if (is_offline && is_brokered)
        CONFLICT(skill, SEVERITY_STOPS, manifest->broker_only.line,
                 "brokerOnly contradicts network: false. Keep one.");
    if (manifest->credentials.count && !is_brokered)
        CONFLICT(skill, SEVERITY_STOPS, manifest->credentials.items[0].line,
                 "Credentials are only for networkMode: brokerOnly. Declare that.");
    for (size_t i = 0; i < manifest->routes.count; i++) {
        const struct route_claim *claim = &manifest->routes.items[i];
        bool is_entrys = manifest->entry && manifest_route(manifest, manifest->entry) == claim;
        if (claim->script && !skill_holds_file(skill, claim->script))
            CONFLICT(skill, SEVERITY_FAILS, claim->line,
                     "This script is not in the skill's folder. Correct its path.");
        if (is_entrys && (is_offline || (is_brokered && claim->route == ROUTE_NON_HTTP)))
            CONFLICT(skill, SEVERITY_STOPS, claim->line, "This contradicts %s. Keep one.",
                     is_offline ? "network: false" : "brokerOnly");
    }
}

static void review_mode(struct skill *skill) {
    const struct manifest *manifest = &skill->manifest;
    const struct confinement *confinement = &skill->profile->confinement;
    unsigned line =
        manifest->broker_only.line ? manifest->broker_only.line : manifest->network.line;
    if (!line && manifest->routes.count) line = manifest->routes.items[0].line;
    if (confinement->mode == MODE_OFFLINE && manifest_wants_network(manifest))
        CONFLICT(skill, manifest->broker_only.value ? SEVERITY_STOPS : SEVERITY_FAILS, line,
                 "The skill needs the network, and the mode is offline. Ask the user for --mode "
                 "controlled.");
    if (manifest_wants_desktop(manifest) && !confinement_shows_desktop(confinement) &&
        !confinement_isolates_desktop(confinement))
        CONFLICT(
            skill, SEVERITY_STOPS,
            (manifest->desktop_launch.value ? manifest->desktop_launch : manifest->desktop_control)
                .line,
            "The skill needs the desktop, which the profile shuts. Ask the user for "
            "--desktop isolated, or to set desktop: true.");
}

static const struct credential *listed(const struct profile *profile, const char *id) {
    for (size_t i = 0; i < profile->credentials.count; i++)
        if (str_ieq(str_of(profile->credentials.items[i]->id), str_of(id)))
            return profile->credentials.items[i];
    return NULL;
}

static void explain_missing(struct skill *skill, const struct credential_claim *claim,
                            const struct credential *found) {
    AUTO(buf_free) struct buf hosts = buf_with_limit(64 * KIB);
    for (size_t i = 0; i < claim->hosts.count; i++) {
        struct str host = str_of(claim->hosts.items[i]);
        if (str_ends(host, STR(":443"))) host.len -= strlen(":443");
        buf_printf(&hosts, "%s\"%.*s\"", i ? ", " : "", STR_ARG(host));
    }
    const char *id = claim->id, *profile = skill->profile->name;
    const char *remedy =
        found ? arena_printf(skill->arena,
                             "The config's has none of the skill's hosts. If you trust %s with it, "
                             "add that to its hosts.",
                             buf_text(&hosts))
              : arena_printf(skill->arena,
                             "To give it, add this to the config:\n"
                             "  credentials:\n"
                             "    - id: %s\n"
                             "      hosts: [%s]\n"
                             "      header: \"%s\"\n"
                             "      prefix: \"%s\"\n"
                             "      from: {file: ~/.config/postern/secrets/%s}\n"
                             "  profiles:\n"
                             "    %s:\n"
                             "      credentials: [%s]",
                             id, buf_text(&hosts), claim->header ? claim->header : "Authorization",
                             claim->prefix ? claim->prefix : "", id, profile, id);
    bool stops = claim->required.value;
    skill_diagnose(skill, stops ? SEVERITY_STOPS : SEVERITY_NOTE, REASON_CREDENTIAL_MISSING,
                   MANIFEST_FILE, claim->line, "The skill %s the credential %s. %s",
                   stops ? "needs" : "goes on without", id, remedy);
}

static void review_credential(struct skill *skill, size_t index) {
    const struct credential_claim *claims = skill->manifest.credentials.items;
    const struct credential_claim *claim = &claims[index];
    struct skill_credential *outcome = &skill->credentials[index];
    outcome->claim = claim;
    for (size_t i = 0; i < index; i++)
        if (str_ieq(str_of(claims[i].id), str_of(claim->id)))
            CONFLICT(skill, SEVERITY_STOPS, claim->line,
                     "The credential %s is declared twice. Keep one.", claim->id);
    const struct credential *found = listed(skill->profile, claim->id);
    if (!found) found = listed(skill->profile, claim->provider);
    for (size_t i = 0; found && i < claim->hosts.count; i++)
        if (strings_have(&found->host_names, str_of(claim->hosts.items[i])))
            ARENA_PUSH(skill->arena, &outcome->hosts, claim->hosts.items[i]);
    if (!found || !outcome->hosts.count) {
        explain_missing(skill, claim, found);
        return;
    }
    outcome->granted = found;
    if (outcome->hosts.count < claim->hosts.count)
        CONFLICT(skill, SEVERITY_NOTE, claim->line,
                 "The config does not give %s to all of these hosts, so it goes to fewer.",
                 claim->id);
    if (claim->header && !str_ieq(str_of(claim->header), str_of(found->header)))
        CONFLICT(skill, SEVERITY_NOTE, claim->line,
                 "The config does not send %s in the header %s, and the config decides.", claim->id,
                 claim->header);
}

void skill_review(struct skill *skill, const struct profile *profile) {
    const struct manifest *manifest = &skill->manifest;
    skill->profile = profile;
    review_files(skill);
    review_network(skill);
    review_mode(skill);
    skill->credentials =
        arena_alloc(skill->arena, manifest->credentials.count, sizeof *skill->credentials);
    for (size_t i = 0; i < manifest->credentials.count; i++) review_credential(skill, i);
    for (size_t i = 0; i < manifest->typos.count; i++) {
        const struct typo *typo = &manifest->typos.items[i];
        CONFLICT(skill, SEVERITY_NOTE, typo->line, "The key %s is not used. Did you mean %s?",
                 typo->written, typo->meant);
    }
    skill_review_packages(skill);
    skill_review_code(skill);
}

bool skill_choose_script(struct skill *skill, const char *name, struct error *err) {
    static const enum runtime runtimes[] = {[LANGUAGE_SHELL] = RUNTIME_BASH,
                                            [LANGUAGE_PYTHON] = RUNTIME_PYTHON,
                                            [LANGUAGE_JAVASCRIPT] = RUNTIME_NODE};
    struct manifest *manifest = &skill->manifest;
    struct arena *arena = skill->arena;
    if (!name || name[0] == '-')
        return error_set(err,
                         "%s is a guide, with no entry to run; name one of its scripts after "
                         "the folder, or start it with `postern run`",
                         manifest->name);
    const char *path = path_absolute(arena, skill->folder, name);
    if (path && access(path, F_OK) != 0)
        path = arena_printf(arena, "%s/scripts/%s", skill->folder, name);
    struct str entry = str_of(path);
    AUTO(buf_free) struct buf start = buf_with_limit(KIB);
    if (!str_take_prefix(&entry, str_of(skill->folder)) || !str_take_prefix(&entry, STR("/")) ||
        !skill_holds_file(skill, entry.ptr) || !file_peek(path, 256, &start))
        return error_set(err, "%s has no script %s; give its path inside the skill's folder",
                         manifest->name, name);
    manifest->entry = entry.ptr;
    manifest->timeout_ms = 0; /* A guide has no key with which to raise it. */
    manifest->runtime = runtimes[screen_language(entry, buf_view(&start))];
    return manifest->runtime ||
           error_set(err, "%s is not Python, JavaScript or shell; start it with `postern run`",
                     name);
}
