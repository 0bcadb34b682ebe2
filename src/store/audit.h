/* The reading side of the audit log. A record's strings last as long as the transaction. */
#pragma once

#include "store/record.h"
#include "store/store.h"

/* 0 if the log is empty. */
uint64_t audit_last_seq(struct txn *txn);
bool audit_get(struct txn *txn, uint64_t seq, struct record *record);
/* The first record after that seq. */
bool audit_next(struct txn *txn, uint64_t after, struct record *record);
/* Joins a decision with its outcome, if that is stored at or before last_seq. The event keeps the
 * decision's seq and time, and no longer awaits an outcome. */
void audit_join(struct txn *txn, uint64_t last_seq, struct record *decision);
