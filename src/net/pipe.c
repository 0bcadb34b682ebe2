#include "net/pipe.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define PIPES_MAX 32

static _Atomic int open_count;
static _Thread_local struct pipe *spares[2];
static _Thread_local size_t spare_count;

struct pipe *pipe_borrow(void) {
    if (spare_count) return spares[--spare_count];
    struct pipe *pipe = ++open_count <= PIPES_MAX ? malloc(sizeof *pipe) : NULL;
    int ends[2];
    if (!pipe || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        open_count--;
        free(pipe);
        return NULL;
    }
    fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_SIZE); /* A smaller one works too. */
    *pipe = (struct pipe){ends[0], ends[1]};
    return pipe;
}

void pipe_return(struct pipe *pipe, bool is_empty) {
    if (!pipe) return;
    if (is_empty && spare_count < COUNT(spares)) {
        spares[spare_count++] = pipe;
        return;
    }
    close(pipe->out);
    close(pipe->in);
    free(pipe);
    open_count--;
}

void pipe_free_spares(void) {
    while (spare_count) pipe_return(spares[--spare_count], false);
}
