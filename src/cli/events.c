#include "cli/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/output.h"
#include "proto/url.h"

#define NARROW 120 /* A terminal under this gets no date, subject or status. */

struct printer printer_make(bool json) {
    const char *no_colour = getenv("NO_COLOR");
    size_t width = output_width();
    return (struct printer){.json = json,
                            .width = width,
                            .colours = width && !(no_colour && *no_colour),
                            .text = buf_with_limit(GIB)};
}

static json_t *json_count(uint64_t number, bool is_known) {
    return is_known ? json_integer((json_int_t)number) : json_null();
}

static json_t *to_json(const struct record *event) {
    char time[CLOCK_TEXT_SIZE];
    json_t *object = json_pack("{sIss}", "seq", (json_int_t)event->seq, "time",
                               clock_format(event->time_ms, time));
#define ADD_TEXT(id, name) json_object_set_new(object, #name, json_text(event->name));
    RECORD_TEXTS(ADD_TEXT)
    json_object_set_new(object, "port", json_count(event->port, event->port));
    json_object_set_new(object, "status", json_count(event->status, event->status));
    json_object_set_new(object, "bytes_in", json_count(event->bytes_in, !event->awaits_outcome));
    json_object_set_new(object, "bytes_out", json_count(event->bytes_out, !event->awaits_outcome));
    json_object_set_new(object, "duration_ms",
                        json_count(event->duration_ms, !event->awaits_outcome));
    json_object_set_new(object, "outcome_of", json_count(event->outcome_of, event->outcome_of));
    return object;
}

static void describe(struct buf *out, const struct record *event) {
    if (event->method.len) buf_printf(out, "%.*s ", STR_ARG(event->method));
    if (event->host.len) {
        bool v6 = str_has(event->host, ':');
        bool is_usual_port = (event->port == 80 && str_eq(event->protocol, STR("http"))) ||
                             (event->port == 443 && str_eq(event->protocol, STR("https")));
        if (event->protocol.len) buf_printf(out, "%.*s://", STR_ARG(event->protocol));
        buf_printf(out, "%s%.*s%s", v6 ? "[" : "", STR_ARG(event->host), v6 ? "]" : "");
        if (event->port && !is_usual_port) buf_printf(out, ":%" PRIu64, event->port);
    } else if (event->program.len) {
        buf_printf(out, "%.*s%s", STR_ARG(event->program), event->path.len ? " " : "");
    }
    buf_add(out, event->path);
    if (event->credential.len) buf_printf(out, " +%.*s", STR_ARG(event->credential));
    if (event->address.len && !str_eq(event->address, event->host) &&
        str_eq(event->decision, STR("block")))
        buf_printf(out, " at %.*s", STR_ARG(event->address));
    if (event->outcome_of)
        buf_printf(out, " ended after %" PRIu64 " s", event->duration_ms / SECOND_MS);
    if (event->detail.len) buf_printf(out, "%s(%.*s)", out->len ? " " : "", STR_ARG(event->detail));
}

static void add_cell(struct buf *row, struct str text, size_t width) {
    size_t end = row->len + width;
    text_add_printable(row, text.len ? text : STR("-"));
    while (row->len < end && !row->failed) buf_add_char(row, ' ');
    if (width) buf_add(row, STR("  "));
}

static void add_row(struct printer *printer, const struct record *event, struct str time,
                    struct str status, struct str what) {
    AUTO(buf_free) struct buf row = buf_with_limit(MIB);
    bool is_narrow = printer->width && printer->width < NARROW;
    add_cell(&row, is_narrow && time.len > 11 ? str_skip(time, 11) : time, is_narrow ? 8 : 19);
    add_cell(&row, event->decision, 8);
    add_cell(&row, event->reason, is_narrow ? 16 : 21);
    if (!is_narrow) add_cell(&row, event->subject, 10);
    if (!is_narrow) add_cell(&row, status, 6);
    add_cell(&row, what, 0);
    if (printer->width > 3 && row.len > printer->width) {
        size_t len = printer->width - 3;
        while (len && (row.data[len] & 0xc0) == 0x80) len--;
        buf_truncate(&row, len);
        buf_add(&row, STR("..."));
    }
    bool is_red = printer->colours && str_eq(event->decision, STR("block"));
    buf_printf(&printer->text, "%s%s%s\n", is_red ? "\033[31m" : "", buf_text(&row),
               is_red ? "\033[0m" : "");
}

void printer_add(struct printer *printer, const struct record *event) {
    if (printer->json) {
        output_add_json(&printer->text, to_json(event));
        return;
    }
    if (!printer->has_header)
        add_row(printer,
                &(struct record){.decision = STR("DECISION"),
                                 .reason = STR("REASON"),
                                 .subject = STR("SUBJECT")},
                STR("UTC"), STR("STATUS"), STR("WHAT"));
    printer->has_header = true;
    AUTO(buf_free) struct buf what = buf_with_limit(MIB);
    char time[CLOCK_TEXT_SIZE], status[24] = "";
    describe(&what, event);
    if (event->status) snprintf(status, sizeof status, "%" PRIu64, event->status);
    add_row(printer, event, str_first(str_of(clock_format(event->time_ms, time)), 19),
            str_of(status), buf_view(&what));
}

bool printer_flush(struct printer *printer) {
    fwrite(buf_text(&printer->text), 1, printer->text.len, stdout);
    buf_truncate(&printer->text, 0);
    return fflush(stdout) == 0 && !ferror(stdout);
}

void printer_free(struct printer *printer) { buf_free(&printer->text); }
