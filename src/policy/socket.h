/* The verdict on a connection that a run makes by itself, where the broker captures none. */
#pragma once

#include "policy/profile.h"
#include "policy/reason.h"

/* The target's host is an address. False: it stays inside the run, so there is nothing to say. */
bool policy_judge_socket(const struct profile *profile, const struct request *target,
                         struct verdict *verdict);
