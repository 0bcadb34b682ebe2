#include "policy/rules.h"

#include "policy/host_list.h"

struct rules_link {
    struct rules_link *next;
    const struct rules *rules;
    const struct host_list *list;   /* One of these two is set. */
    struct rule any_port, own_port; /* For the list's entries without a port, and with one. */
};

bool host_pattern_parse(struct str text, struct host_pattern *pattern, struct error *err) {
    *pattern = (struct host_pattern){0};
    struct str rest = text;
    uint64_t port;
    struct url url;
    struct range range;
    if (str_eq(text, STR("*")) ||
        (str_take_prefix(&rest, STR("*:")) && str_to_number(rest, 10, UINT16_MAX, &port) && port)) {
        pattern->reach = PATTERN_ANY;
        pattern->port = text.len > 1 ? (uint16_t)port : 0;
        return true;
    }
    rest = text;
    if (str_take_prefix(&rest, STR("*."))) pattern->reach = PATTERN_BELOW;
    if ((host_parse(rest, &pattern->host) ||
         authority_parse(rest, &pattern->host, &pattern->port)) &&
        !(pattern->host.is_ip && pattern->reach == PATTERN_BELOW))
        return true;

    if (url_parse(text, &url)) /* A URL can hold a password, so it is not repeated. */
        return error_set(err, "this is a URL; write only its host, %.*s", STR_ARG(url.authority));
    if (str_has(text, '@') || str_find(text, STR("://")) != SIZE_MAX)
        return error_set(err, "this looks like a URL; write only its host, like example.org");
    if (range_parse(text, &range, err))
        return error_set(err, "\"%.*s\" is a range; put it in allow_ranges or deny_ranges",
                         STR_ARG(text));
    return error_set(
        err,
        "\"%.*s\" is not a host; write it like example.org, example.org:8443 or \"*.example.org\"",
        STR_ARG(text));
}

struct rule *rules_add(struct rules *rules, struct arena *arena, const struct host_pattern *pattern,
                       const char *label) {
    struct rule *rule = arena_alloc(arena, 1, sizeof *rule);
    *rule = (struct rule){.label = label, .port = pattern->port};
    if (pattern->reach == PATTERN_ANY) {
        rule->next = rules->any;
        return rules->any = rule;
    }
    struct table *table = pattern->reach == PATTERN_EXACT ? &rules->exact : &rules->below;
    struct str key = str_of(arena_copy(arena, host_view(&pattern->host)));
    rule->next = table_get(table, key);
    return must_have(table_put(table, key, rule) ? rule : NULL);
}

static struct rules_link *add_link(struct rules *rules, struct arena *arena) {
    struct rules_link *link = arena_alloc(arena, 1, sizeof *link);
    link->next = rules->links;
    return rules->links = link;
}

void rules_include(struct rules *rules, struct arena *arena, const struct rules *other) {
    add_link(rules, arena)->rules = other;
}

void rules_add_list(struct rules *rules, struct arena *arena, const struct host_list *list,
                    const struct rule *rule) {
    struct rules_link *link = add_link(rules, arena);
    link->list = list;
    link->any_port = link->own_port = *rule;
    link->own_port.port = UINT16_MAX; /* Callers ask only whether a rule names a port. */
}

static const struct rule *best_fit(const struct rule *rule, const struct request *request,
                                   rule_test *test) {
    const struct rule *any_port = NULL;
    for (; rule; rule = rule->next) {
        if (rule->port ? rule->port != request->port && !request->is_lookup : any_port != NULL)
            continue;
        if (test && !test(rule, request)) continue;
        if (rule->port) return rule;
        any_port = rule;
    }
    return any_port;
}

/* One host pattern that fits a request. */
struct pattern_query {
    enum pattern_reach reach;
    struct str name;
    const struct request *request;
    rule_test *test;
};

static bool passes(const struct rule *rule, const struct pattern_query *query) {
    return !query->test || query->test(rule, query->request);
}

static const struct rule *match_list(const struct rules_link *link,
                                     const struct pattern_query *query) {
    uint16_t port = query->request->port;
    bool has_port = query->request->is_lookup
                        ? host_list_has_on_some_port(link->list, query->reach, query->name)
                        : port && host_list_has(link->list, query->reach, query->name, port);
    if (has_port && passes(&link->own_port, query)) return &link->own_port;
    return host_list_has(link->list, query->reach, query->name, 0) && passes(&link->any_port, query)
               ? &link->any_port
               : NULL;
}

static const struct rule *better(const struct rule *first, const struct rule *second) {
    return !first || (!first->port && second && second->port) ? second : first;
}

/* The best of the rules that have this host pattern, in any layer or link. */
/* NOLINTNEXTLINE(misc-no-recursion): included rules include no others. */
static const struct rule *match_pattern(const struct rules *rules,
                                        const struct pattern_query *query) {
    const struct rule *best = NULL;
    for (; rules; rules = rules->base) {
        const struct table *table = query->reach == PATTERN_EXACT ? &rules->exact : &rules->below;
        const struct rule *own =
            query->reach == PATTERN_ANY ? rules->any : table_get(table, query->name);
        best = better(best, best_fit(own, query->request, query->test));
        for (const struct rules_link *link = rules->links; link; link = link->next)
            best = better(best,
                          link->list ? match_list(link, query) : match_pattern(link->rules, query));
    }
    return best;
}

bool rules_are_empty(const struct rules *rules) {
    while (rules && !rules->any && !rules->exact.count && !rules->below.count && !rules->links)
        rules = rules->base;
    return !rules;
}

static bool may_have_wildcards(const struct rules *rules) {
    while (rules && !rules->below.count && !rules->links) rules = rules->base;
    return rules;
}

const struct rule *rules_match_precisely(const struct rules *rules, const struct request *request,
                                         rule_test *test, size_t *precision) {
    *precision = 0;
    if (rules_are_empty(rules)) return NULL;
    struct pattern_query query = {PATTERN_EXACT, host_view(&request->host), request, test};
    const struct rule *rule = match_pattern(rules, &query);
    query.reach = PATTERN_BELOW;
    while (!rule && may_have_wildcards(rules) && str_has(query.name, '.')) {
        str_take(&query.name, '.');
        rule = match_pattern(rules, &query);
    }
    *precision = rule ? query.name.len : 0;
    query.reach = PATTERN_ANY;
    return rule ? rule : match_pattern(rules, &query);
}

const struct rule *rules_match(const struct rules *rules, const struct request *request,
                               rule_test *test) {
    size_t precision;
    return rules_match_precisely(rules, request, test, &precision);
}

void rules_free(struct rules *rules) {
    table_free(&rules->exact);
    table_free(&rules->below);
}
