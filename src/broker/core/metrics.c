#include "broker/core/metrics.h"

#include "base/budget.h"
#include "broker/core/worker.h"

/* The last bucket has no bound. */
static const uint64_t bounds_ms[METRICS_BUCKETS - 1] = {10, 50, 250, 1000, 5000, 30000, 300000};

static void add(_Atomic uint64_t *counter, uint64_t amount) {
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

void metrics_count(struct metrics *metrics, enum reason reason, uint64_t duration_ms,
                   uint64_t bytes_in, uint64_t bytes_out) {
    size_t bucket = 0;
    while (bucket < COUNT(bounds_ms) && duration_ms > bounds_ms[bucket]) bucket++;
    add(&metrics->by_reason[reason], 1);
    add(&metrics->by_duration[bucket], 1);
    add(&metrics->duration_ms, duration_ms);
    add(&metrics->bytes_in, bytes_in);
    add(&metrics->bytes_out, bytes_out);
}

static void sum(const struct broker *broker, struct metrics *total) {
    for (unsigned i = 0; i < broker->worker_count; i++) {
        const struct metrics *part = &broker->workers[i].metrics;
        for (size_t j = 0; j < REASON_COUNT; j++) add(&total->by_reason[j], part->by_reason[j]);
        for (size_t j = 0; j < METRICS_BUCKETS; j++)
            add(&total->by_duration[j], part->by_duration[j]);
        add(&total->duration_ms, part->duration_ms);
        add(&total->bytes_in, part->bytes_in);
        add(&total->bytes_out, part->bytes_out);
    }
}

/* The family that is being written. */
struct metric_family {
    struct buf *out;
    const char *name;
};

static struct metric_family begin(struct buf *out, const char *name, const char *type,
                                  const char *help) {
    buf_printf(out, "# HELP postern_%s %s\n# TYPE postern_%s %s\n", name, help, name, type);
    return (struct metric_family){out, name};
}

static void put(struct metric_family family, uint64_t value) {
    buf_printf(family.out, "postern_%s %ju\n", family.name, (uintmax_t)value);
}

/* No label needs escaping: a subject is a name, and the others are ours. */
static void put_for(struct metric_family family, const char *label, const char *text,
                    uint64_t value) {
    buf_printf(family.out, "postern_%s{%s=\"%s\"} %ju\n", family.name, label, text,
               (uintmax_t)value);
}

static void write_durations(const struct metrics *total, struct buf *out) {
    const char *name = "request_duration_seconds";
    uint64_t count = 0;
    begin(out, name, "histogram", "How long requests and tunnels lasted.");
    for (size_t i = 0; i < METRICS_BUCKETS; i++) {
        count += total->by_duration[i];
        buf_printf(out, "postern_%s_bucket{le=\"", name);
        if (i < COUNT(bounds_ms)) buf_printf(out, "%g", (double)bounds_ms[i] / SECOND_MS);
        else buf_add(out, STR("+Inf"));
        buf_printf(out, "\"} %ju\n", (uintmax_t)count);
    }
    buf_printf(out, "postern_%s_sum %.3f\npostern_%s_count %ju\n", name,
               (double)total->duration_ms / SECOND_MS, name, (uintmax_t)count);
}

/* A series appears with its first event, since most pairs of subject and reason never occur. */
static void put_verdicts(struct metric_family family, const char *subject, enum decision decision,
                         const _Atomic uint64_t counts[REASON_COUNT]) {
    for (size_t i = 0; i < REASON_COUNT; i++)
        if (counts[i])
            buf_printf(family.out, "postern_%s{subject=\"%s\",decision=\"%s\",reason=\"%s\"} %ju\n",
                       family.name, subject, decision_name(decision), reason_info[i].code,
                       (uintmax_t)counts[i]);
}

static void write_quotas(const struct quota_states *quotas, struct buf *out) {
    struct metric_family family =
        begin(out, "client_connections", "gauge", "Open connections and streams of a client.");
    for (size_t i = 0; i < quotas->count; i++)
        put_for(family, "subject", quotas->items[i]->subject, quotas->items[i]->connections);
    family = begin(out, "client_limited_total", "counter", "Refusals for a client's own limits.");
    for (size_t i = 0; i < quotas->count; i++)
        put_for(family, "subject", quotas->items[i]->subject, quotas->items[i]->limited_count);
    family = begin(out, "client_verdicts_total", "counter",
                   "Requests of a client that were refused, or passed and marked for review.");
    for (size_t i = 0; i < quotas->count; i++) {
        const struct quota_state *quota = quotas->items[i];
        put_verdicts(family, quota->subject, DECISION_BLOCK, quota->block_counts);
        put_verdicts(family, quota->subject, DECISION_AUDIT, quota->audit_counts);
    }
}

void metrics_write(const struct worker *worker, struct buf *out) {
    const struct broker *broker = worker->broker;
    struct metrics total = {0};
    sum(broker, &total);
    put_for(begin(out, "build_info", "gauge", "The version."), "version", PACKAGE_VERSION, 1);
    struct metric_family family =
        begin(out, "requests_total", "counter", "Requests and tunnels that have ended.");
    for (size_t i = 0; i < REASON_COUNT; i++)
        put_for(family, "reason", reason_info[i].code, total.by_reason[i]);
    write_durations(&total, out);
    put(begin(out, "received_bytes_total", "counter", "From origins."), total.bytes_in);
    put(begin(out, "sent_bytes_total", "counter", "To origins."), total.bytes_out);
    put(begin(out, "connections", "gauge", "Open connections and streams."),
        broker->connection_count);
    put(begin(out, "connections_limit", "gauge", "limits.connections."),
        worker->limits->connections);
    family = begin(out, "held_bytes", "gauge", "What traffic has taken of the memory budget.");
    put_for(family, "use", "buffers", budget_queued());
    put_for(family, "use", "windows", budget_taken(BUDGET_WINDOW));
    put_for(family, "use", "state", budget_taken(BUDGET_STATE));
    put_for(family, "use", "bodies", budget_taken(BUDGET_BODY));
    write_quotas(&worker->generation->quotas, out);
    family = begin(out, "reloads_total", "counter", "Reloads of the config.");
    put_for(family, "result", "done", broker->reload_count);
    put_for(family, "result", "failed", broker->failed_reload_count);
    put(begin(out, "last_reload_failed", "gauge", "1 while an older config is in force."),
        broker->is_stale);
    put(begin(out, "draining", "gauge", "1 after SIGTERM."), broker->is_draining);
    put(begin(out, "ca_expiry_timestamp_seconds", "gauge", "When the CA expires."),
        worker->generation->ca_expiry_s);
}
