/* Takes what an MCP client sends in one piece through the gate, each message as a child
 * transaction. A batch is sent whole or not at all. Both transports use it. */
#pragma once

#include "broker/gate/gate.h"
#include "proto/mcp.h"

#define MCP_TOO_LONG "the MCP message is over 8 MiB"

struct call_check;

/* Borrows both, the text as a text_job does. A parent with no HTTP head is a line on stdio: all of
 * that is MCP, and it is searched for secrets here. With is_cut, the text is only the outline of a
 * message that is too long. NULL: no memory. */
MUST_USE struct call_check *call_check_new(const struct gate_txn *parent, struct buf *text,
                                           bool is_cut);
/* Poll this first, until it is no longer pending. PROGRESS_FAILED: no memory. */
enum progress call_check_read(struct call_check *check);
/* The first message, or NULL if the text is not MCP or is not read yet. */
const struct mcp_message *call_check_first(const struct call_check *check);
/* Once it is read: a short text that mcp_write_refusal answers as it would the whole. */
struct str call_check_outline(const struct call_check *check);
/* Once it is read: the id of the request that the first message cancels, or the empty view. */
struct str call_check_cancelled_id(const struct call_check *check);
bool call_check_lists_tools(const struct call_check *check);
/* While it is pending, it wakes the parent's task. */
enum progress call_check_poll(struct call_check *check);
bool call_check_waits_for_person(const struct call_check *check);
/* After PROGRESS_DONE: records the messages, which may then be sent. */
MUST_USE bool call_check_admit(struct call_check *check);
/* After a failure of either: the child that was refused. */
const struct gate_txn *call_check_refused(const struct call_check *check);
/* The JSON-RPC code for any refusal of the text. */
int call_check_error_code(const struct call_check *check);
/* Before the parent is closed. Safe on NULL. */
void call_check_free(struct call_check *check);
