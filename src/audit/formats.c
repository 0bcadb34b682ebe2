#include "audit/formats.h"

#include <inttypes.h>

#include "audit/describe.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

#define OCSF_VERSION "1.4.0"

static bool is_blocked(const struct record *event) { return str_eq(event->decision, STR("block")); }

bool event_is_traffic(const struct record *event) {
    bool is_child = event->operation.len && !str_eq(event->protocol, STR("dns"));
    return event->host.len && !is_child && !str_eq(event->source, STR("admin")) &&
           !str_eq(event->decision, STR("diagnostic"));
}

void csv_add_header(struct buf *out) {
#define AS_COLUMN(id, name) "," #name
    buf_add(out, STR("seq,time" RECORD_FIRST_TEXTS(AS_COLUMN)));
    buf_add(out, STR(",port,status,bytes_in,bytes_out,duration_ms" RECORD_LATER_TEXTS(
                     AS_COLUMN) "\r\n"));
}

/* A spreadsheet takes a cell for a formula by its first character. Some divide cells at semicolons
 * whatever the quotes say, so the text after one is guarded too. */
static void csv_add_text(struct buf *out, struct str text) {
    buf_add_char(out, ',');
    if (!text.len) return;
    AUTO(buf_free) struct buf printable = buf_with_limit(MIB);
    text_add_printable(&printable, text);
    buf_add_char(out, '"');
    bool is_start = true;
    for (const char *at = buf_text(&printable); *at; at++) {
        if (is_start && char_in(*at, "=+-@")) buf_add_char(out, '\'');
        if (*at == '"') buf_add_char(out, '"');
        buf_add_char(out, *at);
        is_start = *at == ';' || (is_start && char_in(*at, " \""));
    }
    buf_add_char(out, '"');
}

static void csv_add_number(struct buf *out, uint64_t number, bool is_known) {
    buf_add_char(out, ',');
    if (is_known) buf_printf(out, "%" PRIu64, number);
}

void csv_add_event(struct buf *out, const struct record *event) {
    char time[CLOCK_TEXT_SIZE];
    buf_printf(out, "%" PRIu64 ",%s", event->seq, clock_format(event->time_ms, time));
#define ADD_CELL(id, name) csv_add_text(out, event->name);
    RECORD_FIRST_TEXTS(ADD_CELL)
    csv_add_number(out, event->port, event->port);
    csv_add_number(out, event->status, event->status);
    csv_add_number(out, event->bytes_in, !event->awaits_outcome);
    csv_add_number(out, event->bytes_out, !event->awaits_outcome);
    csv_add_number(out, event->duration_ms, !event->awaits_outcome);
    RECORD_LATER_TEXTS(ADD_CELL)
    buf_add(out, STR("\r\n"));
}

/* Spaces divide Squid's fields. */
static void squid_add_word(struct buf *out, struct str text, const char *if_empty) {
    if (!text.len) buf_add(out, str_of(if_empty));
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if (c <= ' ' || c > '~' || c == '"') buf_printf(out, "%%%02X", c);
        else buf_add_char(out, (char)c);
    }
}

static bool is_request(const struct record *event) {
    return event->method.len && !str_eq(event->method, STR("CONNECT"));
}

static void add_url(struct buf *out, const struct record *event) {
    AUTO(buf_free) struct buf host = buf_with_limit(2 * RECORD_TEXT_MAX);
    event_add_host(&host, event);
    if (is_request(event)) {
        squid_add_word(out, event->protocol, "http");
        buf_add(out, STR("://"));
    }
    squid_add_word(out, buf_view(&host), "");
    if (!is_request(event) || event->port != (str_eq(event->protocol, STR("https")) ? 443U : 80U))
        buf_printf(out, ":%" PRIu64, event->port);
    if (is_request(event)) squid_add_word(out, event->path, "/");
}

void squid_add_event(struct buf *out, const struct record *event) {
    if (!event_is_traffic(event)) return;
    uint64_t end_ms = event->time_ms + event->duration_ms;
    const char *result = is_blocked(event) ? "DENIED" : is_request(event) ? "MISS" : "TUNNEL";
    buf_printf(out, "%" PRIu64 ".%03" PRIu64 " %6" PRIu64 " ", end_ms / SECOND_MS,
               end_ms % SECOND_MS, event->duration_ms);
    squid_add_word(out, event->client_address, "0.0.0.0");
    buf_printf(out, " TCP_%s/%03" PRIu64 " %" PRIu64 " ", result, event->status, event->bytes_in);
    squid_add_word(out, event->method, "CONNECT");
    buf_add_char(out, ' ');
    add_url(out, event);
    buf_add_char(out, ' ');
    squid_add_word(out, event->subject, "-");
    bool was_dialed = !is_blocked(event) && event->address.len;
    buf_add(out, str_of(was_dialed ? " HIER_DIRECT/" : " HIER_NONE/"));
    squid_add_word(out, was_dialed ? event->address : STR(""), "-");
    buf_add(out, STR(" -\n"));
}

/* OCSF has no nulls: what does not apply is left out, and "o*" leaves out a NULL. */
static json_t *text_or_none(struct str text) { return text.len ? json_text(text) : NULL; }

static json_t *number_or_none(uint64_t number, bool is_known) {
    return is_known ? json_integer((json_int_t)number) : NULL;
}

static void ocsf_classify(json_t *object, int class, int activity) {
    json_object_update_new(object,
                           json_pack("{sisisisi}", "category_uid", class / 1000, "class_uid", class,
                                     "activity_id", activity, "type_uid", 100 * class + activity));
}

static void ocsf_add_http(json_t *object, const struct record *event) {
    static const char *const methods[] = {"CONNECT", "DELETE", "GET", "HEAD",
                                          "OPTIONS", "POST",   "PUT", "TRACE"};
    int activity = 99;
    for (size_t i = 0; i < COUNT(methods); i++)
        if (str_eq(event->method, str_of(methods[i]))) activity = (int)i + 1;
    ocsf_classify(object, 4002, activity);
    json_object_set_new(object, "activity_name", json_text(event->method));
    AUTO(buf_free) struct buf url = buf_with_limit(MIB);
    add_url(&url, event);
    json_object_set_new(object, "http_request",
                        json_pack("{so*s{ssso*so*}}", "http_method",
                                  activity == 99 ? NULL : json_text(event->method), "url",
                                  "url_string", buf_text(&url), "scheme",
                                  text_or_none(event->protocol), "path",
                                  text_or_none(event->path)));
    if (event->status)
        json_object_set_new(object, "http_response",
                            json_pack("{sI}", "code", (json_int_t)event->status));
}

static void ocsf_add_network(json_t *object, const struct record *event) {
    json_object_set_new(object, "dst_endpoint",
                        json_pack("{soso*so*}", "hostname", json_text(event->host), "ip",
                                  text_or_none(event->address), "port",
                                  number_or_none(event->port, event->port)));
    if (event->subject.len)
        json_object_set_new(object, "src_endpoint",
                            json_pack("{soso*}", "name", json_text(event->subject), "ip",
                                      text_or_none(event->client_address)));
    if (!event->awaits_outcome)
        json_object_set_new(object, "traffic",
                            json_pack("{sIsI}", "bytes_in", (json_int_t)event->bytes_in,
                                      "bytes_out", (json_int_t)event->bytes_out));
    if (is_request(event)) ocsf_add_http(object, event);
    else ocsf_classify(object, 4001, is_blocked(event) ? 5 : 6); /* Refuse, or Traffic. */
}

void ocsf_add_event(struct buf *out, const struct record *event) {
    json_t *unmapped = json_object();
#define UNMAPPED(X) \
    X(subject)      \
    X(decision)     \
    X(source)       \
    X(backend) X(mode) X(protocol) X(credential) X(program) X(rule) X(host) X(path) X(approval)
#define KEEP_LATER(id, name) KEEP(name)
#define KEEP(name) \
    if (event->name.len) json_object_set_new(unmapped, #name, json_text(event->name));
    UNMAPPED(KEEP)
    RECORD_LATER_TEXTS(KEEP_LATER)
    int severity = is_blocked(event) ? 3 : str_eq(event->decision, STR("allow")) ? 1 : 2;
    json_t *object = must_have(
        json_pack("{sIsi so*so*so* so s{ss s[s] sI so* s{ssssss}}}", "time",
                  (json_int_t)event->time_ms, "severity_id", severity, "status_code",
                  text_or_none(event->reason), "message", text_or_none(event->detail), "duration",
                  number_or_none(event->duration_ms, !event->awaits_outcome), "unmapped", unmapped,
                  "metadata", "version", OCSF_VERSION, "profiles", "security_control", "sequence",
                  (json_int_t)event->seq, "correlation_uid", text_or_none(event->run), "product",
                  "name", PACKAGE_NAME, "vendor_name", PACKAGE_NAME, "version", PACKAGE_VERSION));
    /* For both: 0 is Unknown, 1 Allowed, and 2 Denied or Blocked. */
    int action = str_eq(event->decision, STR("diagnostic")) ? 0 : is_blocked(event) ? 2 : 1;
    json_object_update_new(object,
                           json_pack("{sisi}", "action_id", action, "disposition_id", action));
    if (event_is_traffic(event)) ocsf_add_network(object, event);
    else ocsf_classify(object, 0, 0); /* Base Event. */
    json_add_line(out, object);
}
