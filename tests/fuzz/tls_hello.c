/* Once the parser has an answer, more bytes never change it. */
#include "proto/tls_hello.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str in = {(const char *)data, size};
    struct host name, early_name, again;
    enum parse result = tls_hello_parse(in, &name);
    require(result != PARSE_MORE || size < TLS_HELLO_MAX);
    if (result == PARSE_OK && name.len)
        require(host_parse(host_view(&name), &again) && host_eq(&name, &again));
    for (size_t len = 0; len < size; len += 1 + size / 16) {
        enum parse early = tls_hello_parse(str_first(in, len), &early_name);
        require(early == PARSE_MORE || early == result);
        require(early != PARSE_OK || host_eq(&early_name, &name));
    }
    return 0;
}
