#include "cli/command.h"

#include <stdlib.h>

#include "base/failure.h"
#include "base/log.h"
#include "config/lists.h"
#include "store/ephemeral.h"

#define EPHEMERAL_PREFIX_MIN 4

const char *call_option(const struct cli_context *call, const char *name) {
    for (size_t i = call->settings.count; i-- > 0;)
        if (strcmp(call->settings.items[i].name, name) == 0) return call->settings.items[i].value;
    return NULL;
}

struct strings call_options(struct cli_context *call, const char *name) {
    struct strings values = {0};
    for (size_t i = 0; i < call->settings.count; i++)
        if (strcmp(call->settings.items[i].name, name) == 0)
            ARENA_PUSH(&call->arena, &values, call->settings.items[i].value);
    return values;
}

bool call_read_word(struct cli_context *call, const char *option, const char *words,
                    unsigned *index) {
    const char *text = call_option(call, option);
    struct str rest = str_of(words);
    for (unsigned i = 0; text && rest.len; i++) {
        if (!str_ieq(str_take(&rest, ' '), str_of(text))) continue;
        *index = i;
        return true;
    }
    return !text || error_set(&call->err, "--%s takes one of: %s", option, words);
}

bool call_read_ports(struct cli_context *call, const char *option, struct ports *ports) {
    struct strings texts = call_options(call, option);
    for (size_t i = 0; i < texts.count; i++) {
        uint64_t port;
        if (!str_to_number(str_of(texts.items[i]), 10, UINT16_MAX, &port) || !port)
            return error_set(&call->err, "--%s takes a port from 1 to 65535", option);
        if (!ports_have(ports, (uint16_t)port)) ARENA_PUSH(&call->arena, ports, (uint16_t)port);
    }
    return true;
}

static int status_or(const struct cli_context *call, int status) {
    return call->command && call->command->wrapper_failure ? call->command->wrapper_failure
                                                           : status;
}

int call_fail(const struct cli_context *call) {
    failure_print(call->err.text);
    return status_or(call, EXIT_FAILURE);
}

int call_misuse(const struct cli_context *call) {
    struct error err = call->err;
    error_append(&err, "see `postern %s%s--help`", call->command ? call->command->name : "",
                 call->command ? " " : "");
    failure_print(err.text);
    return status_or(call, EXIT_USAGE);
}

bool call_finds_store(const struct cli_context *call) {
    bool exists = store_exists(call->config.state_dir);
    if (!exists && call_option(call, "state-dir"))
        log_line("there are no events in %s, as postern has never kept its state there; check "
                 "--state-dir",
                 call->config.state_dir);
    return exists;
}

void call_follow_ephemeral_run(struct cli_context *call) {
    bool takes_run = call->command == &command_stop || call->command == &command_runs_show;
    struct str prefix = str_of(takes_run && call->arguments.count ? call->arguments.items[0]
                                                                  : call_option(call, "run"));
    /* A shorter one might be meant for a run in the usual log. */
    if (prefix.len < EPHEMERAL_PREFIX_MIN || !call->config.state_dir) return;
    struct ephemeral_runs runs = ephemeral_list(call->config.state_dir, &call->arena);
    const char *found = NULL;
    for (size_t i = 0; i < runs.count; i++) {
        if (!str_starts(str_of(runs.items[i].id), prefix)) continue;
        if (found) return;
        found = runs.items[i].state_dir;
    }
    if (found) call->config.state_dir = found;
}

const struct profile *call_profile(struct cli_context *call) {
    const char *name = call_option(call, "profile");
    const struct profile *profile =
        config_find_profile(&call->config, name ? name : "default", &call->err);
    return profile && config_load_lists(&call->config, profile->name, &call->err) ? profile : NULL;
}
