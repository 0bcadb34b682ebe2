#include <stdlib.h>

#include "base/log.h"
#include "cli/launch_options.h"
#include "cli/output.h"
#include "skill/files.h"
#include "skill/terms.h"

/* Sentences under one heading. */
struct topic {
    const char *name;
    struct strings lines;
};

#define SAY(skill, topic, ...) \
    ARENA_PUSH((skill)->arena, &(topic)->lines, arena_printf((skill)->arena, __VA_ARGS__))

static const char *join(struct arena *arena, const struct strings *items) {
    const char *text = "";
    for (size_t i = 0; i < items->count; i++)
        text = arena_printf(arena, "%s%s%s", text, i ? ", " : "", items->items[i]);
    return text;
}

static void tell_program(const struct skill *skill, struct topic *topic) {
    const struct manifest *manifest = &skill->manifest;
    if (!manifest->entry) {
        SAY(skill, topic,
            "Nothing by itself: it is a guide. Its scripts run through `postern "
            "run`, with all that the profile gives.");
        SAY(skill, topic, "`postern skill run DIR SCRIPT` runs one with only a skill's rights.");
        return;
    }
    SAY(skill, topic, "%s %s, for up to %g s.", files_runtime_name(manifest), manifest->entry,
        (double)manifest->timeout_ms / 1000);
    if (manifest->max_output)
        SAY(skill, topic, "Its output is cut after %ju bytes.", (uintmax_t)manifest->max_output);
    SAY(skill, topic, "It takes %s.", inputs_usage(manifest, skill->arena));
}

static int by_text(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static struct strings name_hosts(const struct rules *rules, struct arena *arena) {
    struct strings names = {0};
    bool has_lists = false;
    for (; rules; rules = rules->base) {
        has_lists |= rules->links != NULL;
        const struct table *tables[] = {&rules->exact, &rules->below};
        if (rules->any) ARENA_PUSH(arena, &names, "*");
        for (size_t i = 0; i < COUNT(tables); i++)
            for (size_t j = 0; j < tables[i]->capacity; j++)
                if (tables[i]->slots[j].value)
                    ARENA_PUSH(arena, &names,
                               arena_printf(arena, "%s%.*s", i ? "*." : "",
                                            STR_ARG(tables[i]->slots[j].key)));
    }
    if (names.count) qsort(names.items, names.count, sizeof *names.items, by_text);
    if (names.count > 20) {
        names.items[19] = arena_printf(arena, "and %zu more", names.count - 19);
        names.count = 20;
    }
    if (has_lists) ARENA_PUSH(arena, &names, "the hosts in its lists");
    return names;
}

static void tell_hosts(const struct skill *skill, struct topic *topic) {
    const struct manifest *manifest = &skill->manifest;
    const struct network_rules *rules = &skill->profile->network;
    enum mode mode = terms_mode(skill);
    if (mode != MODE_CONTROLLED) {
        SAY(skill, topic,
            mode == MODE_OFFLINE ? "None: it runs offline."
                                 : "Any, on this machine's own network. Connections "
                                   "are only recorded.");
        return;
    }
    struct strings allowed = name_hosts(&rules->allow, skill->arena);
    struct strings denied = name_hosts(&rules->deny, skill->arena);
    const char *list = allowed.count ? join(skill->arena, &allowed) : "no host";
    if (rules->fallback == ACTION_DENY) SAY(skill, topic, "The profile allows %s.", list);
    else if (rules->fallback == ACTION_ASK)
        SAY(skill, topic, "The profile allows %s, and asks about others.", list);
    else SAY(skill, topic, "Any public host.");
    if (denied.count) SAY(skill, topic, "Never %s.", join(skill->arena, &denied));
    if (rules->allow_ranges.count) SAY(skill, topic, "Also the profile's allow_ranges.");
    SAY(skill, topic,
        manifest->broker_only.value ? "Only through the fetch helper: it has no proxy and no DNS."
                                    : "Through the broker.");
    for (size_t i = 0; i < manifest->routes.count; i++) {
        const struct route_claim *claim = &manifest->routes.items[i];
        if (claim->route == ROUTE_NON_HTTP)
            SAY(skill, topic, "%s asks for direct grants.", claim->script ? claim->script : "It");
    }
}

static void tell_credentials(const struct skill *skill, struct topic *topic) {
    for (size_t i = 0; i < skill->manifest.credentials.count; i++) {
        const struct skill_credential *outcome = &skill->credentials[i];
        if (outcome->granted)
            SAY(skill, topic, "%s, sent only to %s. The skill never sees it.", outcome->granted->id,
                join(skill->arena, &outcome->hosts));
    }
    const struct credentials *listed = &skill->profile->credentials;
    for (size_t i = 0; i < listed->count; i++)
        if (!skill->manifest.entry || terms_inject(skill, listed->items[i]))
            SAY(skill, topic, "%s, sent only to %s. The skill never sees it.", listed->items[i]->id,
                join(skill->arena, &listed->items[i]->host_names));
    if (!topic->lines.count) SAY(skill, topic, "None.");
}

static void tell_files(const struct skill *skill, struct topic *topic) {
    const struct manifest *manifest = &skill->manifest;
    if (!manifest->entry) {
        SAY(skill, topic, "The profile's: %s.",
            file_mode_name(confinement_file_mode(&skill->profile->confinement)));
        return;
    }
    SAY(skill, topic, "It reads its own folder and the system's programs.");
    for (size_t i = 0; i < manifest->files.count; i++)
        SAY(skill, topic, "It %s the path in --%s.",
            manifest->files.items[i].writes ? "reads and writes" : "reads",
            manifest->files.items[i].parameter);
}

static void tell_variables(const struct skill *skill, struct topic *topic) {
    const struct strings *declared = &skill->manifest.variables;
    SAY(skill, topic,
        skill->manifest.entry ? "The basic ones, such as PATH and LANG." : "The profile's.");
    for (size_t i = 0; skill->manifest.entry && i < declared->count; i++)
        SAY(skill, topic, "%s%s.", declared->items[i],
            terms_pass(skill, declared->items[i]) ? "" : " is withheld: env.pass lacks it");
}

static void tell_desktop(const struct skill *skill, struct topic *topic) {
    bool has = confinement_shows_desktop(&skill->profile->confinement) &&
               (!skill->manifest.entry || manifest_wants_desktop(&skill->manifest) ||
                terms_mode(skill) == MODE_LOCAL_AUDIT);
    if (terms_desktop(skill) == DESKTOP_ISOLATED) SAY(skill, topic, "A display of its own.");
    else SAY(skill, topic, has ? "Yes: the screen, the keys and the host's services." : "No.");
}

static void print_json(const struct skill *skill, const struct topic *topics, size_t count) {
    json_t *findings = json_array();
    json_t *object = json_pack("{sbsssssn}", "ok", skill_severity(skill) == SEVERITY_NOTE, "name",
                               skill->manifest.name, "kind",
                               skill->manifest.entry ? "script" : "guide", "error");
    for (size_t i = 0; i < count; i++) {
        json_t *lines = json_array();
        for (size_t j = 0; j < topics[i].lines.count; j++)
            json_array_append_new(lines, json_text(str_of(topics[i].lines.items[j])));
        json_object_set_new(object, topics[i].name, lines);
    }
    for (size_t i = 0; i < skill->diagnostics.count; i++) {
        const struct diagnostic *diagnostic = &skill->diagnostics.items[i];
        json_array_append_new(
            findings, json_pack("{sbsssosisoso}", "fails", diagnostic->severity != SEVERITY_NOTE,
                                "reason", reason_info[diagnostic->reason].code, "file",
                                json_text(str_of(diagnostic->file)), "line", (int)diagnostic->line,
                                "rule", json_text(str_of(diagnostic->rule)), "detail",
                                json_text(str_of(diagnostic->text))));
    }
    json_object_set_new(object, "findings", findings);
    output_json(object);
}

static void print_text(const struct skill *skill, const struct topic *topics, size_t count) {
    output_line("%s, under the profile %s (%s):", skill->manifest.name, skill->profile->name,
                mode_name(skill->profile->confinement.mode));
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < topics[i].lines.count; j++)
            output_line("  %-12s %s", j ? "" : topics[i].name, topics[i].lines.items[j]);
    for (size_t i = 0; i < skill->diagnostics.count; i++) {
        const struct diagnostic *diagnostic = &skill->diagnostics.items[i];
        struct str rest = str_of(diagnostic->text), line = str_take(&rest, '\n');
        output_line("%s:%u: %s: %.*s", diagnostic->file, diagnostic->line,
                    diagnostic->severity == SEVERITY_NOTE ? "note"
                                                          : reason_info[diagnostic->reason].code,
                    STR_ARG(line));
        while ((line = str_take(&rest, '\n')).len) output_line("%.*s", STR_ARG(line));
    }
    output_line("%s; scripts scanned: %zu",
                skill_severity(skill) == SEVERITY_NOTE ? "The skill is valid" : "The check failed",
                skill->script_count);
}

static int run(struct cli_context *call) {
    static const struct {
        const char *name;
        void (*tell)(const struct skill *skill, struct topic *topic);
    } tellers[] = {
        {"runs", tell_program}, {"hosts", tell_hosts},         {"credentials", tell_credentials},
        {"files", tell_files},  {"variables", tell_variables}, {"desktop", tell_desktop},
    };
    struct launch launch = {0};
    struct skill skill;
    if (!launch_read_options(&launch, call)) return call_misuse(call);
    if (!skill_load(&skill, call->arguments.items[0], &call->arena, &call->err)) {
        if (call->json)
            output_json(json_pack("{sbso}", "ok", 0, "error", json_text(str_of(call->err.text))));
        log_line("%s", call->err.text);
        return EXIT_FAILURE;
    }
    skill_review(&skill, launch.profile);
    struct topic topics[COUNT(tellers)];
    for (size_t i = 0; i < COUNT(tellers); i++) {
        topics[i] = (struct topic){tellers[i].name};
        tellers[i].tell(&skill, &topics[i]);
    }
    (call->json ? print_json : print_text)(&skill, topics, COUNT(topics));
    return skill_severity(&skill) == SEVERITY_NOTE ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct option options[] = {
    {"mode", "MODE", "check as in this mode, not the profile's"},
    {"desktop", "KIND", "check with this desktop: isolated, true or false"},
    {"profile", "NAME", "the profile to check under (default: default)"},
    {0},
};

const struct command command_skill_check = {
    .name = "skill check",
    .usage = "[OPTION...] DIR",
    .summary = "Validate a skill, and say what it could do",
    .options = options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
