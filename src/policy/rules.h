/* A list of host rules. A lookup costs the same however long the list is. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "policy/request.h"

/* "example.org", "*.example.org" (any depth, but not example.org itself) or "*"; then ":port". */
struct host_pattern {
    enum pattern_reach { PATTERN_EXACT, PATTERN_BELOW, PATTERN_ANY } reach;
    struct host host;
    uint16_t port; /* 0: any. */
};

enum action { ACTION_DENY, ACTION_ALLOW, ACTION_AUDIT, ACTION_ASK, ACTION_UNSET };
#define ACTION_WORDS "deny allow audit ask"

/* What a person may want to confirm. */
enum category {
    CATEGORY_UPLOAD,
    CATEGORY_SENSITIVE_EGRESS,
    CATEGORY_REMOTE_DESTRUCTIVE,
    CATEGORY_COUNT
};

struct rule {
    const char *label; /* Where it is written, for people. */
    uint16_t port;
    struct rule *next; /* With the same host pattern. */

    /* In allow and deny. An empty list takes any. */
    struct strings methods, paths;
    bool read_only;
    bool only_adds;       /* What its limits leave out is judged as if the rule were not there. */
    enum action *confirm; /* One for each category, or NULL. */

    /* In direct. */
    enum protocol protocol;

    bool opens_private; /* In allow and direct. */
};

static inline bool rule_has_limits(const struct rule *rule) {
    return rule->methods.count || rule->paths.count || rule->read_only;
}

/* A zeroed list is empty. */
struct rules {
    struct table exact, below;
    struct rule *any;
    struct rules_link *links; /* To what rules_include and rules_add_list were given. */
    /* Borrowed rules that count as if they had been added first. May be NULL. */
    const struct rules *base;
};

MUST_USE bool host_pattern_parse(struct str text, struct host_pattern *pattern, struct error *err);

/* The rule lives in the arena, and the caller may fill it further. */
struct rule *rules_add(struct rules *rules, struct arena *arena, const struct host_pattern *pattern,
                       const char *label);
/* Makes other rules a part of these, with no copy. They must last as long. */
void rules_include(struct rules *rules, struct arena *arena, const struct rules *other);
/* The same, for a copy of the rule with each pattern of a list. */
struct host_list;
void rules_add_list(struct rules *rules, struct arena *arena, const struct host_list *list,
                    const struct rule *rule);
bool rules_are_empty(const struct rules *rules);
/* Whether a rule, whose host and port fit, applies. */
typedef bool rule_test(const struct rule *rule, const struct request *request);
/* The most specific rule that fits and passes the test, which may be NULL. */
const struct rule *rules_match(const struct rules *rules, const struct request *request,
                               rule_test *test);
/* The same. A rule with a more specific host pattern gives a greater *precision. */
const struct rule *rules_match_precisely(const struct rules *rules, const struct request *request,
                                         rule_test *test, size_t *precision);
void rules_free(struct rules *rules);
