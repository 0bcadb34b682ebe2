#include "broker/http/message.h"

#include <stdlib.h>

#include "base/budget.h"

void message_move_end(struct message *to, struct message *from) {
    if (to->ended || !from->ended || queue_len(&from->body) || to->body.failed) return;
    to->ended = true;
    to->ragged = from->ragged;
    to->trailers = from->trailers;
    from->trailers = NULL;
}

size_t message_move(struct message *to, struct message *from, size_t max) {
    size_t len = MIN(queue_movable(&to->body, &from->body, message_room(to)), max);
    if (len) queue_move(&to->body, &from->body, len);
    to->bytes += len;
    message_move_end(to, from);
    return len;
}

void message_clear(struct message *message) {
    free(message->head);
    free(message->trailers);
    queue_free(&message->body);
    *message = (struct message){0};
}

void replay_keep(struct replay *replay, struct str bytes) {
    if (!replay || !replay->limit) return;
    size_t len = queue_len(&replay->copy) + bytes.len;
    bool fits = len <= replay->limit && (len <= QUEUE_SMALL_BLOCK || !budget_is_full());
    if (fits) queue_add(&replay->copy, bytes);
    if (!fits || replay->copy.failed) replay_drop(replay);
}

bool replay_rewind(struct replay *replay, struct queue *body) {
    if (queue_len(body)) queue_move(&replay->copy, body, queue_len(body));
    if (replay->copy.failed) return false;
    *body = replay->copy;
    *replay = (struct replay){0};
    return true;
}

void replay_drop(struct replay *replay) {
    replay->limit = 0;
    queue_free(&replay->copy);
}
