/* pins: the remembered definitions of MCP tools. */
#include <stdlib.h>

#include "approval/pin_difference.h"
#include "approval/pins.h"
#include "audit/chain.h"
#include "audit/journal_commit.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/approval_view.h"
#include "cli/output.h"

static void print_pin(const struct cli_context *call, const struct pin *pin) {
    static const char *const words[] = {
        [PIN_NEW] = "new", [PIN_CHANGED] = "changed", [PIN_HOLDS] = "pinned"};
    enum pin_state state = pin_state_of(pin);
    AUTO(buf_free) struct buf difference = buf_with_limit(PIN_DIFFERENCE_MAX);
    if (state != PIN_HOLDS) pin_difference_add(&difference, pin->pinned, pin->listed, STR("\n"));
    if (call->json) {
        output_json(json_pack("{sosossso}", "server", json_bytes(pin->server), "tool",
                              json_bytes(pin->tool), "state", words[state], "difference",
                              json_text(buf_view(&difference))));
        return;
    }
    output_line("%.*s  %.*s  [%s]", STR_ARG(pin->server), STR_ARG(pin->tool), words[state]);
    for (struct str rest = buf_view(&difference); rest.len;) {
        /* In parts, since a line of output has a limit. */
        for (struct str line = str_take(&rest, '\n'); line.len; line = str_skip(line, 4 * KIB))
            output_line("  %.*s", STR_ARG(str_first(line, 4 * KIB)));
    }
}

static bool list(struct cli_context *call, struct store *store, struct str server) {
    struct txn txn = txn_read(store);
    struct pin pin;
    size_t count = 0;
    for (struct str key = STR(""); pins_next(&txn, &key, &pin);) {
        if (server.len && !str_eq(pin.server, server)) continue;
        print_pin(call, &pin);
        count++;
    }
    if (!count && !call->json) log_line("no tool is pinned");
    return txn_finish(&txn, &call->err);
}

static bool forget(struct cli_context *call, struct store *store, struct str server) {
    AUTO(txn_abort) struct txn txn = txn_write_after_journals(store);
    if (!pins_forget(&txn, server) && !txn.failure)
        return error_set(&call->err, "%.*s has no pins; see `postern pins`", STR_ARG(server));
    struct chain chain = chain_open(&txn);
    chain_append_event(&chain, APPROVAL_BY, verdict_block(REASON_REVOKED, "mcp.pin"),
                       (struct record){.host = server,
                                       .actor = event_actor(),
                                       .detail = STR("its pins were forgotten")});
    chain_close(&chain);
    return txn_finish(&txn, &call->err);
}

static int run(struct cli_context *call) {
    AUTO(store_close) struct store store = {0};
    struct host server = {0};
    bool forgets = call_option(call, "forget");
    if (call->arguments.count ? !host_parse(str_of(call->arguments.items[0]), &server) : forgets) {
        error_format(&call->err, "name a server by its host, or as `run --mcp` did");
        return call_misuse(call);
    }
    if (!forgets && !call_finds_store(call)) return EXIT_SUCCESS;
    return store_open(&store, call->config.state_dir, &call->err) &&
                   (forgets ? forget : list)(call, &store, host_view(&server))
               ? EXIT_SUCCESS
               : call_fail(call);
}

static const struct option options[] = {
    {"forget", NULL, "forget the server's pins, so that its next list is pinned as it is"},
    {0},
};

const struct command command_pins = {
    .name = "pins",
    .usage = "[OPTION...] [SERVER]",
    .summary = "List the pinned MCP tools, and how they have changed",
    .options = options,
    .max_arguments = 1,
    .run = run,
};
