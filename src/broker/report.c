#include "broker/report.h"

#include "config/mask.h"

static void add_verdict(struct record *record, const struct passage *passage) {
    const struct verdict *verdict = &passage->judgement.verdict;
    record->decision = str_of(decision_name(verdict->decision));
    record->reason = str_of(reason_info[verdict->reason].code);
    record->rule = str_of(verdict->rule);
}

static void add_findings(struct record *record, const struct passage *passage,
                         char address[IP_TEXT_SIZE]) {
    record->protocol = str_of(protocol_name(passage->request.protocol));
    record->detail = str_of(passage->detail);
    record->status = passage->status;
    if (passage->has_address) record->address = str_of(ip_format(&passage->address, address));
}

/* The ids, with commas between them. */
static struct str name_loan(const struct loan *loan, char *out, size_t size) {
    size_t len = 0;
    for (size_t i = 0; i < loan->count && len + 2 < size; i++) {
        if (i) out[len++] = ',';
        str_copy(out + len, size - len, str_of(loan->items[i]->id));
        len += strlen(out + len);
    }
    return (struct str){out, len};
}

struct decision_text {
    char method[64], host[HOST_MAX + 1], path[RECORD_TEXT_MAX], address[IP_TEXT_SIZE],
        credentials[256];
};

/* The record borrows from *text. */
static struct record describe(const struct passage *passage, struct decision_text *text) {
    const struct broker *broker = passage->worker->broker;
    const struct secrets *secrets = &broker->config->secrets;
    const struct request *request = &passage->request;
    const struct profile *profile = passage->client ? passage->client->profile : NULL;
    struct record record = {
        .time_ms = clock_wall_ms(),
        .run = str_of(broker->run),
        .subject = str_of(passage->client ? passage->client->subject : broker->anonymous.subject),
        .source = str_of(broker->source),
        .mode = str_of(profile && profile->confines ? mode_name(profile->confinement.mode) : NULL),
        .backend = str_of(passage->backend),
        .method = mask_text(secrets, request->method, text->method, sizeof text->method),
        .host = mask_text(secrets, host_view(&request->host), text->host, sizeof text->host),
        .port = request->port,
        .path = mask_text(secrets, url_path(request->target), text->path, sizeof text->path),
        .credential = name_loan(&passage->loan, text->credentials, sizeof text->credentials),
    };
    if (!record.path.len && protocol_is_http(request->protocol) &&
        !str_eq(request->method, STR("CONNECT")) && request->method.len)
        record.path = STR("/");
    add_verdict(&record, passage);
    add_findings(&record, passage, text->address);
    return record;
}

static void show_refusal(const struct passage *passage) {
    const struct broker *broker = passage->worker->broker;
    if (!broker->on_refusal || !verdict_blocks(passage->judgement.verdict)) return;
    struct decision_text text;
    struct record record = describe(passage, &text);
    broker->on_refusal(broker->refusal_context, &record);
}

uint64_t report_decision(const struct passage *passage, bool awaits_outcome) {
    struct decision_text text;
    struct record record = describe(passage, &text);
    record.awaits_outcome = awaits_outcome;
    show_refusal(passage);
    return recorder_write(passage->worker->broker->recorder, passage->worker->number, &record, 0);
}

void report_outcome(const struct passage *passage) {
    const struct worker *worker = passage->worker;
    char address[IP_TEXT_SIZE];
    struct record record = {
        .time_ms = clock_wall_ms(),
        .bytes_in = passage->bytes_in,
        .bytes_out = passage->bytes_out,
        .duration_ms = worker->loop.now_ms - passage->started_ms,
    };
    if (gate_has_failed(passage)) add_verdict(&record, passage);
    show_refusal(passage);
    add_findings(&record, passage, address);
    recorder_write(worker->broker->recorder, worker->number, &record, passage->ticket);
}
