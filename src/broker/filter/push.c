#include "broker/filter/push.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/budget.h"
#include "policy/git_rule.h"

#define LIST_MAX (4 * MIB) /* Of the updates, which is some 30,000. */
#define RECORDS_MAX 1000
#define QUESTIONS_A_PUSH_MAX 32
#define GZIP_WINDOW (16 + MAX_WBITS)
#define WINDOW_SIZE (32 * KIB)

struct push {
    struct filter filter;
    struct gate_txn *txn;
    struct queue kept; /* Read, and not yet passed on. */
    z_stream inflater;
    bool is_gzip;

    struct buf list; /* The body's start, decoded. */
    struct git_push_reader reader;
    enum parse reading; /* Of the whole list. */
    size_t update_count;

    enum { PUSH_UNJUDGED, PUSH_ASKING, PUSH_ALLOWED, PUSH_RECORDED } state;
    bool has_refused_ref;
    struct gate_txn *asked[QUESTIONS_A_PUSH_MAX];
    size_t asked_count;
};

#define UPDATES_EACH(update, self)                                                          \
    struct git_push_reader update##_reader = {0};                                           \
    for (struct git_update update;                                                          \
         git_push_next(&update##_reader, buf_view(&(self)->list), &(update)) == PARSE_OK && \
         (update).ref.len;)

static void read_decoded(struct push *self, struct str bytes) {
    struct git_update update;
    if (!filter_hold(&self->filter,
                     self->list.len + bytes.len + (self->is_gzip ? WINDOW_SIZE : 0))) {
        gate_fail(self->txn, REASON_LIMIT_EXCEEDED, 0, budget_spent);
        self->reading = PARSE_BAD;
        return;
    }
    buf_add(&self->list, bytes);
    while ((self->reading = git_push_next(&self->reader, buf_view(&self->list), &update)) ==
               PARSE_OK &&
           update.ref.len)
        self->update_count++;
    if (self->list.failed) self->reading = PARSE_BAD;
}

/* JGit compresses a small push. */
static void read_gzip(struct push *self, struct str bytes) {
    z_stream *stream = &self->inflater;
    stream->next_in = (const Bytef *)bytes.ptr;
    stream->avail_in = (uInt)bytes.len;
    do {
        char out[4 * KIB];
        stream->next_out = (Bytef *)out;
        stream->avail_out = sizeof out;
        int status = inflate(stream, Z_SYNC_FLUSH);
        read_decoded(self, (struct str){out, sizeof out - stream->avail_out});
        if (self->reading == PARSE_MORE && status != Z_OK && status != Z_BUF_ERROR)
            self->reading = PARSE_BAD;
    } while (self->reading == PARSE_MORE && !stream->avail_out);
}

static void read_list(struct push *self, struct message *in) {
    struct str bytes = queue_view(&in->body);
    if (self->reading != PARSE_MORE) return;
    if (bytes.len) {
        (self->is_gzip ? read_gzip : read_decoded)(self, bytes);
        queue_move(&self->kept, &in->body, bytes.len);
    }
    if (self->reading == PARSE_MORE && (in->ended || queue_len(&self->kept) > LIST_MAX))
        self->reading = PARSE_BAD;
}

static struct ref_treatment treat(const struct push *self, const struct git_update *update) {
    return policy_treats_ref(self->txn->client->profile, &self->txn->request, update);
}

static void apply(struct gate_txn *txn, struct ref_treatment rule) {
    gate_apply(txn, rule.treatment.action, rule.treatment.refusal,
               &(struct risk){CATEGORY_REMOTE_DESTRUCTIVE, rule.what, .is_push = true});
}

static void open_child(struct gate_txn *child, const struct push *self,
                       const struct git_update *update) {
    gate_open_child(child, self->txn, self->txn->task, str_of(git_change_name(update->change)),
                    update->ref);
    apply(child, treat(self, update));
}

static void refuse_with(struct push *self, const struct gate_txn *child) {
    self->has_refused_ref = true;
    gate_adopt_refusal(self->txn, child);
}

static void refuse_denied(struct push *self) {
    struct gate_txn first, later;
    size_t count = 0;
    UPDATES_EACH(update, self) {
        if (count == RECORDS_MAX || treat(self, &update).treatment.action != ACTION_DENY) continue;
        open_child(count ? &later : &first, self, &update);
        if (count++) gate_close(&later);
    }
    if (!count) return;
    refuse_with(self, &first);
    gate_close(&first);
}

static void ask_all(struct push *self) {
    size_t count = 0;
    UPDATES_EACH(counted, self) count += treat(self, &counted).treatment.action == ACTION_ASK;
    if (count > QUESTIONS_A_PUSH_MAX)
        gate_fail(self->txn, REASON_LIMIT_EXCEEDED, 0,
                  "over 32 of its refs need an approval; push fewer at a time");
    UPDATES_EACH(update, self) {
        if (gate_has_failed(self->txn) || self->asked_count == count) return;
        if (treat(self, &update).treatment.action != ACTION_ASK) continue;
        struct gate_txn *child = malloc(sizeof *child);
        if (child) open_child(self->asked[self->asked_count++] = child, self, &update);
        else gate_fail(self->txn, REASON_OUT_OF_MEMORY, 0, NULL);
    }
}

/* Denials come first, so that nobody is asked about what could not be sent anyway. */
static void judge(struct push *self) {
    self->state = PUSH_ASKING;
    if (self->reading != PARSE_OK) {
        apply(self->txn, treat(self, NULL));
        buf_free(&self->list);
    }
    if (!gate_has_failed(self->txn)) refuse_denied(self);
    if (!gate_has_failed(self->txn)) ask_all(self);
}

/* Each is polled, so that all questions are stored before the refusal is given. */
static void await_answers(struct push *self) {
    const struct gate_txn *refused = NULL;
    bool is_pending = false;
    for (size_t i = 0; i < self->asked_count; i++) {
        enum progress progress = gate_await(self->asked[i]);
        is_pending |= progress == PROGRESS_PENDING;
        if (progress == PROGRESS_FAILED && (!refused || self->asked[i]->answer == ANSWER_DENIED))
            refused = self->asked[i];
    }
    if (refused && !is_pending) gate_share_questions(self->asked, self->asked_count);
    if (refused && (!is_pending || refused->answer == ANSWER_DENIED)) refuse_with(self, refused);
    else if (!is_pending) self->state = PUSH_ALLOWED;
}

static struct gate_txn *find_asked(const struct push *self, const struct git_update *update) {
    for (size_t i = 0; i < self->asked_count; i++)
        if (self->asked[i]->request.object.ptr == update->ref.ptr) return self->asked[i];
    return NULL;
}

/* This waits until the request is admitted, since another filter may yet refuse it. */
static void record_all(struct push *self) {
    size_t count = 0;
    self->state = PUSH_RECORDED;
    UPDATES_EACH(update, self) {
        struct gate_txn brief, *child = find_asked(self, &update);
        if (gate_has_failed(self->txn)) return;
        if (!child && count++ >= RECORDS_MAX) continue;
        if (!child) open_child(child = &brief, self, &update);
        if (!gate_admit(child, NULL)) gate_fail(self->txn, REASON_AUDIT_UNAVAILABLE, 0, NULL);
        if (child == &brief) gate_close(child);
    }
    if (count > RECORDS_MAX) gate_note(self->txn, "only its first 1000 ref updates are recorded");
}

static enum filter_state pump(struct filter *filter, struct message *in) {
    struct push *self = CONTAINER_OF(filter, struct push, filter);
    read_list(self, in);
    if (self->kept.failed) gate_fail(self->txn, REASON_OUT_OF_MEMORY, 0, NULL);
    else if (self->reading == PARSE_MORE) return FILTER_WANTS_BODY;
    else if (self->state == PUSH_UNJUDGED && !gate_has_failed(self->txn)) judge(self);
    if (self->state == PUSH_ASKING && !gate_has_failed(self->txn)) await_answers(self);
    if (self->state == PUSH_ALLOWED && self->txn->state == GATE_ADMITTED) record_all(self);
    if (gate_has_failed(self->txn)) return FILTER_FAILED;
    if (self->state == PUSH_ASKING) return FILTER_HOLDS;
    size_t len = MIN(queue_len(&self->kept), message_room(&filter->out));
    if (len) queue_move(&filter->out.body, &self->kept, len);
    filter->out.bytes += len;
    if (!queue_len(&self->kept)) filter_pass(filter, in, SIZE_MAX);
    return FILTER_PASSES;
}

/* The report needs it after the chain has gone. */
static void keep(UNUSED struct filter *filter) {}

bool push_open(struct push **push, struct gate_txn *txn) {
    const struct request *request = &txn->request;
    if (!request->head || request->head->framing == FRAMING_NONE || !request_is_git_push(request))
        return true;
    struct push *self = *push = malloc(sizeof *self);
    if (!self) return false;
    *self = (struct push){.filter = {.pump = pump, .free = keep},
                          .txn = txn,
                          .list = buf_with_limit(LIST_MAX),
                          .reading = PARSE_MORE};
    for (size_t i = 0; i < request->head->count; i++) {
        const struct http_field *field = &request->head->fields[i];
        if (!str_ieq(field->name, STR("Content-Encoding"))) continue;
        if (self->is_gzip || !str_iin(field->value, "gzip x-gzip")) self->reading = PARSE_BAD;
        self->is_gzip = true;
    }
    return !self->is_gzip || inflateInit2(&self->inflater, GZIP_WINDOW) == Z_OK;
}

struct filter *push_filter(struct push *push) {
    return &push->filter;
}

enum progress push_drain(struct push *push, struct message *request) {
    if (!push->txn->client) return PROGRESS_FAILED; /* It must see the proxy's challenge. */
    read_list(push, request);
    queue_free(&push->kept);
    queue_free(&request->body);
    if (push->reading == PARSE_MORE) return PROGRESS_PENDING;
    if (push->reading != PARSE_OK || (push->update_count && !push->reader.wants_report))
        return PROGRESS_FAILED;
    return request->ended ? PROGRESS_DONE : PROGRESS_PENDING;
}

static void describe_ref(const struct push *self, const struct git_update *update,
                         struct buf *out) {
    const struct gate_txn *refused = self->has_refused_ref ? find_asked(self, update) : self->txn;
    struct ref_treatment rule = treat(self, update);
    buf_add(out, STR(PACKAGE_NAME ": "));
    if (refused && gate_has_failed(refused)) {
        buf_add(out, str_of(reason_info[refused->result.verdict.reason].code));
        if (refused->detail) buf_printf(out, ", %s", refused->detail);
        if (refused->answer == ANSWER_UNANSWERED)
            buf_printf(out, "; ask the user to run `" PACKAGE_NAME " approve %s`",
                       refused->approval);
    } else if (rule.treatment.action == ACTION_DENY) {
        buf_printf(out, "%s, %s", reason_info[rule.treatment.refusal.reason].code, rule.what);
    } else {
        buf_add(out, STR("not sent, as another ref of this push was refused"));
    }
}

/* Before a large push, git tries its login with an empty one. That gets an empty report, so that
 * the real push follows. */
void push_report(const struct push *push, struct message *reply) {
    AUTO(buf_free) struct buf report = buf_with_limit(4 * LIST_MAX);
    AUTO(buf_free) struct buf reason = buf_with_limit(KIB);
    if (push->update_count) git_report_begin(&report, &push->reader, queue_view(&reply->body));
    UPDATES_EACH(update, push) {
        buf_truncate(&reason, 0);
        describe_ref(push, &update, &reason);
        git_report_reject(&report, &push->reader, update.ref, buf_view(&reason));
    }
    if (push->update_count) git_report_end(&report, &push->reader);
    if (report.failed) return;
    queue_free(&reply->body);
    if (report.len) queue_add(&reply->body, buf_view(&report));
    struct http_head *head = reply->head;
    head->status = 200;
    head->content_length = report.len;
    http_remove(head, STR("Content-Type"));
    head->fields[head->count++] =
        (struct http_field){STR("Content-Type"), STR("application/x-git-receive-pack-result")};
}

void push_free(struct push *push) {
    if (!push) return;
    for (size_t i = 0; i < push->asked_count; i++) {
        gate_close(push->asked[i]);
        free(push->asked[i]);
    }
    inflateEnd(&push->inflater);
    queue_free(&push->kept);
    buf_free(&push->list);
    filter_hold(&push->filter, 0); /* It may have been in no chain. */
    free(push);
}
