#include "broker/message.h"

#include <stdlib.h>

void message_clear(struct message *message) {
    free(message->head);
    free(message->trailers);
    queue_free(&message->body);
    *message = (struct message){0};
}
