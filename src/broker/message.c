#include "broker/message.h"

#include <stdlib.h>

void message_move_end(struct message *to, struct message *from) {
    if (to->ended || !from->ended || queue_len(&from->body) || to->body.failed) return;
    to->ended = true;
    to->ragged = from->ragged;
    to->trailers = from->trailers;
    from->trailers = NULL;
}

size_t message_move(struct message *to, struct message *from, size_t max) {
    size_t len = MIN(MIN(queue_len(&from->body), message_room(to)), max);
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
