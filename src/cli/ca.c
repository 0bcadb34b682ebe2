#include "net/ca.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/output.h"

static int run(struct call *call) {
    AUTO(ca_free) struct ca ca = {0};
    AUTO(buf_free) struct buf pem = buf_with_limit(MIB);
    if (!ca_open(&ca, call->config.state_dir, &call->err)) return call_fail(call);
    ca_write_certificate(&ca, &pem);
    const char *path = arena_printf(&call->arena, "%s/ca/ca.crt", call->config.state_dir);
    if (call->json)
        output_json(
            json_pack("{soss}", "path", json_text(str_of(path)), "certificate", buf_text(&pem)));
    else fputs(buf_text(&pem), stdout);
    return EXIT_SUCCESS;
}

const struct command command_ca = {
    .name = "ca",
    .usage = "",
    .summary = "Print the certificate that clients of serve must trust",
    .run = run,
};
