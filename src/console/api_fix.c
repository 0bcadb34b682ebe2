/* What lifts a refusal, for the page. */
#include "audit/describe.h"
#include "console/api.h"
#include "policy/name.h"
#include "policy/reason.h"
#include "run/summary.h"

static const char *authority_of(struct arena *arena, const struct record *event) {
    AUTO(buf_free) struct buf host = buf_with_limit(2 * RECORD_TEXT_MAX);
    event_add_host(&host, event);
    return arena_printf(arena, "%s:%ju", buf_text(&host), (uintmax_t)event->port);
}

/* The parameters of api_allow that would lift it in a live run, or NULL. */
static json_t *find_widening(struct arena *arena, const struct record *event, enum reason reason) {
    const char *kind = "host";
    struct str value = {0};
    if (reason == REASON_HOST_NOT_ALLOWED) {
        bool is_usual = !event->port || event->port == 80 || event->port == 443;
        value = is_usual ? event->host : str_of(authority_of(arena, event));
    } else if (reason == REASON_PRIVATE_ADDRESS && name_is_loopback(event->host)) {
        kind = "host-port";
        value = str_of(arena_printf(arena, "%ju", (uintmax_t)event->port));
    } else if (reason == REASON_PROTECTED_PATH && event->rule.len) {
        kind = "write";
        value = event->object;
    }
    return value.len ? json_pack("{so ss so}", "run", json_text(event->run), "kind", kind, "value",
                                 json_text(value))
                     : NULL;
}

/* The parameters of api_grant. */
static json_t *make_grant(struct arena *arena, const struct record *event) {
    bool is_ssh = event->port == 22 || str_eq(event->protocol, STR("ssh"));
    const char *target =
        arena_printf(arena, "%s://%s", is_ssh ? "ssh" : "tcp", authority_of(arena, event));
    return json_pack("{soso}", "subject", json_text(event->subject), "target",
                     json_text(str_of(target)));
}

json_t *api_fix_json(struct api_call *call, const struct record *event) {
    AUTO(buf_free) struct buf text = buf_with_limit(RECORD_MAX);
    struct arena *arena = &call->arena;
    enum reason reason;
    if (!reason_parse(event->reason, &reason)) reason = REASON_ALLOWED;
    bool is_refused = str_eq(event->decision, STR("block"));
    bool is_of_run = is_refused && event->run.len;
    if (is_of_run) summary_add_fix(&text, event);
    else if (!event->actor.len || !is_refused)
        buf_add(&text, str_of(reason_info[reason].next_step));
    bool is_live = is_of_run && runs_is_live(call->store, arena_copy(arena, event->run));
    bool takes_grant = is_refused && reason == REASON_DIRECT_GRANT_REQUIRED && event->host.len;
    return json_pack("{so so? so?}", "text", api_text(buf_view(&text)), "allow",
                     is_live ? find_widening(arena, event, reason) : NULL, "grant",
                     takes_grant ? make_grant(arena, event) : NULL);
}

bool api_fix(struct api_call *call) {
    uint64_t seq = 0;
    struct record event;
    if (!api_number(call, "seq", UINT64_MAX, &seq)) return false;
    struct txn txn = txn_read(call->store);
    bool is_there = audit_get(&txn, seq, &event);
    if (is_there) {
        audit_join(&txn, audit_last_seq(&txn), &event);
        api_reply(call, api_fix_json(call, &event));
    }
    return txn_finish(&txn, &call->err) &&
           (is_there || error_set(&call->err, "the log has no event %ju", (uintmax_t)seq));
}
