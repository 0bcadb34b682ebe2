/* This machine's own addresses. */
#pragma once

#include "base/arena.h"
#include "net/loop.h"
#include "proto/ip.h"

/* Reads them from /proc, so it opens no socket unless the kernel lacks those files. */
MUST_USE bool local_read(struct arena *arena, struct ranges *own, struct error *err);

/* The same, kept current for one thread. It starts zeroed. */
struct local {
    struct ranges own;
    struct arena arena;
    bool is_current;
    int changes;
    struct task task;
    struct watch watch;
};

/* NULL: they cannot be known now. */
const struct ranges *local_get(struct local *local, struct loop *loop);
void local_free(struct local *local);
