/* Verdicts, from profiles written as a user would. Nothing here opens a socket. */
#include "policy/policy.h"
#include "config/config.h"
#include "support.h"

static void load(struct config *config, const char *network) {
    const char *text = arena_printf(
        &scratch,
        "credentials: {id: api, hosts: [api.test, api.test:8443], from: {env: UNREAD}}\n"
        "profiles: {default: {credentials: api, network: {%s}}}\n",
        network);
    struct error err;
    check_ok(config_load(config, folder_write("postern.yaml", str_of(text)), folder, &err), err);
}

static struct request request_of(const char *text) {
    struct url url;
    struct str rest = str_of(text), method = str_has(rest, ' ') ? str_take(&rest, ' ') : STR("GET");
    check(url_parse(rest, &url), "%s", text);
    return (struct request){url.protocol, url.host, url.port, method, url.target};
}

/* The machine has two public addresses, one of them by 6to4. */
static struct policy_result judge(const struct config *config, const char *url, const char *dns) {
    static struct range own[] = {RANGE_V4(9, 9, 9, 9, 32),
                                 RANGE_V6(128, 0x2002, 0x707, 0x707, 0, 0, 0, 0, 1)};
    static struct endpoint listeners[] = {{IP_V4(127, 0, 0, 1), 3128}, {IP_V6(0), 3129}};
    struct machine machine = {{own, COUNT(own)}, {listeners, COUNT(listeners)}};
    struct request request = request_of(url);
    struct addresses answer = {0};
    EACH_WORD (word, dns) answer.items[answer.count++] = ip_of(word);
    struct policy_result result;
    policy_judge(config->profiles.items[0], &machine, &request, dns ? &answer : NULL, &result);
    return result;
}

struct story {
    const char *network, *url;
    const char *dns;    /* NULL: not asked yet. */
    const char *wanted; /* The reason, then "?" if it needs an answer, or what may be dialed. */
};

static void check_story(const struct story *story) {
    AUTO(config_free) struct config config = {0};
    load(&config, story->network);
    struct policy_result result = judge(&config, story->url, story->dns);
    bool blocks = verdict_blocks(result.verdict);
    const char *got = arena_printf(&scratch, "%s%s", reason_info[result.verdict.reason].code,
                                   result.needs_answer ? " ?" : "");
    char ip[IP_TEXT_SIZE];
    for (size_t i = 0; !blocks && i < result.vetted.count; i++)
        got = arena_printf(&scratch, "%s %s", got, ip_format(&result.vetted.items[i], ip));
    check(strcmp(got, story->wanted) == 0, "%s under {%s} gave \"%s\"", story->url, story->network,
          got);
    assert_int_equal(blocks, reason_info[result.verdict.reason].status != 200);
}

#define OPEN "allow: '*', allow_ranges: [0.0.0.0/0, '::/0'], ports: [80, 3128, 3129, 3130]"

TEST(a_refused_name_needs_no_answer) {
    static const struct story rows[] = {
        {"", "http://a.test", NULL, "allowed ?"},
        {"deny: a.test", "http://A.Test.", NULL, "host_denied"},
        {"default: deny", "http://a.test", NULL, "host_not_allowed"},
        {"", "ftp://a.test", NULL, "scheme_denied"},
        {"", "tcp://a.test:22", NULL, "direct_grant_required"},
        {"", "http://app.localhost", NULL, "private_address"},
        {"", "http://10-0-0-1.sslip.io", NULL, "encoded_address"},
        {"", "http://8-8-8-8.sslip.io", NULL, "allowed ?"},
        {"", "http://0x7f000001", NULL, "private_address"},
        {"", "http://8.8.8.8", NULL, "allowed 8.8.8.8"},
    };
    EACH (row, rows) check_story(row);
}

TEST(reasons_come_in_a_fixed_order) {
    static const struct story rows[] = {
        {"default: deny, deny: '*'", "ftp://169.254.169.254:21", NULL, "metadata_address"},
        {"default: deny, deny: '*'", "ftp://10.0.0.1:21", NULL, "scheme_denied"},
        {"default: deny, deny: '*'", "http://10.0.0.1:21", NULL, "host_denied"},
        {"default: deny", "http://10.0.0.1:21", NULL, "private_address"},
        {"default: deny", "http://8.8.8.8:21", NULL, "host_not_allowed"},
        {"", "http://8.8.8.8:21", NULL, "direct_grant_required"},
    };
    EACH (row, rows) check_story(row);
}

TEST(deny_wins_and_wildcards_stop_at_labels) {
    static const struct story rows[] = {
        {"allow: x.a.test, deny: '*.a.test'", "http://x.a.test", NULL, "host_denied"},
        {"deny: '*.a.test'", "http://x.y.a.test", NULL, "host_denied"},
        {"deny: '*.a.test'", "http://a.test", NULL, "allowed ?"},
        {"deny: '*.a.test'", "http://xa.test", NULL, "allowed ?"},
        {"deny: a.test", "http://x.a.test", NULL, "allowed ?"},
        {"deny: BÜCHER.test.", "http://xn--bcher-kva.test", NULL, "host_denied"},
        {"deny: 8.8.8.8", "http://0x8080808", NULL, "host_denied"},
        {"deny: a.test:80", "https://a.test", NULL, "allowed ?"},
        {"default: deny, allow: '*.a.test'", "http://x.a.test", NULL, "allowed ?"},
        {"default: deny, allow: '*.a.test'", "http://x.a.test.b.test", NULL, "host_not_allowed"},
    };
    EACH (row, rows) check_story(row);
}

TEST(only_the_vetted_part_of_an_answer_may_be_dialed) {
    static const struct story rows[] = {
        {"", "http://a.test", "", "unresolvable"},
        {"", "http://a.test", "10.0.0.1 ::1", "private_address"},
        {"allow: a.test", "http://a.test", "10.0.0.1", "private_address"},
        {"", "http://a.test", "10.0.0.1 8.8.8.8 ::1 2600::1", "allowed 8.8.8.8 2600::1"},
        {"", "http://a.test", "8.8.8.8 10.0.0.1", "allowed 8.8.8.8"},
        {"", "http://a.test", "64:ff9b::808:808 64:ff9b::a00:1", "allowed 64:ff9b::808:808"},
        {"", "http://8-8-8-8.sslip.io", "10.0.0.1", "private_address"},
        {"", "http://8.8.8.8", "8.8.4.4", "allowed 8.8.8.8"},
    };
    EACH (row, rows) check_story(row);
}

TEST(allow_ranges_opens_and_deny_ranges_wins) {
    static const struct story rows[] = {
        {"allow_ranges: 10.2.0.0/16", "http://a.test", "10.3.0.0 10.2.255.255",
         "allowed 10.2.255.255"},
        {"allow_ranges: 10.2.0.0/16", "http://10-2-0-1.nip.io", NULL, "allowed ?"},
        {"allow_ranges: 127.0.0.1", "http://localhost", NULL, "allowed 127.0.0.1"},
        {"allow_ranges: '::/0'", "http://[::ffff:10.0.0.1]", NULL, "private_address"},
        {"allow_ranges: '::/0'", "http://[64:ff9b::10.0.0.1]", NULL, "private_address"},
        {"allow_ranges: 10.0.0.1, deny_ranges: 10.0.0.0/8", "http://10.0.0.1", NULL,
         "private_address"},
        {"allow: a.test, deny_ranges: 8.8.8.0/24", "http://a.test", "8.8.8.8", "host_denied"},
        {"deny_ranges: 8.8.8.0/24", "http://a.test", "64:ff9b::808:808", "host_denied"},
        {"default: deny, allow_ranges: 10.0.0.1", "http://10.0.0.1", NULL, "host_not_allowed"},
    };
    EACH (row, rows) check_story(row);
}

TEST(a_port_must_be_listed_or_named_by_an_allow_rule) {
    static const struct story rows[] = {
        {"", "https://a.test:8443", NULL, "allowed ?"},
        {"ports: 81", "http://a.test:81", NULL, "allowed ?"},
        {"ports: 81", "http://a.test", NULL, "direct_grant_required"},
        {"allow: a.test", "http://a.test:81", NULL, "direct_grant_required"},
        {"allow: [a.test:81, a.test]", "http://a.test:81", NULL, "allowed ?"},
        {"allow: a.test:81", "http://b.test:81", NULL, "direct_grant_required"},
        {"allow: '*:81'", "http://b.test:81", NULL, "allowed ?"},
    };
    EACH (row, rows) check_story(row);
}

TEST(the_machines_own_addresses_are_private) {
    static const struct story rows[] = {
        {"", "http://a.test", "9.9.9.9", "private_address"},
        {"", "http://a.test", "64:ff9b::909:909", "private_address"},
        {"", "http://a.test", "2002:707:707::1", "private_address"},
        {"allow_ranges: 9.9.9.9", "http://a.test", "9.9.9.9", "allowed 9.9.9.9"},
        {"allow_ranges: '2002:707:707::1'", "http://a.test", "2002:707:707::1",
         "allowed 2002:707:707::1"},
    };
    EACH (row, rows) check_story(row);
}

TEST(no_setting_opens_the_brokers_listeners) {
    EACH_WORD (place, "127.0.0.1:3128 0.0.0.0:3128 [::]:3128 [::ffff:127.0.0.1]:3128 "
                      "127.0.0.2:3129 [::1]:3129 localhost:3129 9.9.9.9:3129 "
                      "[64:ff9b::909:909]:3129 [2002:707:707::1]:3129")
        check_story(&(struct story){OPEN, arena_printf(&scratch, "http://%.*s", STR_ARG(place)),
                                    NULL, "private_address"});
    check_story(&(struct story){OPEN, "http://127.0.0.1:3130", NULL, "allowed 127.0.0.1"});
    check_story(&(struct story){OPEN, "http://8.8.8.8:3129", NULL, "allowed 8.8.8.8"});
}

TEST(metadata_is_shut_under_every_config) {
    static const char *const networks[] = {
        "",
        OPEN,
        "default: audit",
        "default: deny",
        "deny: '*'",
        "ports: []",
        "deny_ranges: 0.0.0.0/0",
        "allow: [169.254.169.254, metadata.google.internal], allow_ranges: 169.254.169.254"};
    EACH (network, networks) {
        EACH_WORD (host, "169.254.169.254 2852039166 0xa9.0376.43518 [::ffff:a9fe:a9fe] "
                         "[64:ff9b::a9fe:a9fe] [fd00:ec2::254] 168.63.129.16 100.100.100.200 "
                         "metadata.google.internal 169-254-169-254.sslip.io a9fea9fe.nip.io")
            check_story(&(struct story){*network,
                                        arena_printf(&scratch, "http://%.*s", STR_ARG(host)), NULL,
                                        "metadata_address"});
    }
    check_story(
        &(struct story){OPEN, "http://a.test", "8.8.8.8 169.254.169.254", "metadata_address"});
    check_story(
        &(struct story){OPEN, "http://a.test", "168.63.129.16 8.8.8.8", "metadata_address"});
}

TEST(a_verdict_names_the_most_specific_rule) {
    static const struct {
        const char *url, *rule;
    } rows[] = {
        {"http://x.a.test:8080", "network.allow: x.a.test:8080 (line 2)"},
        {"http://x.a.test", "network.allow: x.a.test (line 2)"},
        {"http://y.a.test", "network.allow: *.a.test (line 2)"},
        {"http://b.test", "network.allow: *.test (line 2)"},
        {"http://b.example", "network.default: audit"},
    };
    AUTO(config_free) struct config config = {0};
    load(&config, "default: audit, allow: [x.a.test:8080, x.a.test, '*.a.test', '*.test']");
    EACH (row, rows)
        check_text(str_of(judge(&config, row->url, "8.8.8.8").verdict.rule), row->rule);
    assert_int_equal(judge(&config, "http://b.example", "8.8.8.8").verdict.decision,
                     DECISION_AUDIT);
}

TEST(a_credential_goes_only_over_tls_to_its_exact_host_and_port) {
    static const struct {
        const char *method, *url;
        bool injects;
    } rows[] = {
        {"GET", "https://api.test", true},     {"POST", "https://API.test.:8443", true},
        {"GET", "http://api.test:443", false}, {"GET", "https://api.test:8080", false},
        {"GET", "https://x.api.test", false},  {"TRACE", "https://api.test", false},
    };
    AUTO(config_free) struct config config = {0};
    load(&config, "");
    EACH (row, rows) {
        struct request request = request_of(row->url);
        request.method = str_of(row->method);
        check(policy_injects(config.credentials.items[0], &request) == row->injects, "%s",
              row->url);
    }
}

TEST(credential_hosts_and_listed_ones_are_inspected_unless_exempt) {
    static const struct {
        const char *url;
        bool inspects;
    } rows[] = {{"tls://api.test", true},
                {"tls://api.test:8443", false},
                {"tls://x.a.test", true},
                {"tls://pinned.a.test", false},
                {"tls://b.test", false}};
    AUTO(config_free) struct config config = {0};
    load(&config, "inspect: '*.a.test', no_inspect: [pinned.a.test, api.test:8443]");
    EACH (row, rows) {
        struct request tunnel = request_of(row->url);
        check(policy_inspects(config.profiles.items[0], &tunnel) == row->inspects, "%s", row->url);
    }
}

static bool passes_tls_as_it_is(const struct config *config, const char *url) {
    struct policy_result result = judge(config, url, "8.8.8.8");
    struct request tunnel = request_of(url);
    return !verdict_blocks(result.verdict) &&
           (result.is_raw || !policy_inspects(config->profiles.items[0], &tunnel));
}

TEST(a_profile_inspects_all_exactly_if_no_tunnel_passes_unread) {
    static const char *const networks[] = {"",
                                           "default: audit",
                                           "allow: a.test:5000",
                                           "ports: [443, 5000]",
                                           "inspect: b.test",
                                           "allow: {host: a.test, private: true}",
                                           "allow_ranges: 127.0.0.0/8",
                                           "no_inspect: a.test",
                                           "no_inspect: '*'",
                                           "direct: 'tcp://a.test:5000'",
                                           "host_ports: [5000]"};
    EACH (network, networks) {
        AUTO(config_free) struct config config = {0};
        load(&config, *network);
        struct profile *profile = config.profiles.items[0];
        for (int variant = 0; variant < 4; variant++) {
            bool has_unread = false;
            profile->confines = variant & 1;
            profile->reports_only = variant & 2;
            EACH_WORD (url, "tls://a.test tls://c.test tcp://a.test:5000 tcp://localhost:5000")
                has_unread |= passes_tls_as_it_is(&config, arena_copy(&scratch, url));
            check(policy_inspects_all(profile) == !has_unread, "%s, %d", *network, variant);
        }
    }
}

TEST(a_direct_rule_is_exact_and_opens_no_address) {
    static const struct story rows[] = {
        {"direct: 'ssh://a.test'", "tcp://a.test:22", "8.8.8.8", "direct_granted 8.8.8.8"},
        {"direct: 'ssh://a.test', default: deny", "ssh://a.test", NULL, "direct_granted ?"},
        {"direct: 'ssh://a.test'", "redis://a.test:22", NULL, "direct_grant_required"},
        {"direct: 'ssh://a.test'", "http://a.test:22", NULL, "direct_grant_required"},
        {"direct: 'ssh://a.test'", "ssh://a.test:23", NULL, "direct_grant_required"},
        {"direct: 'ssh://a.test'", "ssh://x.a.test", NULL, "direct_grant_required"},
        {"", "ssh://a.test:443", NULL, "direct_grant_required"},
        {"direct: 'ssh://a.test', deny: a.test", "ssh://a.test", NULL, "host_denied"},
        {"direct: 'ssh://a.test'", "ssh://a.test", "10.0.0.1", "private_address"},
        {"direct: 'ssh://a.test'", "ssh://a.test", "169.254.169.254", "metadata_address"},
        {"direct: 'tcp://a.test:443', default: deny", "https://a.test", NULL, "host_not_allowed"},
    };
    EACH (row, rows) check_story(row);
}

TEST(only_some_refusals_can_be_lifted) {
    static const struct {
        const char *network, *url, *dns;
        enum needed_grant needed_grant;
        bool may_ask, may_resolve;
    } rows[] = {
        {"", "tcp://a.test:22", NULL, NEEDS_DIRECT_GRANT, true, true},
        {"default: ask", "tcp://a.test:22", NULL, NEEDS_DIRECT_GRANT, true},
        {"default: deny", "tcp://a.test:22", NULL, NEEDS_DIRECT_GRANT},
        {"default: ask", "http://a.test", NULL, NEEDS_HOST_GRANT, true},
        {"", "tcp://a.test:22", "10.0.0.1", NEEDS_PRIVATE_GRANT, true},
        {"default: ask, read_only: true", "PUT http://a.test"},
        {"default: ask", "http://10.0.0.1"},
        {"default: deny", "tcp://10.0.0.1:22"},
        {"deny_ranges: 10.0.0.0/8", "tcp://10.0.0.1:22"},
        {"", "tcp://10.0.0.1:443"},
        {"", "tcp://127.0.0.1:3128"},
        {"", "tcp://169.254.169.254:22"},
        {"", "tcp://a.test:22", "10.0.0.1 169.254.169.254"},
    };
    EACH (row, rows) {
        AUTO(config_free) struct config config = {0};
        load(&config, row->network);
        struct policy_result got = judge(&config, row->url, row->dns);
        check(verdict_blocks(got.verdict) && got.needed_grant == row->needed_grant &&
                  got.may_ask == row->may_ask && got.may_resolve == row->may_resolve,
              "%s under {%s}", row->url, row->network);
    }
}

TEST(the_most_specific_host_limits_methods) {
#define READS "{host: x.a.test, methods: get}"
    static const struct story rows[] = {
        {"allow: " READS, "HEAD http://x.a.test", NULL, "allowed ?"},
        {"allow: " READS, "POST http://x.a.test/r.git/git-upload-pack", NULL, "allowed ?"},
        {"allow: " READS, "POST http://x.a.test/a;/git-upload-pack", NULL, "method_denied"},
        {"allow: " READS, "http://x.a.test/?a&_%6dethod=put", NULL, "method_denied"},
        {"allow: [" READS ", '*.a.test']", "PUT http://x.a.test", NULL, "method_denied"},
        {"allow: [" READS ", {host: x.a.test, paths: /a}]", "PUT http://x.a.test/a", NULL,
         "allowed ?"},
        {"allow: [x.a.test, {host: '*', read_only: true}]", "PUT http://x.a.test", NULL,
         "allowed ?"},
        {"allow: " READS, "tcp://x.a.test:443", NULL, "allowed ?"},
        {"allow: " READS ", no_inspect: '*'", "tcp://x.a.test:443", NULL, "method_denied"},
        {"deny: {host: a.test, methods: DELETE}", "delete http://a.test", NULL, "method_denied"},
        {"deny: {host: a.test, methods: DELETE}", "tcp://a.test:443", NULL, "allowed ?"},
        {"read_only: true, allow: a.test", "POST http://a.test", NULL, "method_denied"},
        {"read_only: true, allow: {host: a.test, methods: POST}", "POST http://a.test", NULL,
         "allowed ?"},
    };
    EACH (row, rows) check_story(row);
}

static void check_paths(const char *network, const char *paths, const char *wanted) {
    EACH_WORD (path, paths)
        check_story(&(struct story){
            network, arena_printf(&scratch, "http://a.test%.*s", STR_ARG(path)), NULL, wanted});
}

TEST(no_spelling_of_a_path_crosses_a_rules_border) {
    const char *allow =
        "allow: {host: a.test, paths: ['/repos/*', '/p/*/issues', '/@scope/*', '/@b%2fc']}";
    check_paths(
        allow,
        "/repos/ /repos/a/b //repos//a /./repos/a /%72epos/a /repos/a/../b /repos/a%2fb /repos/..a "
        "/repos/a;b /p/a%2Fb/issues /@scope%2fname /@scope%2Fname/1.0 /@b%2Fc /repos/a?/../..",
        "allowed ?");
    check_paths(allow,
                "/ /repos /Repos/a /repos/.. /repos/../a /repos/%2e%2E/a /repos/.%2e/a "
                "/repos/..%2fa /repos//../a "
                "/repos/a/..%5c..%5cb /repos/..;/a /repos/%252e%252e/a /repos/a%2fb/../../c "
                "/a/../repos/b /repos%2fa "
                "/p/a%2fissues /p/a%00/issues /@scope%2f..%2fa /@scopes%2fname",
                "method_denied");
    const char *deny = "deny: {host: a.test, paths: ['/admin/*', /key]}";
    check_paths(deny,
                "/admin /admin/a //admin/a /a/../admin/b /%61dmin/a /ADMIN/a /admin%2fa /admin;x/a "
                "/admin/../a "
                "/a/%2e%2e/key /key/ /key%00.png /a//../key",
                "method_denied");
    check_paths(deny, "/ /admins /a/admin/b /keys", "allowed ?");
}

TEST(a_zeroed_verdict_or_profile_refuses) {
    assert_true(verdict_blocks((struct verdict){0}));
    struct request request = request_of("http://a.test");
    struct policy_result result;
    policy_judge(&(struct profile){0}, &(struct machine){0}, &request, NULL, &result);
    assert_int_equal(result.verdict.reason, REASON_HOST_NOT_ALLOWED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_refused_name_needs_no_answer),
        IN_FOLDER(reasons_come_in_a_fixed_order),
        IN_FOLDER(deny_wins_and_wildcards_stop_at_labels),
        IN_FOLDER(only_the_vetted_part_of_an_answer_may_be_dialed),
        IN_FOLDER(allow_ranges_opens_and_deny_ranges_wins),
        IN_FOLDER(a_port_must_be_listed_or_named_by_an_allow_rule),
        IN_FOLDER(the_machines_own_addresses_are_private),
        IN_FOLDER(no_setting_opens_the_brokers_listeners),
        IN_FOLDER(metadata_is_shut_under_every_config),
        IN_FOLDER(a_verdict_names_the_most_specific_rule),
        IN_FOLDER(a_credential_goes_only_over_tls_to_its_exact_host_and_port),
        IN_FOLDER(credential_hosts_and_listed_ones_are_inspected_unless_exempt),
        IN_FOLDER(a_profile_inspects_all_exactly_if_no_tunnel_passes_unread),
        IN_FOLDER(a_direct_rule_is_exact_and_opens_no_address),
        IN_FOLDER(only_some_refusals_can_be_lifted),
        IN_FOLDER(the_most_specific_host_limits_methods),
        IN_FOLDER(no_spelling_of_a_path_crosses_a_rules_border),
        IN_FOLDER(a_zeroed_verdict_or_profile_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
