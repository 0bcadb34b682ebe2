#include <stdlib.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/service.h"
#include "config/advice.h"

static void print_json(const struct call *call, bool ok, const struct strings *advice) {
    json_t *warnings = json_array();
    for (size_t i = 0; i < advice->count; i++)
        json_array_append_new(warnings, json_text(str_of(advice->items[i])));
    output_json(json_pack("{sbsososo}", "ok", ok, "config", json_text(str_of(call->config.path)),
                          "error", json_text(ok ? STR("") : str_of(call->err.text)), "warnings",
                          warnings));
}

/* It loads the config itself, so that --json can report a file that does not load. */
static int run(struct call *call) {
    struct config *config = &call->config;
    bool ok = config_load(config, call_option(call, "config"), call_option(call, "state-dir"),
                          &call->err) &&
              config_check_listen(config, &call->err) && service_load_secrets(config, &call->err);
    struct strings advice = ok ? config_advise(config, &call->arena) : (struct strings){0};
    if (call->json) print_json(call, ok, &advice);
    if (!ok) return call_fail(call);
    if (call->json) return EXIT_SUCCESS;
    for (size_t i = 0; i < advice.count; i++) output_line("warning: %s", advice.items[i]);
    if (config->path) output_line("%s is valid", config->path);
    else output_line("there is no config file, so the defaults hold");
    return EXIT_SUCCESS;
}

const struct command command_check = {
    .name = "check",
    .usage = "[OPTION...]",
    .summary = "Validate the config and read its secrets",
    .run = run,
    .needs_no_config = true,
};
