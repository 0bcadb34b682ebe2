#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "audit/event.h"
#include "audit/tally.h"
#include "base/file.h"
#include "cli/audit/suggest.h"
#include "cli/output.h"
#include "policy/name.h"
#include "policy/treatment.h"

#define SUFFIX_LIST "/usr/share/publicsuffix/public_suffix_list.dat"
#define SIBLINGS_MIN 3
#define REFUSED_SHOWN 20

/* The names in the tallies are rules as the config spells them. */
struct history {
    struct tally web, direct, host_ports, refused;
    struct tally reported; /* "REASON TARGET", of what passed although a rule objected. */
    struct tally parents;  /* Its events count hosts. */
    struct tally allow;
    struct buf suffixes;
    struct table shared; /* Domains at or below which strangers get names. */
};

/* Returns whether its host belongs in an allow list all the same. */
static bool take_report(struct history *history, const struct record *event) {
    enum reason reason;
    if (!str_eq(event->decision, STR("audit")) || !reason_parse(event->reason, &reason) ||
        !reason_is_liftable(reason))
        return true;
    char name[HOST_MAX + 256];
    struct str what = event->operation.len             ? event->operation
                      : reason == REASON_METHOD_DENIED ? event->method
                                                       : STR("");
    snprintf(name, sizeof name, "%s %.*s%s%.*s%s%.*s", reason_info[reason].code,
             STR_ARG(event->host.len ? event->host : event->program), what.len ? " " : "",
             STR_ARG(what), event->object.len ? " " : "", STR_ARG(event->object));
    tally_add(&history->reported, str_of(name), event);
    return reason != REASON_HOST_DENIED;
}

static void take(const struct record *event, void *arg) {
    struct history *history = arg;
    struct host host;
    if (!take_report(history, event) || !event_is_traffic(event) || event->port > UINT16_MAX ||
        !host_parse(event->host, &host))
        return;
    /* No connection to that host need follow a lookup of SRV, TXT or MX records. */
    if (!event->port &&
        (!event->operation.len || str_eq(event->operation, str_of(dns_type_name(DNS_A)))))
        return;
    if (!event->port) name_drop_service(&host);
    char authority[AUTHORITY_TEXT_SIZE], target[AUTHORITY_TEXT_SIZE + 32];
    if (event_traffic(event) == TRAFFIC_HOST_PORT) {
        snprintf(target, sizeof target, "%" PRIu64, event->port);
        tally_add(&history->host_ports, str_of(target), event);
        return;
    }
    if (!event->port && str_eq(event->reason, STR("direct_granted"))) return;
    if (event_passed(event) && str_eq(event->reason, STR("direct_granted")) &&
        !str_in(event->protocol, "http https tls")) {
        snprintf(target, sizeof target, "%.*s://%s", STR_ARG(str_first(event->protocol, 16)),
                 authority_format(&host, (uint16_t)event->port, authority));
        tally_add(&history->direct, str_of(target), event);
        return;
    }
    bool is_usual = event->port == 80 || event->port == 443;
    struct str rule =
        str_of(authority_format(&host, is_usual ? 0 : (uint16_t)event->port, authority));
    if (event_passed(event)) tally_add(&history->web, rule, event);
    else if (str_eq(event->reason, STR("host_not_allowed")))
        tally_add(&history->refused, rule, event);
}

static struct str parent_of(struct str name) {
    str_take(&name, '.');
    return name;
}

static void read_suffixes(struct history *history) {
    struct error ignored;
    if (!file_read(SUFFIX_LIST, &history->suffixes, &ignored)) return;
    for (struct str rest = buf_view(&history->suffixes); rest.len;) {
        struct str name = str_until(str_take(&rest, '\n'), " \t\r");
        struct host host;
        if (str_starts(name, STR("//"))) continue;
        if (host_parse(name, &host) && host.len != name.len) /* An international name. */
            name = str_of(arena_copy(&history->allow.arena, host_view(&host)));
        for (; name.len; name = parent_of(name)) table_must_put(&history->shared, name, history);
    }
}

/* The domain whose wildcard may stand for the rule, or nothing. Without the list of public
 * suffixes, no domain is known to have one owner. */
static struct str wildcard_domain(const struct history *history, const char *rule) {
    struct host host;
    struct str domain = parent_of(str_of(rule));
    char any_sibling[HOST_MAX + 3];
    snprintf(any_sibling, sizeof any_sibling, "*.%.*s", STR_ARG(parent_of(domain)));
    bool fits = history->shared.count && host_parse(str_of(rule), &host) && !host.is_ip &&
                str_has(domain, '.') && !table_get(&history->shared, domain) &&
                !table_get(&history->shared, str_of(any_sibling));
    return fits ? domain : STR("");
}

/* The widest domain above the rule that has earned a wildcard, or nothing. */
static struct str find_inherited(const struct history *history, const char *rule) {
    struct str cover = STR("");
    for (struct str domain = wildcard_domain(history, rule); domain.len;
         domain = parent_of(domain)) {
        const struct count *children = table_get(&history->parents.by_name, domain);
        if (children && children->events >= SIBLINGS_MIN) cover = domain;
    }
    return cover;
}

static void merge_siblings(struct history *history) {
    const struct record one = {0};
    for (size_t i = 0; i < history->web.count; i++)
        tally_add(&history->parents, wildcard_domain(history, history->web.items[i]->name), &one);
    for (size_t i = 0; i < history->web.count; i++) {
        const struct count *host = history->web.items[i];
        struct str cover = find_inherited(history, host->name);
        char wildcard[HOST_MAX + 3];
        snprintf(wildcard, sizeof wildcard, "*.%.*s", STR_ARG(cover));
        struct count *rule =
            tally_add(&history->allow, str_of(cover.len ? wildcard : host->name), &one);
        if (rule) rule->events += host->events - 1;
    }
}

static void print_rule(const char *lead, const struct count *rule) {
    int room = 40 - (int)strlen(rule->name);
    output_line("        %s \"%s\" %*s# %" PRIu64 " event%s", lead, rule->name, MAX(room, 0), "",
                rule->events, rule->events == 1 ? "" : "s");
}

static void print_yaml(const struct history *history, const char *profile) {
    output_line("profiles:");
    output_line("  %s:", profile);
    output_line("    network:");
    output_line("      default: deny");
    output_line("      allow:%s", history->allow.count ? "" : " []");
    for (size_t i = 0; i < history->allow.count; i++) print_rule("-", history->allow.items[i]);
    for (size_t i = 0, shown = 0; i < history->refused.count && shown < REFUSED_SHOWN; i++) {
        const struct count *rule = history->refused.items[i];
        if (table_get(&history->web.by_name, str_of(rule->name))) continue;
        if (!shown++) output_line("        # Asked for, but refused:");
        print_rule("# -", rule);
    }
    if (history->direct.count) output_line("      direct:");
    for (size_t i = 0; i < history->direct.count; i++) print_rule("-", history->direct.items[i]);
    if (history->host_ports.count) output_line("      host_ports:");
    for (size_t i = 0; i < history->host_ports.count; i++)
        output_line("        - %s", history->host_ports.items[i]->name);
    if (history->reported.count) output_line("# Passed, but a rule objected:");
    for (size_t i = 0; i < history->reported.count; i++)
        output_line("# %8" PRIu64 "  %s", history->reported.items[i]->events,
                    history->reported.items[i]->name);
}

static json_t *names_of(const struct tally *tally) {
    json_t *names = json_array();
    for (size_t i = 0; i < tally->count; i++)
        json_array_append_new(names, json_text(str_of(tally->items[i]->name)));
    return names;
}

static json_t *reports_of(const struct tally *tally) {
    json_t *reports = json_array();
    for (size_t i = 0; i < tally->count; i++) {
        struct str rest = str_of(tally->items[i]->name), reason = str_take(&rest, ' '),
                   target = str_take(&rest, ' ');
        json_array_append_new(reports,
                              json_pack("{sosososI}", "reason", json_text(reason), "target",
                                        json_text(target), "operation", json_text(rest), "events",
                                        (json_int_t)tally->items[i]->events));
    }
    return reports;
}

static void history_free(struct history *history) {
    struct tally *tallies[] = {&history->web,     &history->direct,  &history->host_ports,
                               &history->refused, &history->parents, &history->allow,
                               &history->reported};
    for (size_t i = 0; i < COUNT(tallies); i++) tally_free(tallies[i]);
    table_free(&history->shared);
    buf_free(&history->suffixes);
}

bool suggest_allow_list(struct query *query) {
    struct cli_context *call = query->call;
    const char *profile = call_option(call, "profile");
    AUTO(history_free) struct history history = {.suffixes = buf_with_limit(16 * MIB)};
    if (!scan_all(&query->scan, take, &history, &call->err)) return false;
    if (!history.web.count && !history.direct.count && !history.host_ports.count &&
        !history.refused.count && !history.reported.count)
        return error_set(&call->err, "no event that fits reached a host; run the agent first, or "
                                     "check the options with `postern audit list`");
    if (history.web.is_full)
        return error_set(&call->err, "there are over %d hosts; narrow it with --subject or --since",
                         TALLY_NAMES_MAX);
    if (!call_option(call, "exact")) read_suffixes(&history);
    merge_siblings(&history);
    tally_sort_by_events(&history.allow);
    tally_sort_by_events(&history.direct);
    tally_sort_by_events(&history.refused);
    tally_sort_by_events(&history.reported);
    if (call->json) {
        json_t *result = json_pack(
            "{sosososo}", "allow", names_of(&history.allow), "direct", names_of(&history.direct),
            "host_ports", names_of(&history.host_ports), "refused", names_of(&history.refused));
        if (history.reported.count)
            json_object_set_new(result, "reported", reports_of(&history.reported));
        output_json(result);
    } else {
        print_yaml(&history, profile ? profile : "default");
    }
    return true;
}
