#include <stdlib.h>

#include "cli/explain.h"
#include "cli/output.h"
#include "config/lists.h"
#include "net/local.h"
#include "proto/http.h"
#include "run/launch.h"

/* Which broker a URL is judged for. */
enum judged_as { AS_EITHER, AS_RUN, AS_SERVE };

struct explanation {
    struct request request;
    struct policy_result result;
    const char *credential;
    bool inspects;
    const char *through_serve; /* The reason there, if that is another. */
};

static bool read_request(struct cli_context *call, struct request *request) {
    const char *text = call->arguments.items[0], *method = call_option(call, "method");
    if (!strstr(text, "://")) text = arena_printf(&call->arena, "https://%s", text);
    struct url url;
    if (!url_parse(str_of(text), &url))
        return error_set(&call->err,
                         "the URL is not valid; write it like https://example.org/path");
    char *upper = arena_copy(&call->arena, str_of(method ? method : "GET"));
    for (char *at = upper; *at; at++) *at = char_upper(*at);
    if (!http_is_token(str_of(upper)))
        return error_set(&call->err, "--method needs a word like POST");
    *request = (struct request){url.protocol, url.host, url.port, str_of(upper), url.target};
    return true;
}

static bool read_answer(struct cli_context *call, struct addresses *answer) {
    struct strings texts = call_options(call, "address");
    if (texts.count > ADDRESSES_MAX)
        return error_set(&call->err, "give at most %d addresses", ADDRESSES_MAX);
    for (answer->count = 0; answer->count < texts.count; answer->count++) {
        struct host host;
        const char *text = texts.items[answer->count];
        if (!host_parse(str_of(text), &host) || !host.is_ip)
            return error_set(&call->err, "--address needs an IP address, not \"%s\"", text);
        answer->items[answer->count] = host.ip;
    }
    return true;
}

static void print(const struct cli_context *call, const struct explanation *found) {
    const struct verdict *verdict = &found->result.verdict;
    const struct reason_info *info = &reason_info[verdict->reason];
    char address[IP_TEXT_SIZE] = "";
    if (found->result.vetted.count) ip_format(&found->result.vetted.items[0], address);
    if (call->json) {
        output_json(json_pack("{sssssososisososb}", "decision", decision_name(verdict->decision),
                              "reason", info->code, "rule", json_text(str_of(verdict->rule)),
                              "host", json_text(host_view(&found->request.host)), "port",
                              found->request.port, "address", json_text(str_of(address)),
                              "credential", json_text(str_of(found->credential)), "inspect",
                              found->inspects));
        return;
    }
    output_line("%s: %s", decision_name(verdict->decision), info->code);
    output_line("  %s%s%s", info->meaning, *info->next_step ? " " : "", info->next_step);
    if (verdict->rule) output_line("  rule:       %s", verdict->rule);
    if (*address) output_line("  address:    %s", address);
    else if (found->result.needs_answer)
        output_line("  address:    not looked up; give one with --address to see it vetted");
    if (found->inspects) output_line("  TLS:        inspected");
    if (found->credential) output_line("  credential: %s", found->credential);
    if (found->through_serve)
        output_line("  serve:      %s; this verdict is a run's, see --as", found->through_serve);
}

static void preview_in_run(struct cli_context *call, struct preview_query query,
                           struct preview *preview) {
    struct overrides overrides = {0};
    overrides_confine(&overrides, &call->arena);
    query.profile = config_derive(&call->config, query.profile, &overrides);
    policy_preview(&query, preview);
}

/* Where neither was asked for, the verdict is a run's. A run inspects every host, so `serve` tells
 * more about that. */
static void compare_with_serve(const struct preview_query *query, struct explanation *found) {
    struct preview served;
    policy_preview(query, &served);
    found->inspects &= served.inspects;
    if (served.result.verdict.reason != found->result.verdict.reason)
        found->through_serve = reason_info[served.result.verdict.reason].code;
}

static int explain_url(struct cli_context *call, const struct profile *profile, enum judged_as as) {
    AUTO(explain_grants_close) struct explain_grants grants = {0};
    struct preview_query query = {profile, .is_tunneled = true, .weighs_risks = true};
    struct addresses answer;
    struct preview preview;
    if (!read_request(call, &query.request) || !read_answer(call, &answer))
        return call_misuse(call);
    if (!local_read(&call->arena, &query.machine.own, &call->err)) return call_fail(call);
    if (as != AS_RUN) query.machine.listeners = call->config.listen;
    if (answer.count) query.answer = &answer;
    query.grants = explain_grants_open(&grants, call, call_option(call, "subject"));

    if (as == AS_SERVE) policy_preview(&query, &preview);
    else preview_in_run(call, query, &preview);
    struct explanation found = {query.request, preview.result,
                                preview.credential ? preview.credential->id : NULL,
                                preview.inspects};
    bool passes = !verdict_blocks(found.result.verdict);
    if (passes && grants.id[0])
        found.result.verdict.rule = arena_printf(&call->arena, "the grant %s", grants.id);
    if (as == AS_EITHER) compare_with_serve(&query, &found);
    if (grants.has_failed) return call_fail(call);
    print(call, &found);
    return passes ? EXIT_SUCCESS : EXIT_REFUSED;
}

/* A client of `serve` has a profile of its own, unless --profile names another. */
static bool read_judged_as(struct cli_context *call, enum judged_as *as,
                           const struct profile **profile) {
    struct str text = str_of(call_option(call, "as")),
               subject = str_of(call_option(call, "subject"));
    const struct client *client = config_find_client(&call->config, subject);
    if (call_option(call, "as") && !str_iin(text, "run serve"))
        return error_set(&call->err, "--as needs run or serve");
    if (text.len) *as = str_ieq(text, STR("run")) ? AS_RUN : AS_SERVE;
    else if (call_option(call, "mode")) *as = AS_RUN;
    else *as = client || str_eq(subject, STR("anonymous")) ? AS_SERVE : AS_EITHER;
    if (client && !call_option(call, "profile") && !str_ieq(text, STR("run")))
        *profile = client->profile;
    return true;
}

static bool read_mode_option(struct cli_context *call, struct overrides *overrides) {
    unsigned mode = 0;
    if (!call_read_word(call, "mode", MODE_WORDS, &mode)) return false;
    if (call_option(call, "mode")) overrides_mode(overrides, &call->arena, mode);
    return true;
}

static int run(struct cli_context *call) {
    const struct profile *profile = call_profile(call);
    struct overrides overrides = {0};
    if (!profile) return call_option(call, "hook") ? call_misuse(call) : call_fail(call);
    enum judged_as as;
    if (!read_judged_as(call, &as, &profile) || !read_mode_option(call, &overrides))
        return call_misuse(call);
    if (!config_load_lists(&call->config, profile->name, &call->err))
        return call_option(call, "hook") ? call_misuse(call) : call_fail(call);
    profile = config_derive(&call->config, profile, &overrides);
    size_t count = call->arguments.count;
    if (call_option(call, "hook")) {
        if (!count) return explain_hook(call, profile);
    } else if (count) {
        struct str first = str_until(str_of(call->arguments.items[0]), " =");
        bool is_url = count == 1 && str_find(first, STR("://")) != SIZE_MAX;
        if (call->dashes_at == 0 && !is_url) return explain_command(call, profile);
        if (count == 1) return explain_url(call, profile, as);
    }
    error_format(&call->err, "usage: postern explain %s", call->command->usage);
    return call_misuse(call);
}

static const struct option options[] = {
    {"method", "METHOD", "the request's method (default: GET)"},
    {"address", "IP", "what DNS would answer; may be repeated"},
    {"subject", "NAME", "count this subject's grants and, for a client, use its profile"},
    {"as", "COMMAND", "judge a URL as run or serve would (default: run, or serve for a client)"},
    {"profile", "NAME", "the profile to judge by (default: default)"},
    {"mode", "MODE", "judge as in this mode, not the profile's"},
    {"inner", NULL, "judge the command as one that a running agent starts"},
    {"hook", NULL, "answer an agent's pre-tool-use event, read from stdin"},
    {0},
};

const struct command command_explain = {
    .name = "explain",
    .usage = "[OPTION...] URL | -- COMMAND... | --hook",
    .summary = "Show the verdict on a URL or a command, and the rule behind it",
    .options = options,
    .max_arguments = SIZE_MAX,
    .run = run,
};
