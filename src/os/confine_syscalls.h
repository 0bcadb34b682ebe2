/* The system calls that a confined broker keeps. */
#pragma once

#include "os/confine.h"

/* Every other call then fails with ENOSYS, in this thread and those that it starts. */
MUST_USE bool confine_syscalls(const struct confine_needs *needs, struct error *err);
