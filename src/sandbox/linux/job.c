#include "sandbox/linux/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "sandbox/linux/channel.h"

#define GRACE_MS (2 * SECOND_MS)

static bool is_in_front(const struct job *job, pid_t group) {
    return job->terminal >= 0 && tcgetpgrp(job->terminal) == group;
}

static bool hand_over(const struct job *job, const struct sandbox *sandbox) {
    return job->wants_terminal && is_in_front(job, getpgrp()) &&
           tcsetpgrp(job->terminal, sandbox->command) == 0;
}

static void change_mask(int how, int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(how, &one, NULL);
}

bool job_begin(struct job *job, const struct sandbox *sandbox, struct error *err) {
    static const int passed[] = {SIGINT,  SIGQUIT,  SIGTERM, SIGHUP, SIGTSTP,
                                 SIGCONT, SIGWINCH, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(passed); i++) sigaddset(&set, passed[i]);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    change_mask(SIG_BLOCK, SIGTTOU); /* So that postern can take the terminal, and write to it. */
    job->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (job->signals < 0) return error_sys(err, errno, "cannot watch for signals");
    /* In a pipeline a pager may need the terminal, so there the command gets it when it asks. */
    job->terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    job->wants_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    hand_over(job, sandbox);
    return true;
}

static void resume(const struct job *job, const struct sandbox *sandbox) {
    hand_over(job, sandbox);
    kill(-sandbox->command, SIGCONT);
}

static void on_stop(struct job *job, const struct sandbox *sandbox, int number) {
    if (number == SIGTTIN || number == SIGTTOU) {
        job->wants_terminal = true;
        if (is_in_front(job, getpgrp())) {
            resume(job, sandbox);
            return;
        }
    }
    /* Without a terminal there is no job control, and a run that stopped would miss its timeout. */
    if (job->terminal < 0) return;
    if (is_in_front(job, sandbox->command)) tcsetpgrp(job->terminal, getpgrp());
    kill(0, SIGTSTP);
    change_mask(SIG_UNBLOCK, SIGTSTP); /* postern rests here, unless no shell would wake it. */
    change_mask(SIG_BLOCK, SIGTSTP);
    if (is_in_front(job, getpgrp())) resume(job, sandbox);
}

static void pass_signals(struct job *job, const struct sandbox *sandbox) {
    for (struct signalfd_siginfo info; read(job->signals, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        if (number == SIGCONT) resume(job, sandbox);
        else
            kill(number == SIGUSR1 || number == SIGUSR2 ? sandbox->command : -sandbox->command,
                 number);
    }
}

/* False: nothing more will come. */
static bool take_note(struct job *job, struct sandbox *sandbox) {
    struct fd_message fd_message;
    struct note note = note_receive(sandbox->channel, &fd_message);
    if (note.kind == NOTE_NO_EXEC) job->exec_failure = note.number;
    if (note.kind == NOTE_LEFT_BEHIND) {
        job->left_count = note.number;
        job->left_names = note.text;
    }
    if (note.kind == NOTE_STARTED) job->started_count = note.number;
    if (note.kind == NOTE_STOPPED) on_stop(job, sandbox, note.number);
    if (note.kind != NOTE_ENDED) return note.kind != NOTE_NONE;
    sandbox->has_ended = true;
    job->wait_status = note.number;
    job->was_interrupted = WIFSIGNALED(note.number) && WTERMSIG(note.number) == SIGINT &&
                           is_in_front(job, sandbox->command);
    return false;
}

/* Returns the time by which it must have ended. */
static uint64_t ask_to_end(const struct sandbox *sandbox) {
    kill(-sandbox->command, SIGTERM);
    kill(-sandbox->command, SIGCONT);
    return clock_steady_ms() + GRACE_MS;
}

bool job_wait(struct job *job, struct sandbox *sandbox, uint64_t timeout_ms,
              struct job_attendant *attendant, struct error *err) {
    uint64_t deadline_ms = timeout_ms ? clock_steady_ms() + timeout_ms : UINT64_MAX;
    for (;;) {
        uint64_t now_ms = clock_steady_ms();
        if (now_ms >= deadline_ms) {
            if (job->timed_out || job->was_stopped) return true;
            job->timed_out = true;
            deadline_ms = ask_to_end(sandbox);
        }
        struct pollfd waits[] = {
            {sandbox->channel, POLLIN}, {job->signals, POLLIN}, {attendant->fd, POLLIN}};
        poll(waits, COUNT(waits), (int)MIN(deadline_ms - now_ms, attendant->period_ms));
        if (waits[0].revents && !take_note(job, sandbox))
            return sandbox->has_ended || error_set(err, "the sandbox was killed from outside");
        if (waits[1].revents) pass_signals(job, sandbox);
        if (attendant->attend(attendant, waits[2].revents) || job->timed_out || job->was_stopped)
            continue;
        job->was_stopped = true;
        deadline_ms = ask_to_end(sandbox);
    }
}

void job_end(struct job *job) {
    /* Any group of the run may have had it last, and all of them are gone. */
    pid_t front = job->terminal < 0 ? -1 : tcgetpgrp(job->terminal);
    if (front > 0 && kill(-front, 0) != 0 && errno == ESRCH) tcsetpgrp(job->terminal, getpgrp());
    fd_close(&job->terminal);
    fd_close(&job->signals);
}

bool job_was_cut(const struct job *job) {
    return job->timed_out || job->was_stopped || WIFSIGNALED(job->wait_status);
}

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};

bool job_is_told_to_end(void) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT(ending_signals); i++)
        if (sigismember(&pending, ending_signals[i]) == 1) return true;
    return false;
}

void job_release_signals(void) {
    for (size_t i = 0; i < COUNT(ending_signals); i++) change_mask(SIG_UNBLOCK, ending_signals[i]);
}

void job_pass_interrupt(void) {
    kill(0, SIGINT);
    change_mask(SIG_UNBLOCK, SIGINT);
}
