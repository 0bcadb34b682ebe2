#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "broker/door_tls.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/service.h"
#include "net/socket.h"

#define JOURNAL_SIZE (8 * MIB)

static bool read_listen(struct call *call) {
    struct config *config = &call->config;
    struct strings texts = call_options(call, "listen");
    if (!texts.count) return true;
    config->listen = (struct endpoints){0};
    config->listen_place = "--listen";
    for (size_t i = 0; i < texts.count; i++) {
        struct endpoint endpoint;
        if (!config_parse_listen(str_of(texts.items[i]), &endpoint, &call->err))
            return error_wrap(&call->err, "--listen");
        ARENA_PUSH(&config->arena, &config->listen, endpoint);
    }
    return true;
}

static bool open_listeners(struct call *call, struct listeners *listeners) {
    for (size_t i = 0; i < call->config.listen.count; i++) {
        struct listener listener = {.endpoint = call->config.listen.items[i]};
        if (call->config.certificate) listener.open = door_tls_open;
        listener.fd = socket_listen(&listener.endpoint, &call->err);
        if (listener.fd < 0)
            return error_hint(&call->err, "choose another with --listen or the listen key");
        ARENA_PUSH(&call->arena, listeners, listener);
    }
    return true;
}

static void announce(const struct call *call, const struct listeners *listeners) {
    for (size_t i = 0; i < listeners->count; i++) {
        char text[ENDPOINT_TEXT_SIZE];
        endpoint_format(&listeners->items[i].endpoint, text);
        if (call->json) output_json(json_pack("{ss}", "listen", text));
        else log_line("listening on %s", text);
    }
    fflush(stdout);
}

static int run(struct call *call) {
    struct config *config = &call->config;
    struct error *err = &call->err;
    if (!read_listen(call)) return call_misuse(call);
    if (!config_check_listen(config, err) || !service_load_secrets(config, err))
        return call_fail(call);

    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);

    AUTO(service_close)
    struct service service = {.broker = {.worker_count = config->workers,
                                         .source = "proxy",
                                         .anonymous = {"anonymous", config->profiles.items[0]},
                                         .wants_tokens = config->clients.count > 0}};
    struct broker *broker = &service.broker;
    if (!service_open(&service, config, 0, JOURNAL_SIZE, err) ||
        !feed_start(&service.feed, &service.store, &config->audit, err) ||
        !ca_open(&service.ca, config->state_dir, err) || !tls_prepare(broker->tls, err) ||
        (config->key && !tls_load_listener(broker->tls, config->certificate, config->key, err)) ||
        !open_listeners(call, &broker->listeners) || !broker_start(broker, err))
        return call_fail(call);
    announce(call, &broker->listeners);
    while (sigwaitinfo(&stops, NULL) < 0) continue;
    return EXIT_SUCCESS;
}

static const struct option options[] = {
    {"listen", "ADDRESS:PORT", "listen here, whatever the config says; may be repeated"},
    {0},
};

const struct command command_serve = {
    .name = "serve",
    .usage = "[OPTION...]",
    .summary = "Run the proxy in the foreground",
    .options = options,
    .run = run,
};
