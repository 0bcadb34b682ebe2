#include "broker/filter/redact.h"

#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

#include "base/budget.h"
#include "scan/needle.h"

#define INFLATE_SIZE (40 * KIB) /* By zconf.h: the window, and about 7 KiB. */
#define GZIP_OR_ZLIB (MAX_WBITS + 32)
#define WITHHELD_MAX MIB

struct redact {
    struct filter filter;
    struct gate_txn *txn;
    struct secret_version *const *versions;
    size_t count;
    bool offered_gzip, has_found, lacks_memory;
    bool is_stream; /* The client may have to see these bytes before the origin sends more. */
    enum {
        REDACT_PLAIN,
        REDACT_DECODE, /* The client gets the body decoded. */
        /* The coding was not offered, so it is part of a stored file, whose bytes must not change.
         * They are passed on once they are known to be clean, and an echo cuts the reply. */
        REDACT_WATCH,
    } mode;
    struct queue window; /* Text to search: what may be the start of an echo, then the new piece. */
    size_t passed;       /* So much of its start has gone on already. */
    struct queue withheld;
    bool is_in_budget;
    z_stream *zlib;
    bool is_in_member, has_more; /* has_more: zlib may have output left. */
};

static bool accepts_gzip(struct str offers) {
    while (offers.len) {
        struct str severity = str_take(&offers, ','), coding = str_trim(str_take(&severity, ';'));
        if (str_iin(coding, "gzip x-gzip"))
            return !severity.len || str_until(severity, "123456789").len < severity.len;
    }
    return false;
}

bool redact_narrow_offers(struct http_head *request) {
    const struct http_field *offer = http_find(request, STR("Accept-Encoding"));
    /* A part of a compressed body cannot be decoded. */
    bool has_gzip = offer && accepts_gzip(offer->value) && !http_find(request, STR("Range"));
    if (offer) {
        struct http_field narrow = {offer->name, has_gzip ? STR("gzip") : STR("identity")};
        http_remove(request, narrow.name);
        request->fields[request->count++] = narrow;
    }
    http_remove(request, STR("grpc-accept-encoding"));
    if (request->websocket) http_remove(request, STR("Sec-WebSocket-Extensions"));
    return has_gzip;
}

/* Writes over each echo. The text is always in memory that the reply owns. */
static struct echoes mask(struct redact *self, struct str text, bool is_whole) {
    struct echoes echoes = {self->is_stream, is_whole};
    for (size_t i = 0; text.len && i < self->count; i++) {
        const struct secret_version *version = self->versions[i];
        self->lacks_memory |= !needles_mask(version->encodings, version->encoding_count,
                                            (char *)text.ptr, text.len, &echoes);
    }
    self->has_found |= echoes.was_found;
    if (echoes.was_found) gate_note(self->txn, "a credential was redacted from the reply");
    return echoes;
}

static void mask_whole(struct redact *self, struct str text) {
    if (text.len >= SECRET_DISTINCT_MIN) mask(self, text, true);
}

static void mask_fields(struct redact *self, struct http_head *head) {
    for (size_t i = 0; i < head->count; i++) {
        mask_whole(self, head->fields[i].name);
        mask_whole(self, head->fields[i].value);
    }
}

static enum filter_state fail(struct redact *self, enum reason reason, const char *detail) {
    gate_fail(self->txn, reason, 0, detail);
    return FILTER_FAILED;
}

static const char *choose_mode(struct redact *self, struct http_head *head) {
    self->is_stream = head->framing != FRAMING_LENGTH;
    if (head->framing == FRAMING_NONE) return NULL;
    struct str messages = http_value(head, STR("grpc-encoding"));
    if (messages.len && !str_ieq(messages, STR("identity")))
        return "its gRPC messages are compressed; turn compression off in the client";
    if (head->websocket && http_find(head, STR("Sec-WebSocket-Extensions")))
        return "it uses a WebSocket extension that was not offered";
    size_t codings = 0;
    for (size_t i = 0; i < head->count; i++) {
        struct http_field field = head->fields[i];
        if (!str_ieq(field.name, STR("Content-Encoding")) || !field.value.len ||
            str_iin(field.value, "identity none utf-8 aws-chunked")) /* None of them compresses. */
            continue;
        if (codings++ || !str_iin(field.value, "gzip x-gzip deflate"))
            return "it has a Content-Encoding that was not offered";
    }
    if (!codings) return NULL;
    if (head->status == 206) return "it is only a part of a compressed body";
    self->is_in_budget = budget_take(BUDGET_STATE, INFLATE_SIZE);
    if (!self->is_in_budget || !(self->zlib = calloc(1, sizeof *self->zlib)) ||
        inflateInit2(self->zlib, GZIP_OR_ZLIB) != Z_OK)
        return "there is no memory to decode it";
    self->mode = self->offered_gzip ? REDACT_DECODE : REDACT_WATCH;
    if (self->mode == REDACT_WATCH) return NULL;
    http_remove(head, STR("Content-Encoding"));
    head->content_length = HTTP_NO_LENGTH;
    if (head->framing == FRAMING_LENGTH) head->framing = FRAMING_CHUNKED;
    return NULL;
}

static bool see_reply(struct filter *filter, struct http_head **head) {
    struct redact *self = CONTAINER_OF(filter, struct redact, filter);
    mask_whole(self, (*head)->phrase);
    mask_fields(self, *head);
    self->has_found = false;
    const char *fault = http_is_interim(*head) ? NULL : choose_mode(self, *head);
    if (self->lacks_memory) fault = "there is no memory to search it";
    if (fault) fail(self, REASON_CREDENTIAL_UNREDACTABLE, fault);
    return !fault;
}

/* Adds up to a block of decoded text to the window. */
static bool decode(struct redact *self, struct queue *in) {
    z_stream *zlib = self->zlib;
    struct str piece = queue_view(in);
    size_t room;
    char *to = queue_reserve(&self->window, QUEUE_BLOCK / 2, &room);
    if (!to) return false;
    zlib->next_in = (const Bytef *)piece.ptr;
    zlib->avail_in = (uInt)piece.len;
    zlib->next_out = (Bytef *)to;
    zlib->avail_out = (uInt)room;
    int result = inflate(zlib, Z_SYNC_FLUSH);
    queue_commit(&self->window, room - zlib->avail_out);
    size_t used = piece.len - zlib->avail_in;
    if (self->mode == REDACT_WATCH) queue_add(&self->withheld, str_first(piece, used));
    queue_drop(in, used);
    self->is_in_member = result != Z_STREAM_END;
    self->has_more = self->is_in_member && !zlib->avail_out;
    if (result == Z_STREAM_END) result = inflateReset(zlib); /* gzip may have more members. */
    if (self->has_more) task_wake(self->txn->task);
    return result == Z_OK || result == Z_BUF_ERROR;
}

/* Searches the window, and passes on all of it that cannot be part of an echo. */
static void release(struct redact *self, bool is_last) {
    struct queue *out = &self->filter.out.body;
    struct str text = queue_view(&self->window);
    struct echoes echoes = mask(self, text, is_last);
    size_t tail = echoes.tail, held = echoes.held;
    if (self->lacks_memory) return;
    if (self->mode == REDACT_WATCH) {
        if (!held && !self->has_more && !self->has_found && queue_len(&self->withheld))
            queue_move(out, &self->withheld, queue_len(&self->withheld));
    } else if (!tail && !self->passed && text.len) {
        queue_move(out, &self->window, text.len);
        return;
    } else {
        size_t end = MAX(text.len - held, self->passed);
        queue_add(out, str_skip(str_first(text, end), self->passed));
        self->passed = end - (text.len - tail);
    }
    queue_drop(&self->window, text.len - tail);
}

static enum filter_state pump(struct filter *filter, struct message *in) {
    struct redact *self = CONTAINER_OF(filter, struct redact, filter);
    size_t len = MIN(queue_len(&in->body), QUEUE_BLOCK);
    if (filter->out.ended || queue_len(&filter->out.body) || !(len || self->has_more || in->ended))
        return FILTER_PASSES;
    if (self->mode == REDACT_PLAIN) {
        if (len) queue_move(&self->window, &in->body, len);
    } else if ((len || self->has_more) && !decode(self, &in->body)) {
        return fail(self, REASON_UPSTREAM_BAD_REPLY, "its compressed body is damaged");
    }
    bool is_last = in->ended && !queue_len(&in->body) && !self->has_more;
    release(self, is_last);
    if (self->mode == REDACT_WATCH &&
        (self->has_found || queue_len(&self->withheld) > WITHHELD_MAX))
        return fail(self, REASON_CREDENTIAL_UNREDACTABLE,
                    "it is compressed unasked, and may hold the credential");
    if (queue_len(&self->withheld) > QUEUE_BLOCK && budget_is_spent())
        return fail(self, REASON_LIMIT_EXCEEDED, budget_spent);
    if (is_last && in->trailers) mask_fields(self, in->trailers);
    if (self->lacks_memory || self->window.failed || self->withheld.failed ||
        filter->out.body.failed)
        return fail(self, REASON_OUT_OF_MEMORY, NULL);
    if (!is_last) return FILTER_PASSES;
    if (self->is_in_member && self->mode == REDACT_DECODE)
        return fail(self, REASON_UPSTREAM_CLOSED, "its compressed body was cut");
    filter_pass_end(filter, in);
    return FILTER_PASSES;
}

static void redact_free(struct filter *filter) {
    struct redact *self = CONTAINER_OF(filter, struct redact, filter);
    if (self->zlib) inflateEnd(self->zlib);
    free(self->zlib);
    if (self->is_in_budget) budget_give_back(BUDGET_STATE, INFLATE_SIZE);
    queue_free(&self->window);
    queue_free(&self->withheld);
    free(self);
}

struct filter *redact_new(struct gate_txn *txn, struct secret_version *const *versions,
                          size_t count, bool offered_gzip) {
    struct redact *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (struct redact){.filter = {.pump = pump, .see_reply = see_reply, .free = redact_free},
                            .txn = txn,
                            .versions = versions,
                            .count = count,
                            .offered_gzip = offered_gzip};
    return &self->filter;
}
