#include "policy/policy.h"

#include "policy/name.h"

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

static struct verdict vet_address(const struct network_rules *rules, const struct machine *machine,
                                  const struct ip *ip, uint16_t port) {
    struct address_class class = address_classify(ip);
    if (class.kind == ADDRESS_METADATA) return verdict_block(REASON_METADATA_ADDRESS, class.why);
    struct ip inner = address_unwrap(ip);
    if (is_listener(machine, ip, port) || is_listener(machine, &inner, port))
        return verdict_block(REASON_PRIVATE_ADDRESS,
                             "postern's own listener, which no setting opens");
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
    return verdict_block(REASON_PRIVATE_ADDRESS, class.why);
}

/* Keeps the addresses that pass. One metadata address refuses them all. */
static struct verdict vet_answer(const struct network_rules *rules, const struct machine *machine,
                                 uint16_t port, const struct addresses *answer,
                                 struct addresses *vetted) {
    struct verdict whole = verdict_block(REASON_UNRESOLVABLE, NULL);
    for (size_t i = 0; i < answer->count; i++) {
        struct verdict one = vet_address(rules, machine, &answer->items[i], port);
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
static struct verdict vet_spelling(const struct network_rules *rules, const struct machine *machine,
                                   const struct request *request, struct addresses *vetted) {
    struct addresses spelled;
    if (name_is_metadata(&request->host))
        return verdict_block(REASON_METADATA_ADDRESS, "a metadata service's name");
    if (name_implies(&request->host, &spelled))
        return vet_answer(rules, machine, request->port, &spelled, vetted);
    if (!name_encodes(&request->host, &spelled.items[0])) return verdict_allow(NULL);
    struct verdict verdict = vet_address(rules, machine, &spelled.items[0], request->port);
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

static struct verdict judge_name(const struct network_rules *rules, const struct request *request,
                                 struct verdict spelling) {
    if (spelling.reason == REASON_METADATA_ADDRESS) return spelling;
    if (request->protocol == PROTOCOL_OTHER) return verdict_block(REASON_SCHEME_DENIED, NULL);
    if (protocol_is_datagram(request->protocol)) return verdict_block(REASON_PROXY_BYPASS, NULL);
    const struct rule *rule = rules_match(&rules->deny, request, NULL);
    if (rule) return verdict_block(REASON_HOST_DENIED, rule->label);
    if (verdict_blocks(spelling)) return spelling;
    if ((rule = rules_match(&rules->allow, request, NULL))) return verdict_allow(rule->label);
    if (rules->fallback == ACTION_DENY)
        return verdict_block(REASON_HOST_NOT_ALLOWED, "network.default: deny");
    if (rules->fallback == ACTION_AUDIT)
        return (struct verdict){DECISION_AUDIT, REASON_ALLOWED, "network.default: audit"};
    return verdict_allow("network.default: allow");
}

static bool is_host_port(const struct profile *profile, const struct request *request,
                         struct addresses *loopback) {
    return profile->confines && request->protocol != PROTOCOL_OTHER &&
           ports_have(&profile->network.host_ports, request->port) &&
           name_implies(&request->host, loopback) && ip_is_loopback(&loopback->items[0]);
}

void policy_judge(const struct profile *profile, const struct machine *machine,
                  const struct request *request, const struct addresses *answer,
                  struct judgement *judgement) {
    const struct network_rules *rules = &profile->network;
    struct verdict *verdict = &judgement->verdict;
    judgement->needs_answer = false;
    judgement->vetted.count = 0;
    *verdict =
        judge_name(rules, request, vet_spelling(rules, machine, request, &judgement->vetted));
    struct addresses loopback;
    judgement->is_raw = false;
    if (profile->confinement.mode == MODE_OFFLINE && verdict->reason != REASON_METADATA_ADDRESS) {
        *verdict = verdict_block(REASON_NETWORK_OFFLINE, "mode: offline");
    } else if (is_host_port(profile, request, &loopback)) {
        *judgement = (struct judgement){
            .verdict = verdict_allow("network.host_ports"), .is_raw = true, .vetted = loopback};
    }
    if (verdict_blocks(*verdict) || judgement->is_raw) return;

    if (answer && !judgement->vetted.count) {
        struct verdict vetting =
            vet_answer(rules, machine, request->port, answer, &judgement->vetted);
        if (verdict_blocks(vetting)) *verdict = vetting;
    }
    if (!verdict_blocks(*verdict) && !policy_is_web_port(profile, request))
        *verdict = verdict_block(REASON_DIRECT_GRANT_REQUIRED, "network.ports");
    judgement->needs_answer = !verdict_blocks(*verdict) && !judgement->vetted.count;
}

bool policy_inspects(const struct profile *profile, const struct request *tunnel) {
    if (rules_match(&profile->network.no_inspect, tunnel, NULL)) return false;
    if (profile->confines) return profile->confinement.mode != MODE_OFFLINE;
    for (size_t i = 0; i < profile->credentials.count; i++)
        if (rules_match(&profile->credentials.items[i]->hosts, tunnel, NULL)) return true;
    return rules_match(&profile->network.inspect, tunnel, NULL);
}

bool policy_lends(const struct credential *credential, const struct request *request) {
    /* The reply to TRACE is the request, credential and all. */
    return request->protocol == PROTOCOL_HTTPS && rules_match(&credential->hosts, request, NULL) &&
           !str_ieq(request->method, STR("TRACE")) && !str_ieq(request->method, STR("TRACK"));
}
