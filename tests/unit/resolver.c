/* What a lookup says when c-ares cannot be set up. No query is ever sent. */
#include "net/resolver.h"

#include <ares.h>

#include "support.h"

static int setup_status;

/* Newer versions take the options as const, so this stands in under a name of its own. */
int fail_setup(void) __asm__("ares_init_options");
int fail_setup(void) { return setup_status; }

static void stay_idle(UNUSED struct task *task) {}

static void check_failure(int status, const char *words) {
    struct loop loop = {0};
    struct task task;
    struct lookup lookup = {0};
    const struct endpoints servers = {0};
    const struct host host = host_of(STR("example.com"));
    setup_status = status;
    assert_true(loop_init(&loop));
    task_init(&task, &loop, stay_idle);
    struct resolver *resolver = must_have(resolver_new(&loop, &servers));
    lookup_start(&lookup, resolver, &host, DNS_A, &task);
    assert_int_equal(lookup.progress, PROGRESS_FAILED);
    check_has(lookup.failure, words);
    resolver_free(resolver);
    task_end(&task);
    loop_free(&loop);
}

TEST(a_query_that_cannot_start_names_its_cause) {
    check_failure(ARES_ENOMEM, "no memory");
    check_failure(ARES_EFILE, "settings could not be read");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_query_that_cannot_start_names_its_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
