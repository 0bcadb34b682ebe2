/* The threads that receive a run's system calls. Until a call is received, any signal with a
 * handler can fail it with EINTR. So whichever thread receives a call also serves it, for as long
 * as that takes, and another is always left waiting for the next one. */
#pragma once

#include "base/error.h"
#include "sandbox/supervisor/notif_target.h"

/* Chooses the caller's answer. Several threads call it at once, each without capabilities. */
typedef void receivers_serve_fn(void *context, struct notif_target *notif);

/* It borrows the view. */
MUST_USE struct receivers *receivers_start(int listener, const struct run_view *view,
                                           receivers_serve_fn *serve, void *context,
                                           struct error *err);
/* Call it once the run's processes are gone. False: a thread is stuck, and nothing was freed. */
MUST_USE bool receivers_stop(struct receivers *receivers);
