#include "policy/policy.h"

#include "policy/fake_ip.h"
#include "policy/intersect.h"
#include "policy/managed.h"
#include "policy/mcp_rule.h"
#include "policy/method_rule.h"
#include "policy/name.h"
#include "policy/treatment.h"

static bool is_own(const struct machine *machine, const struct ip *ip) {
    return ip_is_loopback(ip) || ip_is_unspecified(ip) || ranges_find(&machine->own, ip);
}

static bool is_listener(const struct machine *machine, const struct ip *ip, uint16_t port) {
    for (size_t i = 0; i < machine->listeners.count; i++) {
        const struct endpoint *listener = &machine->listeners.items[i];
        if (listener->port != port) continue;
        if (ip_eq(&listener->ip, ip) || ip_is_unspecified(ip)) return true;
        if (ip_is_unspecified(&listener->ip) && is_own(machine, ip)) return true;
    }
    return false;
}

/* A client that names such an address itself could mean any host. */
static bool is_fake_answer(const struct ip *ip, const struct host *host) {
    static const struct range fakes = RANGE_V4(198, 18, 0, 0, 15);
    struct ip spelled;
    return range_has(&fakes, ip) && !host->is_ip && !name_encodes(host, &spelled);
}

static bool opens_private(const struct rule *rule, UNUSED const struct request *request) {
    return rule->opens_private;
}

/* A run reaches this machine's loopback by network.host_ports alone. */
static bool is_shut_loopback(const struct profile *profile, const struct ip *ip) {
    return profile->confines && (ip_is_loopback(ip) || ip_is_unspecified(ip));
}

static struct verdict vet_address(const struct profile *profile, const struct machine *machine,
                                  const struct ip *ip, const struct request *request) {
    const struct network_rules *rules = &profile->network;
    uint16_t port = request->port;
    struct address_class class = address_classify(ip);
    if (class.kind == ADDRESS_METADATA) return verdict_block(REASON_METADATA_ADDRESS, class.why);
    struct ip inner = address_unwrap(ip);
    if (is_listener(machine, ip, port) || is_listener(machine, &inner, port))
        return verdict_block(REASON_PRIVATE_ADDRESS,
                             "postern's own listener, which no setting opens");
    if (rules->fake_ip && is_fake_answer(ip, &request->host)) class.kind = ADDRESS_PUBLIC;
    if (class.kind == ADDRESS_PUBLIC && (is_own(machine, ip) || is_own(machine, &inner)))
        class = (struct address_class){ADDRESS_PRIVATE, "an address of this machine"};

    bool public = class.kind == ADDRESS_PUBLIC;
    if (ranges_find(&rules->deny_ranges, ip) || ranges_find(&rules->deny_ranges, &inner))
        return verdict_block(public ? REASON_HOST_DENIED : REASON_PRIVATE_ADDRESS,
                             "network.deny_ranges, which wins over network.allow_ranges");
    if (public) return verdict_allow(NULL);
    /* An IPv6 range does not open the IPv4 addresses that it wraps, only the machine's own. */
    if (ranges_find(&rules->allow_ranges, &inner) ||
        (is_own(machine, ip) && ranges_find(&rules->allow_ranges, ip)))
        return verdict_allow("network.allow_ranges");
    if (request->granted.has_address && ip_eq(ip, &request->granted.address))
        return verdict_allow(NULL);
    const struct rule *rule = rules_match(&rules->allow, request, opens_private);
    if (rule && !is_shut_loopback(profile, &inner)) return verdict_allow(rule->label);
    return verdict_block(REASON_PRIVATE_ADDRESS, class.why);
}

/* Keeps the addresses that pass. One metadata address refuses them all. */
static struct verdict vet_answer(const struct profile *profile, const struct machine *machine,
                                 const struct request *request, const struct addresses *answer,
                                 struct addresses *vetted) {
    struct verdict whole = verdict_block(REASON_UNRESOLVABLE, NULL);
    for (size_t i = 0; i < answer->count; i++) {
        struct verdict one = vet_address(profile, machine, &answer->items[i], request);
        bool replaces = i == 0 || one.reason == REASON_METADATA_ADDRESS ||
                        (verdict_blocks(whole) && !verdict_blocks(one));
        if (replaces) {
            whole = one;
            vetted->count = 0;
        }
        if (replaces || !verdict_blocks(one)) vetted->items[vetted->count++] = answer->items[i];
        if (one.reason == REASON_METADATA_ADDRESS) break;
    }
    return whole;
}

/* What can be said of a host's addresses without DNS. */
static struct verdict vet_spelling(const struct profile *profile, const struct machine *machine,
                                   const struct request *request, struct addresses *vetted) {
    struct addresses spelled;
    if (name_is_metadata(&request->host))
        return verdict_block(REASON_METADATA_ADDRESS, "a metadata service's name");
    if (name_implies(&request->host, &spelled))
        return vet_answer(profile, machine, request, &spelled, vetted);
    if (!name_encodes(&request->host, &spelled.items[0])) return verdict_allow(NULL);
    struct verdict verdict = vet_address(profile, machine, &spelled.items[0], request);
    if (verdict.reason == REASON_PRIVATE_ADDRESS) verdict.reason = REASON_ENCODED_ADDRESS;
    return verdict;
}

static bool names_port(const struct rule *rule, UNUSED const struct request *request) {
    return rule->port != 0;
}

bool policy_is_web_port(const struct profile *profile, const struct request *request) {
    const struct network_rules *rules = &profile->network;
    return ports_have(&rules->ports, request->port) ||
           rules_match(&rules->allow, request, names_port);
}

static bool has_limits(const struct rule *rule, UNUSED const struct request *request) {
    return rule_has_limits(rule) && !rule->only_adds;
}

static bool adds_paths(const struct rule *rule, UNUSED const struct request *request) {
    return rule_has_limits(rule) && rule->only_adds;
}

static bool adds_no_paths(const struct rule *rule, const struct request *request) {
    return !adds_paths(rule, request);
}

/* Whether a preset's few paths are all that is open of the host. If not, they change nothing about
 * its tunnels. */
static bool is_open_in_part(const struct network_rules *rules, const struct request *request) {
    return rules->fallback != ACTION_ALLOW && rules->fallback != ACTION_AUDIT &&
           rules_match(&rules->allow, request, adds_paths) &&
           !rules_match(&rules->allow, request, adds_no_paths) &&
           !rules_match(&rules->no_inspect, request, NULL);
}

/* A rule on one port does not keep a name from being looked up for the others. */
static bool has_no_limits(const struct rule *rule, const struct request *request) {
    return !rule_has_limits(rule) && !(request->is_lookup && rule->port);
}

static bool names_method(const struct rule *rule, const struct request *request) {
    return rule->methods.count && method_rule_covers(rule, request);
}

static bool has_limits_on(const struct network_rules *rules, const struct request *request) {
    return rules->read_only || rules_match(&rules->allow, request, has_limits) ||
           rules_match(&rules->deny, request, has_limits) || is_open_in_part(rules, request);
}

/* A tunnel must open before a request in it can be seen. */
static bool applies(const struct rule *rule, const struct request *request) {
    return !rule->only_adds || !protocol_is_http(request->protocol) ||
           method_rule_covers(rule, request);
}

/* The most specific host pattern decides, so that a wider rule cannot undo its limits. */
static struct verdict judge_request(const struct network_rules *rules,
                                    const struct request *request, struct verdict so_far) {
    const struct rule *named, *rule = rules_match(&rules->deny, request, method_rule_touches);
    if (rule) return verdict_block(REASON_METHOD_DENIED, rule->label);
    size_t wanted, found;
    named = rules_match_precisely(&rules->allow, request, applies, &wanted);
    if (named && rule_has_limits(named)) {
        rule = rules_match_precisely(&rules->allow, request, method_rule_covers, &found);
        if (!rule || found < wanted) return verdict_block(REASON_METHOD_DENIED, named->label);
        so_far.rule = rule->label;
    }
    if (rules->read_only && !method_rule_is_read(request) &&
        !rules_match(&rules->allow, request, names_method))
        return verdict_block(REASON_METHOD_DENIED, "network.read_only");
    return so_far;
}

static struct verdict judge_limits(const struct network_rules *rules, const struct request *request,
                                   struct verdict so_far) {
    if (protocol_is_http(request->protocol)) return judge_request(rules, request, so_far);
    if (so_far.reason == REASON_DIRECT_GRANTED || !rules_match(&rules->no_inspect, request, NULL) ||
        !has_limits_on(rules, request))
        return so_far;
    return verdict_block(REASON_METHOD_DENIED,
                         "network.no_inspect, which hides the methods and paths that rules limit");
}

static struct verdict judge_host(const struct network_rules *rules, const struct request *request) {
    const struct rule *rule = rules_match(&rules->allow, request, applies);
    if (rule && adds_paths(rule, request) && !protocol_is_http(request->protocol) &&
        !is_open_in_part(rules, request))
        rule = rules_match(&rules->allow, request, adds_no_paths);
    if (rule) return verdict_allow(rule->label);
    if (rules->fallback == ACTION_ALLOW) return verdict_allow("network.default: allow");
    if (rules->fallback == ACTION_AUDIT)
        return (struct verdict){DECISION_AUDIT, REASON_ALLOWED, "network.default: audit"};
    if (rules->fallback != ACTION_ASK)
        return verdict_block(REASON_HOST_NOT_ALLOWED, "network.default: deny");
    return request->granted.host ? verdict_allow("network.default: ask")
                                 : verdict_block(REASON_HOST_NOT_ALLOWED, "network.default: ask");
}

static bool grants_anything(const struct rule *rule, UNUSED const struct request *request) {
    return rule->protocol == PROTOCOL_TCP;
}

static bool grants_protocol(const struct rule *rule, const struct request *request) {
    return request->protocol == PROTOCOL_TCP || request->protocol == rule->protocol;
}

/* The verdict of the host rules, or of a grant in their place. */
static void judge_way(const struct profile *profile, const struct request *request,
                      struct policy_result *result) {
    const struct network_rules *rules = &profile->network;
    struct verdict host = result->verdict = judge_host(rules, request);
    bool is_shut = verdict_blocks(host) && rules->fallback != ACTION_ASK;
    bool is_web = !request->is_direct && !protocol_is_direct(request->protocol) &&
                  policy_is_web_port(profile, request);
    /* A tunnel to a shut host gets no chance to show that it is not web traffic. */
    if (is_web && !(is_shut && request->protocol == PROTOCOL_TCP)) {
        result->may_ask = verdict_blocks(host) && !is_shut;
        result->needed_grant = result->may_ask ? NEEDS_HOST_GRANT : NEEDS_NO_GRANT;
        return;
    }
    const struct rule *rule = rules_match(&rules->direct, request, grants_anything);
    if (!rule) rule = rules_match(&rules->direct, request, grants_protocol);
    if ((result->direct = rule ? rule->protocol : request->granted.direct)) {
        result->verdict =
            (struct verdict){DECISION_AUDIT, REASON_DIRECT_GRANTED, rule ? rule->label : NULL};
        return;
    }
    result->needed_grant = NEEDS_DIRECT_GRANT;
    result->may_ask = !is_shut;
    result->may_resolve = !verdict_blocks(host);
    if (!is_shut)
        result->verdict = verdict_block(REASON_DIRECT_GRANT_REQUIRED,
                                        request->is_direct ? NULL : "network.ports");
}

/* Whether a person may open the private address that was refused. */
static bool may_open(const struct profile *profile, const struct machine *machine,
                     const struct request *request, const struct policy_result *result) {
    const struct ip *ip = &result->vetted.items[0];
    if (protocol_is_http(request->protocol) || request->granted.has_address ||
        !(result->direct || (result->needed_grant == NEEDS_DIRECT_GRANT && result->may_ask)) ||
        is_shut_loopback(profile, ip))
        return false;
    struct request opened = *request;
    opened.granted = (struct granted){.has_address = true, .address = *ip};
    return !verdict_blocks(vet_address(profile, machine, ip, &opened));
}

static void refuse_address(const struct profile *profile, const struct machine *machine,
                           const struct request *request, struct verdict verdict,
                           struct policy_result *result) {
    bool opens =
        verdict.reason == REASON_PRIVATE_ADDRESS && may_open(profile, machine, request, result);
    if (opens && rules_match(&profile->network.direct, request, opens_private)) return;
    result->verdict = verdict;
    result->needed_grant = opens ? NEEDS_PRIVATE_GRANT : NEEDS_NO_GRANT;
    result->may_ask = opens;
}

static bool is_host_port(const struct profile *profile, const struct request *request,
                         struct addresses *loopback) {
    return profile->confines && request->protocol != PROTOCOL_OTHER &&
           ports_have(&profile->network.host_ports, request->port) &&
           name_implies(&request->host, loopback) && ip_is_loopback(&loopback->items[0]);
}

static bool is_runs_own(const struct ip *ip) {
    static const struct ip own = FAKE_IP_OWN_V4;
    return ip_is_loopback(ip) || ip_is_unspecified(ip) || ip_eq(ip, &own);
}

/* Such a run has this machine's network and no proxy, so only metadata is refused. */
static void judge_local_audit(const struct addresses *answer, struct policy_result *result) {
    result->verdict = (struct verdict){DECISION_AUDIT, REASON_ALLOWED, "mode: local-audit"};
    result->is_raw = true;
    if (answer && !result->vetted.count) result->vetted = *answer;
    for (size_t i = 0; i < result->vetted.count; i++) {
        struct ip ip = result->vetted.items[i];
        struct address_class class = address_classify(&ip);
        if (class.kind != ADDRESS_METADATA) continue;
        *result = (struct policy_result){verdict_block(REASON_METADATA_ADDRESS, class.why),
                                         .vetted = {.items = {ip}, .count = 1}};
    }
}

/* The verdicts that no host rule, grant or address can change. False: there is none. */
static bool judge_outright(const struct profile *profile, const struct request *request,
                           const struct addresses *answer, struct verdict spelling,
                           struct policy_result *result) {
    enum mode mode = profile->confinement.mode;
    struct verdict *verdict = &result->verdict;
    struct addresses loopback;
    const struct rule *rule;
    if (spelling.reason == REASON_METADATA_ADDRESS) *verdict = spelling;
    else if (profile->confines && mode == MODE_LOCAL_AUDIT) judge_local_audit(answer, result);
    else if (request->bypasses_broker && is_runs_own(&request->host.ip))
        *result = (struct policy_result){verdict_allow(NULL), .stays_inside = true};
    else if (mode == MODE_OFFLINE)
        *verdict = verdict_block(REASON_NETWORK_OFFLINE, "mode: offline");
    else if (request->bypasses_broker ||
             (protocol_is_datagram(request->protocol) && !request->is_lookup))
        *verdict = verdict_block(REASON_PROXY_BYPASS, NULL);
    else if (profile->credential_hosts && (request->protocol != PROTOCOL_HTTPS ||
                                           !rules_match(profile->credential_hosts, request, NULL)))
        *verdict = verdict_block(REASON_CREDENTIAL_DENIED, NULL);
    else if (is_host_port(profile, request, &loopback))
        *result = (struct policy_result){.verdict = verdict_allow("network.host_ports"),
                                         .is_raw = true,
                                         .vetted = loopback,
                                         .traffic = TRAFFIC_HOST_PORT};
    else if (request->protocol == PROTOCOL_OTHER)
        *verdict = verdict_block(REASON_SCHEME_DENIED, NULL);
    else if ((rule = rules_match(&profile->network.deny, request, has_no_limits)))
        *verdict = verdict_block(REASON_HOST_DENIED, rule->label);
    else return false;
    return true;
}

/* Leaves the addresses that a run may be given. A rule for a bare address holds only as long as no
 * name stands for it. */
static void keep_real_addresses(const struct network_rules *rules, struct request request,
                                struct addresses *vetted) {
    size_t kept = 0;
    for (size_t i = 0; i < vetted->count; i++) {
        host_from_ip(&vetted->items[i], &request.host);
        if (fake_ip_leaves_alone(&vetted->items[i]) && !rules_match(&rules->direct, &request, NULL))
            vetted->items[kept++] = vetted->items[i];
    }
    vetted->count = kept;
}

/* A name may be looked up if some connection to it would be allowed. One that has a direct grant
 * needs an address of its own, since nothing in such a connection need tell its name. */
static void judge_lookup(const struct profile *profile, const struct machine *machine,
                         const struct request *request, const struct addresses *answer,
                         struct policy_result *result) {
    const struct network_rules *rules = &profile->network;
    bool wants_address = dns_type_is_address(request->record);
    struct request owner = *request;
    if (!wants_address) name_drop_service(&owner.host);
    const struct rule *denial = rules_match(&rules->deny, &owner, has_no_limits),
                      *direct = rules_match(&rules->direct, &owner, NULL);
    bool is_direct = direct || request->granted.direct;
    result->verdict =
        judge_host(rules, rules_match(&rules->allow, request, NULL) ? request : &owner);
    if (denial) result->verdict = verdict_block(REASON_HOST_DENIED, denial->label);
    else if (is_direct && verdict_blocks(result->verdict))
        result->verdict =
            (struct verdict){DECISION_AUDIT, REASON_DIRECT_GRANTED, direct ? direct->label : NULL};
    if (verdict_blocks(result->verdict) || !request->record || (wants_address && is_direct)) return;
    result->needs_answer = !answer;
    if (!answer || verdict_blocks(vet_answer(profile, machine, request, answer, &result->vetted)))
        result->vetted.count = 0;
    keep_real_addresses(rules, *request, &result->vetted);
}

bool policy_defers_lookup(const struct profile *profile, const struct request *lookup) {
    return profile->confinement.mode != MODE_OFFLINE &&
           (!lookup->record || dns_type_is_address(lookup->record));
}

static void judge_rules(const struct profile *profile, const struct machine *machine,
                        const struct request *request, const struct addresses *answer,
                        bool is_lifted, struct policy_result *result) {
    const struct network_rules *rules = &profile->network;
    struct verdict *verdict = &result->verdict;
    *result = (struct policy_result){0};
    struct verdict vetting = vet_spelling(profile, machine, request, &result->vetted);
    if (judge_outright(profile, request, answer, vetting, result)) return;
    if (request->is_lookup) {
        if (verdict_blocks(vetting)) *verdict = vetting;
        else judge_lookup(profile, machine, request, answer, result);
        return;
    }
    judge_way(profile, request, result);
    if (request->is_direct || (result->direct && !protocol_is_http(request->protocol)))
        result->traffic = TRAFFIC_NOT_WEB;

    /* A request that is refused for its method must not reach DNS, nor raise a question. */
    struct verdict limits = is_lifted ? *verdict : judge_limits(rules, request, *verdict);
    bool is_limited =
        limits.reason == REASON_METHOD_DENIED &&
        (protocol_is_http(request->protocol) || result->needed_grant != NEEDS_DIRECT_GRANT);
    if (is_limited) result->needed_grant = NEEDS_NO_GRANT;
    if (is_limited || !verdict_blocks(*verdict)) *verdict = limits;
    result->may_ask &= !is_limited;
    result->may_resolve &= !is_limited;

    if (!verdict_blocks(vetting) && answer && !result->vetted.count &&
        (!verdict_blocks(*verdict) || (result->may_resolve && answer->count)))
        vetting = vet_answer(profile, machine, request, answer, &result->vetted);
    if (verdict_blocks(vetting)) refuse_address(profile, machine, request, vetting, result);
    result->may_resolve &= result->needed_grant == NEEDS_DIRECT_GRANT && !result->vetted.count;
    if (verdict_blocks(*verdict)) return;
    result->needs_answer = !result->vetted.count;
    result->is_raw = result->direct && !protocol_is_http(request->protocol);
}

/* Judges again with no host or method rule. All else may still refuse. */
static void lift_rules(const struct profile *profile, const struct machine *machine,
                       const struct request *request, const struct addresses *answer,
                       struct policy_result *result) {
    struct verdict refusal = result->verdict;
    struct profile open = *profile;
    open.network.deny = (struct rules){0};
    open.network.fallback = ACTION_ALLOW;
    judge_rules(&open, machine, request, answer, true, result);
    if (!verdict_blocks(result->verdict))
        result->verdict = (struct verdict){DECISION_AUDIT, refusal.reason, refusal.rule};
}

void policy_judge(const struct profile *profile, const struct machine *machine,
                  const struct request *request, const struct addresses *answer,
                  struct policy_result *result) {
    judge_rules(profile, machine, request, answer, false, result);
    if (profile->reports_only && verdict_blocks(result->verdict) &&
        reason_is_liftable(result->verdict.reason))
        lift_rules(profile, machine, request, answer, result);
    if (profile->managed) intersect_with_managed(profile, machine, request, answer, result);
}

static bool asks_more(const struct rule *rule, UNUSED const struct request *request) {
    for (size_t i = 0; rule->confirm && i < CATEGORY_COUNT; i++)
        if (rule->confirm[i] != ACTION_ALLOW && rule->confirm[i] != ACTION_UNSET) return true;
    return false;
}

static bool rules_need_inspection(const struct network_rules *rules, const struct request *tunnel) {
    return rules_match(&rules->inspect, tunnel, NULL) || has_limits_on(rules, tunnel) ||
           rules_match(&rules->allow, tunnel, asks_more);
}

/* A user's no_inspect must not hide what a managed policy judges. */
static bool managed_inspects(const struct profile *profile, const struct request *tunnel) {
    for (const struct managed_policy *over = profile->managed; over;
         over = over->profile->managed) {
        const struct network_rules *rules = &over->profile->network;
        if (!rules_match(&rules->no_inspect, tunnel, NULL) &&
            (rules_need_inspection(rules, tunnel) ||
             (profile->confines &&
              (over->profile->counts_on_confirm || over->profile->git.is_set))))
            return true;
    }
    return false;
}

bool policy_inspects(const struct profile *profile, const struct request *tunnel) {
    const struct network_rules *rules = &profile->network;
    if (profile->confinement.mode != MODE_OFFLINE && policy_covers_mcp(profile, tunnel))
        return true;
    if (profile->confinement.mode != MODE_OFFLINE && managed_inspects(profile, tunnel)) return true;
    if (rules_match(&rules->no_inspect, tunnel, NULL)) return false;
    if (profile->confines) return profile->confinement.mode != MODE_OFFLINE;
    for (size_t i = 0; i < profile->credentials.count; i++)
        if (rules_match(&profile->credentials.items[i]->hosts, tunnel, NULL)) return true;
    return rules_need_inspection(rules, tunnel);
}

bool policy_inspects_all(const struct profile *profile) {
    const struct network_rules *rules = &profile->network;
    bool has_raw = !rules_are_empty(&rules->direct) || rules->host_ports.count;
    return profile->confines && profile->confinement.mode == MODE_CONTROLLED && !has_raw &&
           rules_are_empty(&rules->no_inspect);
}

bool policy_limits_requests(const struct profile *profile, const struct request *tunnel) {
    if (policy_treats_unreadable_mcp(profile, tunnel, REASON_TOOL_DENIED).action == ACTION_DENY)
        return true;
    for (const struct managed_policy *over = profile->managed; over; over = over->profile->managed)
        if (!over->profile->reports_only && has_limits_on(&over->profile->network, tunnel))
            return true;
    return !profile->reports_only && has_limits_on(&profile->network, tunnel);
}

bool policy_injects(const struct credential *credential, const struct request *request) {
    if (credential->is_withheld || credential->postgres_user) return false;
    if (!method_rule_covers(
            &(struct rule){.methods = credential->methods, .paths = credential->paths}, request))
        return false;
    /* The reply to TRACE is the request, credential and all. */
    struct str methods[REQUEST_METHODS_MAX];
    for (size_t i = request_methods(request, methods); i-- > 0;)
        if (str_iin(methods[i], "TRACE TRACK")) return false;
    return request->protocol == PROTOCOL_HTTPS && rules_match(&credential->hosts, request, NULL);
}
