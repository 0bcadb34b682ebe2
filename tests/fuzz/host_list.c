/* A list file either loads or names one of its lines, and what loads finds a name added after it.
 */
#include "policy/host_list.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(host_list_free) struct host_list list = {0};
    struct error err;
    size_t line;
    if (!host_list_add_lines(&list, (struct str){(const char *)data, size}, &line, &err)) {
        require(line >= 1 && line <= size);
        return 0;
    }
    require(list.count <= size && host_list_add(&list, STR(".Last.example:8"), &err));
    host_list_seal(&list);
    require(host_list_has(&list, PATTERN_EXACT, STR("last.example"), 8) &&
            host_list_has(&list, PATTERN_BELOW, STR("last.example"), 8) &&
            host_list_has_on_some_port(&list, PATTERN_BELOW, STR("last.example")) &&
            !host_list_has(&list, PATTERN_ANY, STR("last.example"), 8));
    return 0;
}
