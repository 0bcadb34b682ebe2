#include "broker/http/http1_flow.h"

#include "base/budget.h"

static enum parse take_framing(struct http1_input *input, struct stream *stream,
                               struct message *message) {
    struct str in = queue_view(&stream->in);
    enum parse result = http1_body_advance(&input->body, &input->parser, &in, &message->trailers);
    queue_drop(&stream->in, queue_len(&stream->in) - in.len);
    return result;
}

static void took(struct http1_input *input, struct message *message, size_t len) {
    message->bytes += len;
    if (len) http1_body_took(&input->body, len);
}

/* Takes what was read. PARSE_MORE: all of it is used, and the body goes on. */
static enum parse take_input(struct http1_input *input, struct stream *stream,
                             struct message *message) {
    for (;;) {
        enum parse result =
            input->body.state == BODY_DATA ? PARSE_OK : take_framing(input, stream, message);
        if (result != PARSE_OK || input->body.state == BODY_DONE || !message_room(message))
            return result;
        size_t len = MIN(MIN(queue_len(&stream->in), message_room(message)), input->body.remaining);
        if (!len) return PARSE_MORE;
        queue_move(&message->body, &stream->in, len);
        took(input, message, len);
    }
}

static bool read_more(struct http1_input *input, struct stream *stream, struct message *message) {
    if (queue_len(&message->body))
        return false; /* An empty queue takes a whole block without a copy. */
    struct stream *to = message->shortcut;
    if (!to || input->body.framing == FRAMING_CHUNKED || !stream_can_splice(stream, to))
        return stream_fill(stream);
    if (!stream_splice(stream, to, input->body.remaining)) return false;
    took(input, message, stream_backlog(to));
    return true;
}

enum flow http1_receive_body(struct http1_input *input, struct stream *stream,
                             struct message *message) {
    if (message->ended) return FLOW_STILL;
    uint64_t bytes = message->bytes;
    enum parse result = take_input(input, stream, message);
    bool read = result == PARSE_MORE && read_more(input, stream, message);
    if (read) result = take_input(input, stream, message);
    if (result == PARSE_BAD || result == PARSE_TOO_LONG) return FLOW_MALFORMED;
    if (message->body.failed ||
        (result == PARSE_MORE && queue_len(&stream->in) > QUEUE_SMALL_BLOCK && budget_is_spent())) {
        input->parser.fault = message->body.failed ? parse_no_memory : budget_spent;
        return FLOW_MALFORMED;
    }
    if (result == PARSE_MORE && stream->ended) {
        if (input->body.framing != FRAMING_CLOSE || stream->cut) return FLOW_CUT;
        message->ragged = stream->ragged;
        input->body.state = BODY_DONE;
    }
    message->ended = input->body.state == BODY_DONE;
    return read || message->ended || message->bytes != bytes ? FLOW_MOVED : FLOW_STILL;
}

bool http1_send_body(struct http1_output *output, struct message *message, struct stream *stream) {
    if (output->done) return false;
    bool chunked = output->framing == FRAMING_CHUNKED;
    size_t room = stream_room(stream), overhead = chunked ? 16 : 0;
    size_t len = queue_movable(&stream->out, &message->body, room - MIN(room, overhead));
    if (len) {
        replay_keep(output->replay, str_first(queue_view(&message->body), len));
        if (chunked) {
            queue_add_number(&stream->out, len, 16);
            queue_add(&stream->out, STR("\r\n"));
        }
        queue_move(&stream->out, &message->body, len);
        if (chunked) queue_add(&stream->out, STR("\r\n"));
    }
    output->done = message->ended && !queue_len(&message->body);
    if (output->done && chunked) http1_write_last_chunk(&stream->out, message->trailers);
    bool keeps_copy = output->replay && output->replay->limit;
    message->shortcut = chunked || output->done || keeps_copy ? NULL : stream;
    return len || output->done;
}
