/* Takes the statements of one client message through the gate, each as a child transaction. They
 * are sent together or not at all. */
#pragma once

#include "broker/gate/gate.h"
#include "sql/statement.h"

struct statement_check;

/* Copies the text. A long one is parsed on another thread. NULL: no memory. */
MUST_USE struct statement_check *statement_check_text(const struct gate_txn *tunnel, struct str sql,
                                                      enum sql_form form);
/* For a message whose one operation is known without parsing. */
MUST_USE struct statement_check *statement_check_one(const struct gate_txn *tunnel,
                                                     const struct sql_operation *operation);
/* An approval fits only that database.
 * PROGRESS_DONE: all are recorded, and may be sent. PROGRESS_FAILED: *refusal has the text for the
 * client. While it is pending, it wakes the tunnel's task. */
enum progress statement_check_poll(struct statement_check *check, const char *database,
                                   struct buf *refusal);
/* After PROGRESS_DONE: `odd_lexing` of its sql_operations. */
unsigned statement_check_odd_lexing(const struct statement_check *check);
bool statement_check_waits_for_person(const struct statement_check *check);
/* Safe on NULL. */
void statement_check_free(struct statement_check *check);

/* Judges a child that writes for that reason, which may be NULL. */
void statement_check_write(struct gate_txn *child, const char *why);
