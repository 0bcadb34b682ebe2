#include "proto/reference.h"
#include "support.h"

/* The examples of RFC 3986, 5.4, less their fragments; then bytes that need an escape. */
TEST(a_reference_is_resolved_against_its_base) {
    static const char *const rows[][2] = {
        {"g", "http://a/b/c/g"},
        {"./g", "http://a/b/c/g"},
        {"g/", "http://a/b/c/g/"},
        {"/g", "http://a/g"},
        {"//g", "http://g/"},
        {"?y", "http://a/b/c/d;p?y"},
        {"g?y#s", "http://a/b/c/g?y"},
        {"#s", "http://a/b/c/d;p?q"},
        {"", "http://a/b/c/d;p?q"},
        {".", "http://a/b/c/"},
        {"..", "http://a/b/"},
        {"../g", "http://a/b/g"},
        {"../../../g", "http://a/g"},
        {"/../g", "http://a/g"},
        {"g..", "http://a/b/c/g.."},
        {"g/../h", "http://a/b/c/h"},
        {"g?y/../x", "http://a/b/c/g?y/../x"},
        {"https://z:1//y", "https://z:1//y"},
        {"/a b\r\n?\xc3\xa9", "http://a/a%20b%0D%0A?%C3%A9"},
        {"/%2e%2f", "http://a/%2e%2f"},
    };
    AUTO(arena_free) struct arena arena = {0};
    EACH (row, rows)
        check_text(reference_resolve(&arena, STR("http://a/b/c/d;p?q"), str_of((*row)[0])),
                   (*row)[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_reference_is_resolved_against_its_base)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
