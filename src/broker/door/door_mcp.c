#include "broker/door/door_mcp.h"

#include <stdlib.h>

#include "base/file.h"
#include "broker/http/refusal.h"
#include "broker/mcp/call_check.h"
#include "broker/mcp/list_check.h"
#include "os/thread.h"
#include "policy/mcp_rule.h"

#define HELD_MAX 16 /* Of the calls that wait for a person. More wait to be read. */
#define END_KEPT (4 * KIB)

/* Of one that is too long, the start and the end are kept. */
struct line {
    struct buf text, end;
    bool is_cut;
};

/* A message from the client, on its way through the gate. */
struct held {
    struct list link;
    struct gate_txn txn;
    struct buf text;
    struct call_check *check;
};

struct door_mcp {
    struct door door;
    struct host name;
    struct stream *to_server, *from_server;
    struct line up, down;
    struct list held;
    struct held *unread; /* The newest, until its text is read. It counts, and is in no list. */
    size_t held_count;
    bool is_down_whole;  /* `down` is being checked, under `listing`. */
    bool is_down_unread; /* The start of the server's present line has gone on as it came. */
    struct gate_txn listing;
    struct list_check *list_check;
    struct queue refusals; /* They wait for the end of a line that goes on unread. */
};

static struct line line_new(size_t max) {
    return (struct line){buf_with_limit(max + 2), buf_with_limit(END_KEPT + QUEUE_BLOCK + 1)};
}

static void line_free(struct line *line) {
    buf_free(&line->text);
    buf_free(&line->end);
    line->is_cut = false;
}

/* Up to and with the first line end. */
static struct str first_line(struct str bytes) {
    const char *end = memchr(bytes.ptr, '\n', bytes.len);
    return end ? str_first(bytes, (size_t)(end - bytes.ptr) + 1) : bytes;
}

static void keep_end(struct line *line, struct str piece) {
    struct buf *end = &line->end;
    if (!line->is_cut)
        buf_add(end,
                str_skip(buf_view(&line->text), line->text.len - MIN(line->text.len, END_KEPT)));
    line->is_cut = true;
    buf_add(end, piece);
    if (end->len <= END_KEPT) return;
    memmove(end->data, end->data + end->len - END_KEPT, END_KEPT);
    buf_truncate(end, END_KEPT);
}

/* Takes what has come of a line. True: it is whole. If it was too long, it is now its outline. */
static bool line_gather(struct line *line, struct stream *from) {
    struct str piece = first_line(str_first(queue_view(&from->in), QUEUE_BLOCK));
    bool is_whole = str_ends(piece, STR("\n"));
    if (line->is_cut || line->text.len + piece.len >= line->text.limit) keep_end(line, piece);
    else buf_add(&line->text, piece);
    if (piece.len) queue_drop(&from->in, piece.len);
    is_whole |= from->ended && !queue_len(&from->in) && line->text.len;
    if (is_whole && line->is_cut) {
        struct buf outline = buf_with_limit(line->text.limit);
        mcp_write_outline(&outline, str_first(buf_view(&line->text), END_KEPT),
                          buf_view(&line->end));
        buf_free(&line->text);
        line->text = outline;
    }
    return is_whole;
}

static void send_line(struct queue *out, struct str text) {
    if (!text.len) return;
    queue_add(out, text);
    if (!str_ends(text, STR("\n"))) queue_add(out, STR("\n"));
}

static void open_txn(struct door_mcp *self, struct gate_txn *txn) {
    struct session *session = self->door.session;
    gate_open(txn, session, &session->task, session->worker->generation->anonymous, "stdio");
    txn->request.host = self->name;
    gate_allow_local(txn);
}

static void held_free(struct door_mcp *self, struct held *held) {
    list_remove(&held->link);
    self->held_count--;
    call_check_free(held->check);
    gate_close(&held->txn);
    buf_free(&held->text);
    free(held);
}

/* Whoever waits for a reply gets one: the client for a request, and the server for a response. */
static void refuse(struct door_mcp *self, const struct held *held) {
    AUTO(buf_free) struct buf why = buf_with_limit(8 * KIB);
    AUTO(buf_free) struct buf reply = buf_with_limit(4 * MIB);
    struct str text = call_check_outline(held->check);
    refusal_describe(call_check_refused(held->check), &why);
    bool is_answered = mcp_write_refusal(&reply, text, true, MCP_ERROR_REFUSED, buf_view(&why));
    send_line(&self->to_server->out, buf_view(&reply));
    buf_truncate(&reply, 0);
    is_answered |= mcp_write_refusal(&reply, text, false, MCP_ERROR_REFUSED, buf_view(&why));
    if (!is_answered) mcp_write_error(&reply, MCP_ERROR_REFUSED, buf_view(&why));
    self->refusals.failed |= reply.failed;
    send_line(&self->refusals, buf_view(&reply));
}

/* A call that its client has given up must not run when a person approves it later. */
static void drop_cancelled(struct door_mcp *self, struct str id) {
    LIST_EACH (at, &self->held) {
        struct held *held = CONTAINER_OF(at, struct held, link);
        const struct mcp_message *call = call_check_first(held->check);
        if (id.len && call && str_eq(call->id, id)) held_free(self, held);
    }
}

/* False: no memory. */
static bool hold(struct door_mcp *self) {
    struct held *held = self->up.text.failed ? NULL : malloc(sizeof *held);
    if (!held) return false;
    open_txn(self, &held->txn);
    held->text = self->up.text;
    self->up.text = buf_with_limit(held->text.limit);
    held->check = call_check_new(&held->txn, &held->text, self->up.is_cut);
    list_init(&held->link);
    self->unread = held;
    self->held_count++;
    return held->check;
}

/* PROGRESS_FAILED: no memory. */
static enum progress read_newest(struct door_mcp *self) {
    struct held *held = self->unread;
    enum progress progress = held ? call_check_read(held->check) : PROGRESS_DONE;
    if (!held || progress != PROGRESS_DONE) return progress;
    drop_cancelled(self, call_check_cancelled_id(held->check));
    list_append(&self->held, &held->link);
    self->unread = NULL;
    return progress;
}

/* Messages keep their order, except that the others pass one which waits for a person. Returns
 * whether another may be taken. */
static bool settle_held(struct door_mcp *self, bool *changed) {
    bool is_open = true;
    LIST_EACH (at, &self->held) {
        struct held *held = CONTAINER_OF(at, struct held, link);
        enum progress progress = call_check_poll(held->check);
        if (progress == PROGRESS_PENDING) {
            is_open &= call_check_waits_for_person(held->check);
            continue;
        }
        if (progress == PROGRESS_DONE && call_check_admit(held->check))
            send_line(&self->to_server->out, buf_view(&held->text));
        else refuse(self, held);
        held_free(self, held);
        *changed = true;
    }
    return is_open && self->held_count < HELD_MAX;
}

/* False: no memory. */
static bool pump_up(struct door_mcp *self, bool *changed) {
    struct stream *client = self->door.session->client;
    if (read_newest(self) == PROGRESS_FAILED) return false;
    if (settle_held(self, changed) && !self->unread && stream_room(self->to_server) &&
        queue_len(&self->refusals) < QUEUE_BLOCK) {
        *changed |= queue_len(&client->in) || stream_fill(client);
        if (line_gather(&self->up, client)) {
            if ((self->up.text.failed || str_trim(buf_view(&self->up.text)).len) && !hold(self))
                return false;
            line_free(&self->up);
            *changed = true;
        }
    }
    *changed |= stream_flush(self->to_server);
    if (client->ended && !queue_len(&client->in) && !self->up.text.len && !self->held_count)
        *changed |= stream_shutdown(self->to_server, false);
    return !self->to_server->out.failed && !self->refusals.failed;
}

static void end_down(struct door_mcp *self) {
    list_check_free(self->list_check);
    self->list_check = NULL;
    if (self->is_down_whole) gate_close(&self->listing);
    self->is_down_whole = false;
    line_free(&self->down);
}

/* Passes the server's whole line on, or what stands in for it. */
static enum progress check_down(struct door_mcp *self) {
    AUTO(buf_free) struct buf errors = buf_with_limit(64 * KIB);
    struct str text = buf_view(&self->down.text);
    if (!self->is_down_whole) {
        self->is_down_whole = true;
        open_txn(self, &self->listing);
        if (self->down.is_cut) {
            list_check_refuse(&self->listing, text, REASON_LIMIT_EXCEEDED,
                              "the server's message is over 64 MiB", &errors);
            text = buf_view(&errors);
        } else if (self->down.text.failed ||
                   !list_check_new(&self->list_check, &self->listing, &self->down.text, false)) {
            return PROGRESS_FAILED;
        }
    }
    enum progress progress =
        self->list_check ? list_check_poll(self->list_check, &text) : PROGRESS_DONE;
    if (progress != PROGRESS_DONE) return progress;
    send_line(&self->door.session->client->out, text);
    end_down(self);
    return progress;
}

static bool is_ruled(const struct door_mcp *self) {
    return policy_covers_mcp(self->door.session->worker->generation->anonymous->profile,
                             &(struct request){.host = self->name});
}

/* False: no memory. */
static bool pump_down(struct door_mcp *self, bool *changed) {
    struct stream *client = self->door.session->client, *server = self->from_server;
    bool is_whole = self->is_down_whole;
    if (!self->is_down_unread && queue_len(&self->refusals) && stream_room(client)) {
        queue_move(&client->out, &self->refusals, queue_len(&self->refusals));
        *changed = true;
    }
    if (!is_whole && stream_room(client)) {
        *changed |= queue_len(&server->in) || stream_fill(server);
        if (!self->is_down_unread && (self->down.text.len || is_ruled(self))) {
            is_whole = line_gather(&self->down, server);
        } else if (queue_len(&server->in)) {
            struct str piece = first_line(queue_view(&server->in));
            self->is_down_unread = !str_ends(piece, STR("\n"));
            queue_move(&client->out, &server->in, piece.len);
        }
    }
    enum progress progress = is_whole ? check_down(self) : PROGRESS_PENDING;
    *changed |= progress == PROGRESS_DONE;
    *changed |= stream_flush(client);
    return progress != PROGRESS_FAILED && !client->out.failed;
}

static enum step pump(struct door *door) {
    struct door_mcp *self = CONTAINER_OF(door, struct door_mcp, door);
    const struct stream *server = self->from_server;
    bool changed = false;
    if (!pump_up(self, &changed) || !pump_down(self, &changed) || door->session->client->broken)
        return STEP_DROP;
    if (changed) return STEP_AGAIN;
    bool is_over = server->ended && !queue_len(&server->in) && !self->down.text.len &&
                   !stream_backlog(door->session->client);
    return is_over ? STEP_CLOSE : STEP_WAIT;
}

static void door_free(struct door *door) {
    struct door_mcp *self = CONTAINER_OF(door, struct door_mcp, door);
    LIST_EACH (at, &self->held) held_free(self, CONTAINER_OF(at, struct held, link));
    if (self->unread) held_free(self, self->unread);
    end_down(self);
    line_free(&self->up);
    queue_free(&self->refusals);
    stream_free(self->to_server);
    stream_free(self->from_server);
    free(self);
}

static struct door *door_open(struct session *session, const struct listener *listener) {
    struct mcp_stdio *ends = listener->context;
    struct door_mcp *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (struct door_mcp){{session, pump, door_free},
                              ends->name,
                              stream_new(&session->task, fd_take(&ends->to_server)),
                              stream_new(&session->task, fd_take(&ends->from_server)),
                              line_new(MCP_MESSAGE_MAX),
                              line_new(MCP_REPLY_MAX)};
    list_init(&self->held);
    if (self->to_server && self->from_server) return &self->door;
    door_free(&self->door);
    return NULL;
}

bool door_mcp_receive(struct worker *worker, const struct listener *listener) {
    struct mcp_stdio *ends = listener->context;
    wakeup_clear(listener->fd);
    if (ends->client >= 0)
        session_start(worker, &(struct listener){.open = door_open, .context = ends},
                      fd_take(&ends->client), NULL);
    fd_close(&ends->to_server);
    fd_close(&ends->from_server);
    return false;
}
