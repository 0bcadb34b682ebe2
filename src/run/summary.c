#include "run/summary.h"

#include <stdlib.h>

#include "audit/describe.h"
#include "base/buf.h"
#include "base/log.h"
#include "config/parent.h"
#include "policy/name.h"
#include "policy/reason.h"

static enum reason reason_of(const struct record *record) {
    enum reason reason;
    return reason_parse(record->reason, &reason) ? reason : REASON_ALLOWED;
}

static void add_place(struct buf *line, const struct record *record) {
    event_add_host(line, record);
    if (record->port) buf_printf(line, ":%ju", (uintmax_t)record->port);
}

/* The flag or key that would allow it. */
static void add_fix(const struct summary *summary, struct buf *line, const struct record *record) {
    enum reason reason = reason_of(record);
    if (str_eq(record->rule, STR(PARENT_RULE))) {
        buf_add(line, STR("change the rules of the parent proxy, which refused it"));
    } else if (reason == REASON_HOST_NOT_ALLOWED) {
        buf_printf(line, "--allow %.*s, or network.allow", STR_ARG(record->host));
    } else if (reason == REASON_PRIVATE_ADDRESS && name_is_loopback(record->host)) {
        buf_printf(line, "--host-port %ju, or network.host_ports", (uintmax_t)record->port);
    } else if (reason == REASON_PRIVATE_ADDRESS && record->address.len) {
        buf_printf(line, "network.allow_ranges: [%.*s]", STR_ARG(record->address));
    } else if (reason == REASON_DIRECT_GRANT_REQUIRED) {
        buf_printf(line, "--direct %s://", record->port == 22 ? "ssh" : "tcp");
        add_place(line, record);
        buf_add(line, STR(", or --allow "));
        add_place(line, record);
        buf_add(line, STR(" for a web server"));
    } else if (reason == REASON_REF_DENIED && str_eq(record->rule, STR("git.allow"))) {
        buf_printf(line, "add %.*s to git.allow", STR_ARG(record->object));
    } else if (reason == REASON_TOOL_DENIED && str_starts(record->rule, STR("mcp.allow"))) {
        buf_printf(line, "add %.*s to %.*s", STR_ARG(record->object), STR_ARG(record->rule));
    } else if ((record->host.len && reason_info[reason].class == CLASS_CONFIRMATION) ||
               ((reason == REASON_TOOL_DENIED || reason == REASON_STATEMENT_DENIED) &&
                record->rule.len)) {
        buf_printf(line, "change %.*s", STR_ARG(record->rule));
    } else if (reason == REASON_TOOL_CHANGED) {
        buf_printf(line, "`postern pins --forget %.*s`; first read the change with `postern pins`",
                   STR_ARG(record->host));
    } else if (str_eq(record->backend, STR("policy"))) {
        buf_printf(line, "ask the administrator, since %.*s", STR_ARG(record->rule));
    } else if (reason == REASON_POLICY_LOCKED) {
        buf_printf(line, "ask the administrator to change %.*s", STR_ARG(record->rule));
    } else if (reason == REASON_NETWORK_OFFLINE) {
        buf_add(line, STR("--mode controlled"));
    } else if (reason == REASON_PROTECTED_PATH) {
        if (!record->rule.len)
            buf_add(line, STR("change it outside the run, since it is postern's own"));
        else if (str_ends(record->path, STR("/.git/index.lock")))
            buf_add(line, STR("name the repository's top folder with --workspace"));
        else if (summary->skill_output)
            buf_printf(line,
                       "have the skill write in %s, or declare the path in permissions.filesystem",
                       summary->skill_output);
        else if (str_eq(record->source, STR("skill")))
            buf_add(line, STR("give the skill a folder to write in, with --output DIR"));
        else if (record->object.len)
            buf_printf(line, "--write %.*s, or add that to %.*s", STR_ARG(record->object),
                       STR_ARG(record->rule));
        else buf_printf(line, "add the path to %.*s", STR_ARG(record->rule));
    } else if (reason == REASON_DESKTOP_DENIED &&
               (str_starts(record->path, STR("/tmp/.X11-unix/")) ||
                str_starts(record->rule, STR("desktop-")))) {
        buf_add(line, STR("--desktop isolated, or set desktop: true"));
    } else if (reason == REASON_DESKTOP_DENIED && record->path.len) {
        buf_add(line, STR("add the path to sockets, or set desktop: true"));
    } else if (reason == REASON_PROXY_BYPASS && record->host.len) {
        buf_add(line, STR("only --mode local-audit lets this out"));
    } else if (str_eq(record->backend, STR("memory"))) {
        buf_add(line, STR("raise --memory, or memory in the profile"));
    } else if (reason == REASON_SHELL_DENIED) {
        buf_add(line, STR("leave out --no-shell, or take shell: false out of the profile"));
    } else if (str_eq(record->backend, STR("screening"))) {
        buf_printf(line, "add %.*s to screening.off", STR_ARG(record->rule));
    } else {
        buf_add(line, str_of(reason_info[reason].next_step));
    }
}

void summary_add_fix(struct buf *line, const struct record *record) {
    add_fix(&(struct summary)SUMMARY_EMPTY, line, record);
}

static void describe(const struct summary *summary, struct buf *line, const struct record *record) {
    if (str_in(record->protocol, "udp icmp dns"))
        buf_printf(line, "%.*s ", STR_ARG(record->protocol));
    if (record->host.len) add_place(line, record);
    else if (record->path.len) buf_add(line, record->path);
    else if (str_eq(record->backend, STR("ssh-agent"))) buf_add(line, record->backend);
    else if (str_eq(record->backend, STR("memory"))) buf_add(line, STR("more memory"));
    else if (str_eq(record->backend, STR("policy"))) buf_add(line, STR("a setting"));
    else buf_add(line, record->program.len ? record->program : STR("a request"));
    if (record->host.len && record->operation.len)
        buf_printf(line, " %.*s%s%.*s", STR_ARG(record->operation), record->object.len ? " " : "",
                   STR_ARG(record->object));
    buf_printf(line, ": %.*s", STR_ARG(record->reason));
    if (record->detail.len) buf_printf(line, " (%.*s)", STR_ARG(record->detail));
    buf_add(line, STR("; to allow: "));
    if (record->approval.len && !summary->is_ephemeral)
        buf_printf(line, "`postern approve %.*s`, or ", STR_ARG(record->approval));
    add_fix(summary, line, record);
}

void summary_add(void *context, const struct record *refusal) {
    struct summary *summary = context;
    AUTO(buf_free) struct buf line = buf_with_limit(4 * KIB);
    if (reason_of(refusal) == REASON_UNRESOLVABLE) return; /* It would fail outside too. */
    describe(summary, &line, refusal);
    pthread_mutex_lock(&summary->lock);
    size_t i = 0;
    while (i < SUMMARY_LINES_MAX && summary->lines[i].text &&
           strcmp(summary->lines[i].text, buf_text(&line)) != 0)
        i++;
    if (i < SUMMARY_LINES_MAX && !summary->lines[i].text)
        summary->lines[i].text = strdup(buf_text(&line));
    if (i < SUMMARY_LINES_MAX && summary->lines[i].text) summary->lines[i].count++;
    else summary->others++;
    pthread_mutex_unlock(&summary->lock);
}

void summary_print(struct summary *summary) {
    pthread_mutex_lock(&summary->lock); /* A supervisor that would not stop may still add. */
    for (size_t i = 0; i < SUMMARY_LINES_MAX && summary->lines[i].text; i++) {
        uint64_t count = summary->lines[i].count;
        if (count > 1) log_line("refused %ju times: %s", (uintmax_t)count, summary->lines[i].text);
        else log_line("refused %s", summary->lines[i].text);
        free(summary->lines[i].text);
        summary->lines[i].text = NULL;
    }
    if (summary->others)
        log_line("refused %ju more%s", (uintmax_t)summary->others,
                 summary->is_ephemeral ? "" : "; see `postern audit list --decision block`");
    summary->others = 0;
    pthread_mutex_unlock(&summary->lock);
}

void summary_forget(struct summary *summary) {
    for (size_t i = 0; i < SUMMARY_LINES_MAX; i++) free(summary->lines[i].text);
    memset(summary->lines, 0, sizeof summary->lines);
    summary->others = 0;
}
