/* The origin's end of an exchange, in HTTP/1.1. */
#pragma once

#include "broker/http1_flow.h"
#include "broker/origin.h"

struct session;

struct call_http1 {
    struct origin origin;
    bool has_reply; /* The final head has been passed on. */

    /* The rest is private. */
    struct session *session;
    struct passage *passage;
    const struct http_head *head;
    struct message *request, *reply;
    struct http1_output output;
    struct http1_input input;
    bool has_sent_head, has_heard, keeps_alive, outlasts_reply;
    unsigned interim_count;
};

void call_http1_start(struct call_http1 *call, struct session *session, struct passage *passage,
                      const struct http_head *head, struct message *request, struct message *reply);
/* Sets *changed if anything did. A failure is noted in the passage. */
enum progress call_http1_pump(struct call_http1 *call, bool *changed);
/* Safe on a zeroed call, and twice. */
void call_http1_close(struct call_http1 *call);
