/* Makes the command act as if the shell had started it. It has a process group of its own, so that
 * it cannot signal postern's; the terminal, signals and stops are passed between the two. */
#pragma once

#include "sandbox/linux/sandbox.h"

/* It starts as JOB_NONE. */
struct job {
    int signals, terminal;
    bool wants_terminal;

    /* How it ended. */
    int wait_status;
    int exec_failure; /* An errno number. */
    bool timed_out, was_stopped;
    int left_count; /* Of the processes that outlived the command. */
    struct error left_names;
    int started_count;    /* Of all its processes and threads, if the command failed. */
    bool was_interrupted; /* By Ctrl-C, which postern's own group did not get. */
};
#define JOB_NONE \
    { .signals = -1, .terminal = -1 }

/* What else the waiting thread does. */
struct job_attendant {
    int fd;
    uint64_t period_ms;
    /* Called when fd is readable, and at least once in each period. False: stop the job. */
    bool (*attend)(struct job_attendant *attendant, bool is_readable);
};

/* Takes over this process's signals. Call it before sandbox_go. */
MUST_USE bool job_begin(struct job *job, const struct sandbox *sandbox, struct error *err);
/* Returns when the whole tree has ended or must be killed. A timeout of 0 is none. */
MUST_USE bool job_wait(struct job *job, struct sandbox *sandbox, uint64_t timeout_ms,
                       struct job_attendant *attendant, struct error *err);
/* Takes the terminal back. */
void job_end(struct job *job);
/* Whether a timeout, `stop` or a signal ended the command. */
bool job_was_cut(const struct job *job);
/* After job_end: whether one of the signals that end a process is waiting. */
bool job_is_told_to_end(void);
/* Lets the signals that end a process end postern again. */
void job_release_signals(void);
/* Ends postern's group as Ctrl-C would have, so that a loop in the user's shell stops too. */
void job_pass_interrupt(void);
