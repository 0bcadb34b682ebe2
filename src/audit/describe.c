#include "audit/describe.h"

#include <inttypes.h>

#include "audit/runs.h"
#include "base/clock.h"

void event_add_host(struct buf *out, const struct record *event) {
    bool is_v6 = str_has(event->host, ':');
    buf_printf(out, "%s%.*s%s", is_v6 ? "[" : "", STR_ARG(event->host), is_v6 ? "]" : "");
}

void event_add_origin(struct buf *out, const struct record *event) {
    bool is_usual_port = (event->port == 80 && str_eq(event->protocol, STR("http"))) ||
                         (event->port == 443 && str_eq(event->protocol, STR("https")));
    if (event->protocol.len) buf_printf(out, "%.*s://", STR_ARG(event->protocol));
    event_add_host(out, event);
    if (event->port && !is_usual_port) buf_printf(out, ":%" PRIu64, event->port);
}

void event_describe(struct buf *out, const struct record *event) {
    size_t start = out->len;
    if (event->method.len) buf_printf(out, "%.*s ", STR_ARG(event->method));
    if (event->host.len) {
        event_add_origin(out, event);
    } else if (event->command.len || event->program.len) {
        /* A run's path is its workspace, which must not read as an argument. */
        bool is_run = str_in(event->backend, RUN_BACKEND " " UNDO_BACKEND);
        buf_add(out, event->command.len ? event->command : event->program);
        if (event->path.len) buf_add(out, str_of(is_run ? " in " : " "));
    } else if (event->operation.len) {
        buf_printf(out, "%.*s%s", STR_ARG(event->operation),
                   event->path.len || event->object.len ? " " : "");
        if (!event->path.len) buf_add(out, event->object);
    } else if (str_eq(event->backend, STR("policy"))) {
        buf_add(out, event->rule);
    }
    buf_add(out, event->path);
    if (event->host.len && event->operation.len)
        buf_printf(out, " %.*s", STR_ARG(event->operation));
    if (event->host.len && event->operation.len && event->object.len)
        buf_printf(out, " %.*s", STR_ARG(event->object));
    if (event->credential.len) buf_printf(out, " +%.*s", STR_ARG(event->credential));
    if (event->address.len && !str_eq(event->address, event->host) &&
        str_eq(event->decision, STR("block")))
        buf_printf(out, " at %.*s", STR_ARG(event->address));
    if (event->outcome_of)
        buf_printf(out, " ended after %" PRIu64 " s", event->duration_ms / SECOND_MS);
    if (event->detail.len)
        buf_printf(out, "%s(%.*s)", out->len > start ? " " : "", STR_ARG(event->detail));
}
