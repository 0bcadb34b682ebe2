#include "approval/text.h"

#include "audit/describe.h"
#include "base/text.h"
#include "base/units.h"

static const char *const client_names[] = {"gone", "refused", "waiting"};

static void set_text(json_t *object, const char *key, struct str text) {
    AUTO(buf_free) struct buf printable = buf_with_limit(8 * RECORD_TEXT_MAX);
    text_add_printable(&printable, text);
    json_object_set_new(object, key, text.len ? json_string(buf_text(&printable)) : json_null());
}

json_t *approval_to_json(const struct approval *approval) {
    const struct record *about = &approval->question.about;
    bool is_question = approval->state == APPROVAL_WAITING || approval->state == APPROVAL_DENIED;
    char time[CLOCK_TEXT_SIZE];
    json_t *object = json_pack("{ss}", "id", approval->id);
#define SET(name) set_text(object, #name, about->name)
    SET(reason);
    SET(subject);
    SET(protocol);
    SET(host);
    json_object_set_new(object, "port",
                        about->port ? json_integer((json_int_t)about->port) : json_null());
    SET(address);
    SET(method);
    SET(path);
    SET(detail);
    SET(program);
    SET(command);
    SET(operation);
    SET(object);
    json_object_set_new(object, "size",
                        about->bytes_out ? json_integer((json_int_t)about->bytes_out)
                                         : json_null());
    SET(run);
    if (approval->custody == CUSTODY_QUEUE) SET(node);
    if (approval->custody != CUSTODY_LOCAL) SET(actor);
    set_text(object, "time", str_of(clock_format(about->time_ms, time)));
    set_text(object, "expires",
             str_of(approval->expires_ms ? clock_format(approval->expires_ms, time) : NULL));
    if (approval->state == APPROVAL_WAITING)
        set_text(object, "client", str_of(client_names[approval->client]));
    if (is_question)
        json_object_set_new(object, "count", json_integer((json_int_t)approval->count));
    else set_text(object, "scope", str_of(approval_scope_name(approval->scope)));
    return object;
}

void approval_add_target(struct buf *out, const struct approval *approval) {
    const struct record *about = &approval->question.about;
    if (about->method.len) buf_printf(out, "%.*s ", STR_ARG(about->method));
    if (about->host.len) event_add_origin(out, about);
    else buf_printf(out, "%.*s%s", STR_ARG(about->program), about->path.len ? " " : "");
    buf_add(out, about->path);
    if (about->address.len) buf_printf(out, " at %.*s", STR_ARG(about->address));
    if (about->operation.len)
        buf_printf(out, " %.*s%s%.*s", STR_ARG(about->operation), about->object.len ? " " : "",
                   STR_ARG(about->object));
    if (about->command.len) buf_printf(out, ": %.*s", STR_ARG(about->command));
    if (about->detail.len) buf_printf(out, " (%.*s)", STR_ARG(about->detail));
    if (about->bytes_out) {
        char size[UNITS_SIZE_TEXT_SIZE];
        buf_printf(out, ", %s", units_format_size(about->bytes_out, size));
    }
    if (about->host.len && about->program.len && !about->command.len)
        buf_printf(out, ", from %.*s", STR_ARG(about->program));
    if (approval->custody == CUSTODY_QUEUE)
        buf_printf(out, ", asked on %.*s", STR_ARG(about->node));
}

void approval_add_duration(struct buf *out, const struct approval *approval) {
    char time[CLOCK_TEXT_SIZE];
    if (approval->scope == SCOPE_TIMED)
        buf_printf(out, "until %.19sZ", clock_format(approval->expires_ms, time));
    else if (approval->scope == SCOPE_RUN)
        buf_printf(out, "for %s run", approval->question.asker.len ? "this" : "the next");
    else buf_printf(out, "%s", approval_scope_name(approval->scope));
}
