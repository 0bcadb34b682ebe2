/* Any file is a manifest whose values are all checked, or an error that names its place. */
#include "skill/manifest.h"
#include "fuzz.h"
#include "skill/inputs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str text = {(const char *)data, size};
    AUTO(arena_free) struct arena arena = {0};
    struct manifest manifest;
    struct error err;
    if (!manifest_parse(&manifest, "SKILL.md", text, &arena, &err)) {
        require(str_starts(str_of(err.text), STR("SKILL.md:")));
        return 0;
    }
    require(*manifest.name && manifest.timeout_ms && !manifest.runtime == !manifest.entry);
    for (size_t i = 0; i < manifest.credentials.count; i++) {
        const struct credential_claim *claim = &manifest.credentials.items[i];
        require(claim->id && claim->hosts.count);
        require(!claim->prefix || !strpbrk(claim->prefix, "\r\n\""));
        for (size_t j = 0; j < claim->hosts.count; j++) {
            struct host host;
            uint16_t port;
            require(authority_parse(str_of(claim->hosts.items[j]), &host, &port) && port);
        }
    }

    /* The last line serves as the arguments. */
    struct strings given = {0};
    for (struct str rest = str_after_last(text, '\n'); rest.len;)
        ARENA_PUSH(&arena, &given, arena_copy(&arena, str_take(&rest, ' ')));
    struct inputs inputs;
    if (!inputs_read(&inputs, &manifest, &given, &arena, &err)) return 0;
    require(inputs.words.count <= given.count);
    for (size_t i = 0; i < manifest.parameters.count; i++)
        require(inputs.values[i] || !manifest.parameters.items[i].required.value);
    return 0;
}
