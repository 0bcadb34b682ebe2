/* Each remote is on a web server, and lies in the text. */
#include "proto/git_config.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str text = {(const char *)data, size};
    struct git_config config = {text};
    for (struct url url; git_config_next_remote(&config, &url);)
        require(protocol_is_http(url.protocol) && url.host.len && url.port &&
                lies_within(url.target, text));
    return 0;
}
