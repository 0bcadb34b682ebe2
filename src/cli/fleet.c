/* The commands that start with `fleet`. postern-fleet does those that need NATS. */
#include "cli/fleet.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/output.h"
#include "fleet/accounts.h"
#include "fleet/bundle.h"
#include "fleet/mirror.h"
#include "fleet/request.h"
#include "fleet/status.h"
#include "store/liveness_lock.h"

#define LEASE_MIN_MS (3 * SECOND_MS)
#define LEASE_MAX_MS (30 * DAY_MS)

static bool open_store(struct cli_context *call, struct store *store) {
    return store_open(store, fleet_store_path(&call->arena, call->config.state_dir), &call->err);
}

static bool load_admin(struct cli_context *call, struct identity *admin) {
    struct servers servers;
    return identity_read(admin, call->config.state_dir, ROLE_ADMIN, &call->arena, &call->err) &&
           servers_parse(admin->servers, &servers, &call->arena, &call->err);
}

bool fleet_use_store(struct cli_context *call) {
    AUTO(store_close) struct store store = {0};
    const char *path = fleet_store_path(&call->arena, call->config.state_dir);
    if (!store_exists(path))
        return error_set(&call->err,
                         "%s has no fleet's log; use --fleet where `postern fleet init` was run, "
                         "or check --state-dir",
                         call->config.state_dir);
    if (!open_store(call, &store)) return false;
    if (!liveness_lock_has(&store, LIVENESS_LINK))
        log_line("nothing reaches the nodes, or comes from them, until `postern fleet link` runs "
                 "here");
    call->config.state_dir = path;
    return true;
}

/* These commands are how a fleet's policy is replaced, so one that cannot be read stops none. */
static bool load_config(struct cli_context *call) {
    struct config *config = &call->config;
    if (config_load(config, call_option(call, "config"), call_option(call, "state-dir"),
                    &call->err))
        return true;
    if (!config->state_dir) return false;
    /* That policy may ask for more of the log than the config does. */
    config->audit.retention_ms = config->audit.max_size = 0;
    if (call->command == &command_fleet_link)
        log_line("%s; until this link starts again, nothing is pruned", call->err.text);
    return true;
}

static int hand_over(struct cli_context *call, struct link_request request) {
    const struct config *config = &call->config;
    request.verb = str_after_last(str_of(call->command->name), ' ').ptr;
    request.state_dir = config->state_dir;
    request.argument = call->arguments.count ? call->arguments.items[0] : NULL;
    request.retention = (struct retention){config->audit.retention_ms, config->audit.max_size};
    request.json = call->json;
    request.confines = config->confines;
    link_request_execute(&request, &call->arena, &call->err);
    return call_fail(call);
}

static int run_elsewhere(struct cli_context *call) {
    return load_config(call) ? hand_over(call, (struct link_request){0}) : call_fail(call);
}

static int run_init(struct cli_context *call) {
    struct link_request request = {.ca = call_option(call, "ca")};
    const char *lease = call_option(call, "lease");
    if (lease && !(units_parse_duration(str_of(lease), &request.lease_ms, &call->err) &&
                   request.lease_ms >= LEASE_MIN_MS && request.lease_ms <= LEASE_MAX_MS)) {
        error_format(&call->err, "--lease needs a duration from 3s to 30d, not \"%s\"", lease);
        return call_misuse(call);
    }
    return hand_over(call, request);
}

static int run_accounts(struct cli_context *call) {
    AUTO(store_close) struct store store = {0};
    AUTO(roster_free) struct roster roster = {0};
    struct identity admin;
    if (!identity_read_or_make_admin(&admin, call->config.state_dir, &call->arena, &call->err) ||
        !open_store(call, &store))
        return call_fail(call);
    struct txn txn = txn_read(&store);
    roster_refresh(&roster, &txn);
    if (!txn_finish(&txn, &call->err)) return call_fail(call);
    const char *text = accounts_server_config(&admin, &roster, &call->arena);
    if (call->json) output_json(json_pack("{ss}", "config", text));
    else fputs(text, stdout);
    return EXIT_SUCCESS;
}

static int run_invite(struct cli_context *call) {
    AUTO(store_close) struct store store = {0};
    AUTO(buf_free) struct buf invitation = buf_with_limit(INVITATION_MAX);
    struct identity admin, node = identity_new(ROLE_NODE);
    struct strings subjects = call_options(call, "subject");
    node.name = call->arguments.items[0];
    if (!node_name_is_valid(str_of(node.name))) {
        error_format(&call->err,
                     "\"%s\" cannot name a node; use up to %d lower-case letters, digits, - and _",
                     node.name, NODE_NAME_MAX);
        return call_misuse(call);
    }
    if (!load_admin(call, &admin) || !open_store(call, &store) ||
        !roster_invite(&store, &node, &subjects, &call->err))
        return call_fail(call);
    node.servers = admin.servers;
    node.ca = admin.ca;
    node.has_accounts = admin.has_accounts;
    node.admin = identity_signing_key(&admin).public_key;
    node.jwt = accounts_node_jwt(&admin, &node, &call->arena);
    invitation_write(&invitation, &node);
    if (call->json)
        output_json(json_pack("{ss ss}", "node", node.name, "invitation", buf_text(&invitation)));
    else puts(buf_text(&invitation));
    return EXIT_SUCCESS;
}

static bool remove_file(struct cli_context *call, const char *path) {
    return unlink(path) == 0 || errno == ENOENT ||
           error_sys(&call->err, errno, "cannot remove %s", path);
}

static bool forget_position(struct cli_context *call) {
    return remove_file(
        call, arena_printf(&call->arena, "%s/" FLEET_SHIPPED_FILE, call->config.state_dir));
}

/* The same invitation again changes nothing, and a new one from the same fleet keeps its policy. */
static bool join(struct cli_context *call, struct identity *node) {
    AUTO(store_close) struct store store = {0};
    const char *state_dir = call->config.state_dir;
    AUTO(fd_close) int lock = -1;
    struct identity before;
    char instance[17];
    if (identity_exists(state_dir, ROLE_NODE) &&
        identity_read(&before, state_dir, ROLE_NODE, &call->arena, &call->err)) {
        if (str_eq(BYTES_OF(before.seed), BYTES_OF(node->seed))) return true;
        if (!str_eq(BYTES_OF(before.admin), BYTES_OF(node->admin)))
            return error_set(&call->err,
                             "%s is in another fleet, as %s; first run `postern fleet leave`",
                             state_dir, before.name);
    }
    if (!link_lock_take(state_dir, &lock, &call->err)) return false;
    hex_random(instance, sizeof instance);
    node->instance = arena_copy(&call->arena, str_of(instance));
    return store_open(&store, state_dir, &call->err) && mirror_begin(&store, &call->err) &&
           forget_position(call) && identity_save(node, state_dir, &call->err);
}

static int run_join(struct cli_context *call) {
    AUTO(buf_free) struct buf raw = buf_with_limit(INVITATION_MAX);
    struct identity node;
    struct servers servers;
    if (!load_config(call)) return call_fail(call);
    if (isatty(STDIN_FILENO)) log_line("paste the invitation, and then press Enter and Ctrl-D");
    if (!fd_read_all(STDIN_FILENO, &raw)) {
        error_format_sys(&call->err, errno, "cannot read the invitation from stdin");
        return call_fail(call);
    }
    if (!invitation_read(buf_view(&raw), &node, &call->arena, &call->err) ||
        !servers_parse(node.servers, &servers, &call->arena, &call->err) || !join(call, &node))
        return call_fail(call);
    if (!node.has_accounts) log_line(OPEN_SERVER_WARNING);
    if (call->json) output_json(json_pack("{ss ss}", "node", node.name, "servers", node.servers));
    else output_line("joined as %s; keep `postern fleet link` running here", node.name);
    return EXIT_SUCCESS;
}

static bool leave(struct cli_context *call) {
    AUTO(store_close) struct store store = {0};
    const char *state_dir = call->config.state_dir;
    if (!identity_exists(state_dir, ROLE_NODE))
        return error_set(&call->err, "%s is no node of a fleet", state_dir);
    return store_open(&store, state_dir, &call->err) && mirror_end(&store, &call->err) &&
           bundle_remove(state_dir, &call->err) && forget_position(call) &&
           remove_file(call, identity_path(&call->arena, state_dir, ROLE_NODE));
}

static int run_leave(struct cli_context *call) {
    AUTO(fd_close) int lock = -1;
    return load_config(call) && link_lock_take(call->config.state_dir, &lock, &call->err) &&
                   leave(call)
               ? EXIT_SUCCESS
               : call_fail(call);
}

static void print_node(struct cli_context *call, const struct node_status *node, uint64_t latest,
                       int width) {
    char time[CLOCK_TEXT_SIZE];
    struct arena *arena = &call->arena;
    const char *policy = node->policy ? arena_printf(arena, "%ju", (uintmax_t)node->policy) : "-";
    const char *contact = node->is_removed     ? "removed"
                          : node->is_connected ? "now"
                          : node->contact_ms
                              ? arena_printf(arena, "%.19sZ", clock_format(node->contact_ms, time))
                              : "never";
    output_line("%-*s  %-8s %-9s %-8ju %s%s%s", width, node->name,
                *node->version ? node->version : "-",
                arena_printf(arena, "%s%s", policy, node->policy < latest ? " (old)" : ""),
                (uintmax_t)node->lag, contact, *node->problem ? "  " : "", node->problem);
}

static int run_status(struct cli_context *call) {
    AUTO(store_close) struct store store = {0};
    struct node_statuses list;
    if (!fleet_use_store(call) || !store_open(&store, call->config.state_dir, &call->err) ||
        !fleet_list_nodes(&store, &call->arena, &list, &call->err))
        return call_fail(call);
    size_t width = strlen("NODE");
    for (size_t i = 0; i < list.count; i++) width = MAX(width, strlen(list.items[i].name));
    if (!call->json && !list.count) log_line("there are no nodes; see `postern fleet invite`");
    else if (!call->json)
        output_line("%-*s  VERSION  POLICY    LAG      LAST CONTACT", (int)width, "NODE");
    for (size_t i = 0; i < list.count; i++) {
        if (call->json) output_json(node_status_json(&list.items[i]));
        else print_node(call, &list.items[i], list.policy, (int)width);
    }
    return EXIT_SUCCESS;
}

static const struct option init_options[] = {
    {"ca", "FILE", "trust only these roots for the servers' certificates"},
    {"lease", "DURATION", "how long a node that is cut off may use a grant (default: 5m)"},
    {0},
};

static const struct option invite_options[] = {
    {"subject", "PATTERN", "it may speak only for these subjects; may be repeated"},
    {0},
};

const struct command command_fleet_accounts = {
    .name = "fleet accounts",
    .usage = "",
    .summary = "Print the config that gives a NATS server the fleet's identities",
    .run = run_accounts,
};

const struct command command_fleet_init = {
    .name = "fleet init",
    .usage = "[OPTION...] URL[,URL...]",
    .summary = "Start a fleet on a NATS server, with this machine as its administrator",
    .options = init_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_init,
};

const struct command command_fleet_invite = {
    .name = "fleet invite",
    .usage = "[OPTION...] NODE",
    .summary = "Print a secret invitation for one more node",
    .options = invite_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_invite,
};

const struct command command_fleet_join = {
    .name = "fleet join",
    .usage = "< INVITATION",
    .summary = "Make this machine a node of a fleet",
    .run = run_join,
    .needs_no_config = true,
};

const struct command command_fleet_link = {
    .name = "fleet link",
    .usage = "",
    .summary = "Keep the state folder in step with its fleet, in the foreground",
    .run = run_elsewhere,
    .needs_no_config = true,
};

const struct command command_fleet_publish = {
    .name = "fleet publish",
    .usage = "FILE",
    .summary = "Check and sign a managed policy, and send it to every node",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_elsewhere,
    .needs_no_config = true,
};

const struct command command_fleet_status = {
    .name = "fleet status",
    .usage = "",
    .summary = "List each node's version, policy, lag and last contact",
    .run = run_status,
};

const struct command command_fleet_remove = {
    .name = "fleet remove",
    .usage = "NODE",
    .summary = "End a node's identity",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_elsewhere,
    .needs_no_config = true,
};

const struct command command_fleet_leave = {
    .name = "fleet leave",
    .usage = "",
    .summary = "Drop this node's identity, and the fleet's policy and grants",
    .run = run_leave,
    .needs_no_config = true,
};
