/* Takes the tools that rules refuse, and those whose pins do not hold, out of what an MCP server
 * sends. It goes by a message's shape and not its id, since clients differ on which ids are equal.
 * It never waits for a person. */
#pragma once

#include "broker/gate/gate.h"

struct list_check;

/* Whether rules on pins apply, so that all that the server sends must be looked at. */
bool list_check_pins(const struct gate_txn *parent);
/* Sets *check, which borrows the text as a text_job does, or sets it to NULL if the text needs no
 * look. The text is JSON, or with is_event a server-sent event that holds it. False: no memory. */
MUST_USE bool list_check_new(struct list_check **check, const struct gate_txn *parent,
                             struct buf *text, bool is_event);
/* Whether polling has shown that something else goes on in the text's place. Safe on NULL. */
bool list_check_rewrites(const struct list_check *check);
/* After PROGRESS_DONE, if it rewrites, *text is that until list_check_free, and may be empty.
 * PROGRESS_FAILED: no memory. While it is pending, it wakes the parent's task. */
enum progress list_check_poll(struct list_check *check, struct str *text);
/* Safe on NULL. */
void list_check_free(struct list_check *check);

/* Records that the text was refused, and appends an error for each response in it. */
void list_check_refuse(const struct gate_txn *parent, struct str text, enum reason reason,
                       const char *detail, struct buf *out);
