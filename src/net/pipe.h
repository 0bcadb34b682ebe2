/* Pipes for splice(2), lent while bytes are in flight. There are few: past 64 MiB of pipes, the
 * kernel shrinks every new pipe of the same user, in any program. */
#pragma once

#include "base/macros.h"

#define PIPE_SIZE (512 * KIB)

struct pipe {
    int out, in;
};

/* An empty pipe, or NULL if none can be had. */
struct pipe *pipe_borrow(void);
/* Safe on NULL. */
void pipe_return(struct pipe *pipe, bool is_empty);
/* Closes this thread's spare pipes. Call it before the thread ends. */
void pipe_free_spares(void);
