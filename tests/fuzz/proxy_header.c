/* Once the parser has an answer, more bytes never change it, and it has one within its limit. */
#include "proto/proxy_header.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str text = {(const char *)data, size}, rest = text;
    struct proxy_header whole, part;
    enum parse result = proxy_header_parse(&rest, &whole);
    require((result == PARSE_OK) == (rest.len < size));
    require(result != PARSE_MORE || size < PROXY_HEADER_MAX);
    for (size_t len = 0; len < MIN(size, PROXY_HEADER_MAX); len++) {
        struct str in = str_first(text, len);
        enum parse early = proxy_header_parse(&in, &part);
        require(early == PARSE_MORE || early == result);
        require((early == PARSE_OK) == (result == PARSE_OK && len >= size - rest.len));
        if (early == PARSE_OK)
            require(part.has_source == whole.has_source && ip_eq(&part.source, &whole.source) &&
                    len - in.len == size - rest.len);
    }
    return 0;
}
