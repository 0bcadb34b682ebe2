#include "broker/http/http2_link.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/budget.h"

/* A window cannot be taken back, so all of it above the least is taken from the budget first. It
 * doubles each time that one has passed through, within the link's allowance. */
#define WINDOW_LEAST (16 * KIB)
#define WINDOW_FIRST (256 * KIB)
#define WINDOW_MAX (8 * MIB)
#define STALLED_MAX 16
#define GROWTH_MAX (16 * MIB)
#define LINK_WINDOW (64 * MIB)

#define FRAME_HEAD 9
#define FRAME_MAX (17 * KIB)
#define QUEUED_FRAMES_MAX 1024
#define CONTINUATIONS_MAX 64
/* A client may cause 1000 resets at once, and then one in 30 ms. */
#define RESET_COST_MS ((uint64_t)30)
#define RESET_DEBT_MAX_MS (1000 * RESET_COST_MS)

/* Heads */

struct fields {
    nghttp2_nv *items, few[48];
    size_t count;
    char length[24];
};

static void fields_free(struct fields *fields) {
    if (fields->items != fields->few) free(fields->items);
}

static bool fields_start(struct fields *fields, const struct http_head *head) {
    size_t most = head->count + 6;
    fields->count = 0;
    fields->items = most <= COUNT(fields->few) ? fields->few : malloc(most * sizeof(nghttp2_nv));
    return fields->items;
}

/* nghttp2 copies the text, and puts the name in lower case. */
static void fields_add(struct fields *fields, struct str name, struct str value, bool is_secret) {
    fields->items[fields->count++] =
        (nghttp2_nv){(uint8_t *)name.ptr, (uint8_t *)value.ptr, name.len, value.len,
                     is_secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE};
}

static void fields_add_rest(struct fields *fields, const struct http_head *head,
                            size_t secret_count) {
    for (size_t i = 0; i < head->count; i++)
        fields_add(fields, head->fields[i].name, head->fields[i].value,
                   head->count - i <= secret_count);
    if (head->content_length == HTTP_NO_LENGTH) return;
    snprintf(fields->length, sizeof fields->length, "%ju", (uintmax_t)head->content_length);
    fields_add(fields, STR("content-length"), str_of(fields->length), false);
}

static bool submit_trailers(struct http2_stream *stream) {
    struct fields fields;
    if (!fields_start(&fields, stream->out->trailers)) return false;
    fields_add_rest(&fields, stream->out->trailers, 0);
    int result =
        nghttp2_submit_trailer(stream->link->session, stream->id, fields.items, fields.count);
    fields_free(&fields);
    return result == 0;
}

/* Windows */

/* A client may send before it has our settings. A smaller window than the default would then turn
 * negative, which not every client copes with. */
static size_t least_window(const struct http2_link *link) {
    return link->is_server ? NGHTTP2_INITIAL_WINDOW_SIZE : WINDOW_LEAST;
}

static size_t window_of(const struct http2_stream *stream) {
    return least_window(stream->link) + stream->growth;
}

static void widen(struct http2_stream *stream, size_t more) {
    stream->passed = 0;
    stream->growth += more;
    stream->link->growth += more;
    nghttp2_session_set_local_window_size(stream->link->session, 0, stream->id,
                                          (int32_t)window_of(stream));
}

/* Streams that may never be read get only what is to spare. The others earn a window by use. */
static void open_window(struct http2_stream *stream) {
    size_t more = WINDOW_FIRST - least_window(stream->link);
    if (stream->link->growth + more <= GROWTH_MAX / 2 && budget_take_spare(BUDGET_WINDOW, more))
        widen(stream, more);
}

static bool is_stalled(const struct http2_stream *stream) {
    return queue_len(&stream->in->body) > QUEUE_SMALL_BLOCK;
}

/* The least window of many streams adds up, and only a reset takes it away. */
static bool must_be_shed(const struct http2_stream *stream) {
    if (!is_stalled(stream) || !budget_is_full()) return false;
    size_t stalled = 0;
    LIST_EACH (at, &stream->link->streams)
        stalled += is_stalled(CONTAINER_OF(at, struct http2_stream, member));
    return budget_is_spent() || (stream->link->is_server && stalled > STALLED_MAX);
}

/* It leaves room for one more frame in the block. */
static bool has_room_to_send(const struct http2_link *link) {
    return stream_backlog(link->wire) <
           (budget_is_tight() ? QUEUE_SMALL_BLOCK : QUEUE_BLOCK - FRAME_MAX);
}

/* nghttp2's callbacks. They change messages and wake tasks, and free nothing of an owner's. */

static struct http2_stream *find(nghttp2_session *session, int32_t id) {
    return id ? nghttp2_session_get_stream_user_data(session, id) : NULL;
}

static void detach(struct http2_stream *stream, uint32_t error) {
    stream->link->stream_count--;
    stream->link->growth -= stream->growth;
    budget_give_back(BUDGET_WINDOW, stream->growth);
    list_remove(&stream->member);
    stream->link = NULL;
    stream->is_closed = true;
    stream->error = error;
}

static int on_begin_frame(UNUSED nghttp2_session *session, const nghttp2_frame_hd *frame,
                          void *arg) {
    struct http2_link *link = arg;
    link->continuations = frame->type == NGHTTP2_CONTINUATION ? link->continuations + 1 : 0;
    if (frame->type == NGHTTP2_HEADERS) http2_block_clear(&link->block);
    return link->continuations > CONTINUATIONS_MAX ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

/* It also gets the fields that nghttp2 would drop in silence, so that the head is refused. */
static int on_field(UNUSED nghttp2_session *session, UNUSED const nghttp2_frame *frame,
                    const uint8_t *name, size_t name_len, const uint8_t *value, size_t value_len,
                    UNUSED uint8_t flags, void *arg) {
    struct http2_link *link = arg;
    if (link->block.size > QUEUE_SMALL_BLOCK && budget_is_spent())
        http2_block_refuse(&link->block, budget_spent);
    http2_block_add(&link->block, (struct str){(const char *)name, name_len},
                    (struct str){(const char *)value, value_len});
    return 0;
}

static bool take_block(struct http2_link *link, int32_t id, bool ends) {
    struct http2_stream *stream = find(link->session, id);
    if (!stream || !stream->has_head) return link->on_head(link, id, stream, ends);
    if (stream->in->trailers) return false;
    /* No filter sees a request that has declared no body, so its trailers must not travel. */
    const struct http_head *head = stream->in->head;
    if (head && head->method.len && head->framing == FRAMING_NONE) return true;
    if (http2_take_trailers(&link->block, &stream->in->trailers) == PARSE_OK) return true;
    stream->fault = link->block.fault;
    return false;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *arg) {
    struct http2_link *link = arg;
    int32_t id = frame->hd.stream_id;
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS) {
        if (!take_block(link, id, ends)) {
            nghttp2_submit_rst_stream(session, 0, id, NGHTTP2_PROTOCOL_ERROR);
            ends = false;
        }
        http2_block_clear(&link->block);
    } else if (frame->hd.type != NGHTTP2_DATA) {
        return 0;
    }
    struct http2_stream *stream = find(session, id);
    if (!stream) return 0;
    if (ends && !stream->fault) stream->in->ended = true;
    if (link->is_server && !ends && frame->hd.type == NGHTTP2_HEADERS && !stream->growth)
        open_window(stream);
    task_wake(stream->task);
    return 0;
}

static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, UNUSED int error,
                            UNUSED void *arg) {
    struct http2_stream *stream = find(session, frame->hd.stream_id);
    if (stream && !stream->fault) stream->fault = "it broke the rules of HTTP/2";
    return 0;
}

static int on_data(nghttp2_session *session, UNUSED uint8_t flags, int32_t id, const uint8_t *data,
                   size_t len, UNUSED void *arg) {
    struct http2_stream *stream = find(session, id);
    nghttp2_session_consume_connection(session, len);
    if (!stream || stream->fault) return 0;
    if (must_be_shed(stream)) {
        stream->fault = budget_spent;
        task_wake(stream->task);
        return nghttp2_submit_rst_stream(session, 0, id, NGHTTP2_ENHANCE_YOUR_CALM);
    }
    queue_add(&stream->in->body, (struct str){(const char *)data, len});
    if (stream->in->body.failed) return NGHTTP2_ERR_CALLBACK_FAILURE;
    stream->in->bytes += len;
    stream->unacknowledged += len;
    stream->moves++;
    task_wake(stream->task);
    return 0;
}

static int on_sent(nghttp2_session *session, const nghttp2_frame *frame, UNUSED void *arg) {
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    struct http2_stream *stream = find(session, frame->hd.stream_id);
    if (!stream) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        open_window(stream);
    if (!(frame->hd.flags & NGHTTP2_FLAG_END_STREAM)) return 0;
    stream->has_sent_end = true;
    task_wake(stream->task);
    return 0;
}

/* A reset frees a stream's place at once, so without a limit a client could start work at any rate
 * (CVE-2023-44487). Those that it provokes from us count too. */
static void charge_reset(struct http2_link *link) {
    uint64_t now_ms = link->task->loop->now_ms;
    link->reset_debt_ms = MAX(link->reset_debt_ms, now_ms) + RESET_COST_MS;
    if (link->reset_debt_ms > now_ms + RESET_DEBT_MAX_MS)
        nghttp2_session_terminate_session(link->session, NGHTTP2_ENHANCE_YOUR_CALM);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t error, void *arg) {
    struct http2_link *link = arg;
    struct http2_stream *stream = find(session, id);
    if (!stream) return 0;
    if (link->is_server && !stream->has_sent_end && !stream->is_cut) charge_reset(link);
    detach(stream, error);
    task_wake(stream->task);
    return 0;
}

/* Says how much the next DATA frame holds. send_body follows at once. */
static ssize_t measure_body(nghttp2_session *session, int32_t id, UNUSED uint8_t *buffer,
                            size_t max, uint32_t *flags, UNUSED nghttp2_data_source *source,
                            UNUSED void *arg) {
    struct http2_stream *stream = find(session, id);
    if (!stream) return NGHTTP2_ERR_DEFERRED; /* Its reset is queued. */
    struct message *out = stream->out;
    size_t len = MIN(queue_len(&out->body), max);
    bool ends = out->ended && len == queue_len(&out->body);
    if (!len && !ends) {
        stream->is_deferred = true;
        return stream->is_cut ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY | (ends ? NGHTTP2_DATA_FLAG_EOF : 0);
    if (ends && out->trailers) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (!submit_trailers(stream)) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)len;
}

static int send_body(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *frame_head,
                     size_t len, UNUSED nghttp2_data_source *source, void *arg) {
    struct http2_link *link = arg;
    struct http2_stream *stream = find(session, frame->hd.stream_id);
    struct queue *body = &stream->out->body;
    queue_add(&link->wire->out, (struct str){(const char *)frame_head, FRAME_HEAD});
    replay_keep(stream->replay, str_first(queue_view(body), len));
    if (len) queue_move(&link->wire->out, body, len);
    stream->moves++;
    task_wake(stream->task);
    return has_room_to_send(link) ? 0 : NGHTTP2_ERR_PAUSE;
}

static const nghttp2_data_provider body_provider = {.read_callback = measure_body};
static nghttp2_session_callbacks *callbacks;
static nghttp2_option *options;

static void set_up(void) {
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0) return;
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, send_body);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_peer_max_concurrent_streams(options, 100); /* RFC 9113, 6.5.2. */
    nghttp2_option_set_max_send_header_block_length(options, 2 * MIB);
}

/* The link */

bool http2_link_open(struct http2_link *link, bool is_server) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    link->is_server = is_server;
    list_init(&link->streams);
    if (!options || (is_server ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
                        &link->session, callbacks, link, options) != 0)
        return false;
    nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)least_window(link)},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, (uint32_t)link->block.limit},
        {is_server ? NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS : NGHTTP2_SETTINGS_ENABLE_PUSH,
         is_server ? HTTP2_STREAMS_MAX : 0},
    };
    return nghttp2_submit_settings(link->session, 0, settings, COUNT(settings)) == 0 &&
           nghttp2_session_set_local_window_size(link->session, 0, 0, LINK_WINDOW) == 0;
}

static bool receive(struct http2_link *link) {
    struct stream *wire = link->wire;
    /* A peer that asks for frames and reads none must wait. */
    if (nghttp2_session_get_outbound_queue_size(link->session) > QUEUED_FRAMES_MAX) return false;
    bool changed = queue_len(&wire->in) || stream_fill(wire);
    struct str in = queue_view(&wire->in);
    if (!in.len) return changed;
    link->has_failed |=
        nghttp2_session_mem_recv(link->session, (const uint8_t *)in.ptr, in.len) < 0;
    queue_drop(&wire->in, in.len);
    return true;
}

static void queue_frames(struct http2_link *link) {
    while (!link->has_failed && has_room_to_send(link)) {
        const uint8_t *data;
        ssize_t len = nghttp2_session_mem_send(link->session, &data);
        link->has_failed |= len < 0;
        if (len <= 0) return;
        link->wire->out.sensitive |= link->has_secrets; /* A queue forgets that when it empties. */
        queue_add(&link->wire->out, (struct str){(const char *)data, (size_t)len});
    }
}

bool http2_link_pump(struct http2_link *link) {
    bool changed = !link->has_failed && receive(link);
    queue_frames(link);
    return stream_flush(link->wire) || changed;
}

bool http2_link_is_over(struct http2_link *link) {
    const struct stream *wire = link->wire;
    /* After a failed write, an origin's last frames may still be there to read. */
    return link->has_failed || wire->ended || (wire->broken && link->is_server) ||
           (!nghttp2_session_want_read(link->session) &&
            !nghttp2_session_want_write(link->session));
}

bool http2_link_has_room(struct http2_link *link) {
    uint32_t most =
        nghttp2_session_get_remote_settings(link->session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return link->stream_count < MIN(most, HTTP2_STREAMS_MAX) && !link->wire->broken &&
           nghttp2_session_check_request_allowed(link->session) && !http2_link_is_over(link);
}

void http2_link_retire(struct http2_link *link) {
    int32_t last = nghttp2_session_get_last_proc_stream_id(link->session);
    if (link->is_retired || !last) return; /* A new connection gets its first answer. */
    link->is_retired =
        nghttp2_submit_goaway(link->session, 0, last, NGHTTP2_NO_ERROR, NULL, 0) == 0;
}

void http2_link_close(struct http2_link *link) {
    if (!link->session) return;
    LIST_EACH (at, &link->streams) {
        struct http2_stream *stream = CONTAINER_OF(at, struct http2_stream, member);
        nghttp2_session_set_stream_user_data(link->session, stream->id, NULL);
        detach(stream, NGHTTP2_CONNECT_ERROR);
        task_wake(stream->task);
    }
    nghttp2_session_terminate_session(link->session, NGHTTP2_NO_ERROR);
    queue_frames(link);
    nghttp2_session_del(link->session);
    link->session = NULL;
    http2_block_clear(&link->block);
}

/* Streams */

static void attach(struct http2_stream *stream, struct http2_link *link, int32_t id) {
    stream->link = link;
    stream->id = id;
    link->stream_count++;
    list_append(&link->streams, &stream->member);
}

void http2_stream_adopt(struct http2_stream *stream, struct http2_link *link, int32_t id) {
    attach(stream, link, id);
    nghttp2_session_set_stream_user_data(link->session, id, stream);
}

static const nghttp2_data_provider *provider_of(const struct http2_stream *stream) {
    const struct message *out = stream->out;
    return out->ended && !queue_len(&out->body) && !out->trailers ? NULL : &body_provider;
}

bool http2_stream_request(struct http2_stream *stream, struct http2_link *link,
                          const struct http_head *head, size_t secret_count) {
    AUTO(buf_free) struct buf rooted = buf_with_limit(head->target.len + 2);
    struct str path = head->target;
    if (!path.len || path.ptr[0] == '?') { /* RFC 9113, 8.3.1. */
        buf_add_char(&rooted, !path.len && str_eq(head->method, STR("OPTIONS")) ? '*' : '/');
        buf_add(&rooted, path);
        path = buf_view(&rooted);
    }
    struct fields fields;
    if (rooted.failed || !fields_start(&fields, head)) return false;
    fields_add(&fields, STR(":method"), head->method, false);
    fields_add(&fields, STR(":scheme"), STR("https"), false);
    fields_add(&fields, STR(":authority"), head->authority, false);
    fields_add(&fields, STR(":path"), path, false); /* nghttp2 never puts it in the table. */
    fields_add_rest(&fields, head, secret_count);
    if (head->accepts_trailers) fields_add(&fields, STR("te"), STR("trailers"), false);
    int32_t id = nghttp2_submit_request(link->session, NULL, fields.items, fields.count,
                                        provider_of(stream), stream);
    fields_free(&fields);
    if (id < 0) return false;
    attach(stream, link, id);
    task_wake(link->task);
    return true;
}

bool http2_stream_reply(struct http2_stream *stream, const struct http_head *head) {
    struct fields fields;
    if (!stream->link || !fields_start(&fields, head)) return false;
    nghttp2_session *session = stream->link->session;
    char status[] = {(char)('0' + head->status / 100), (char)('0' + head->status / 10 % 10),
                     (char)('0' + head->status % 10)};
    fields_add(&fields, STR(":status"), (struct str){status, sizeof status}, false);
    fields_add_rest(&fields, head, 0);
    int result = http_is_interim(head) ? nghttp2_submit_headers(session, 0, stream->id, NULL,
                                                                fields.items, fields.count, NULL)
                                       : nghttp2_submit_response(session, stream->id, fields.items,
                                                                 fields.count, provider_of(stream));
    fields_free(&fields);
    task_wake(stream->link->task);
    return result == 0;
}

static void acknowledge(struct http2_stream *stream, size_t len) {
    struct http2_link *link = stream->link;
    size_t window = window_of(stream);
    stream->unacknowledged -= len;
    stream->passed += len;
    nghttp2_session_consume_stream(link->session, stream->id, len);
    if (stream->passed >= window && !stream->unacknowledged && 2 * window <= WINDOW_MAX &&
        link->growth + window <= GROWTH_MAX && budget_take(BUDGET_WINDOW, window))
        widen(stream, window);
    task_wake(link->task);
}

void http2_stream_pump(struct http2_stream *stream) {
    if (!stream->link) return;
    size_t waiting = queue_len(&stream->in->body);
    if (stream->unacknowledged > waiting && !stream->in->ended)
        acknowledge(stream, stream->unacknowledged - waiting);
    if (!stream->is_deferred ||
        (!queue_len(&stream->out->body) && !stream->out->ended && !stream->is_cut))
        return;
    stream->is_deferred = false;
    nghttp2_session_resume_data(stream->link->session, stream->id);
    task_wake(stream->link->task);
}

void http2_stream_close(struct http2_stream *stream, uint32_t error) {
    struct http2_link *link = stream->link;
    if (!link) return;
    nghttp2_session_set_stream_user_data(link->session, stream->id, NULL);
    nghttp2_submit_rst_stream(link->session, 0, stream->id, error);
    detach(stream, error);
    task_wake(link->task);
}
