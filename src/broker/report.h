/* Turns a passage into audit records. Only the gate uses it. */
#pragma once

#include "broker/gate.h"

/* Returns the recorder's ticket, or 0. */
uint64_t report_decision(const struct passage *passage, bool awaits_outcome);
void report_outcome(const struct passage *passage);
