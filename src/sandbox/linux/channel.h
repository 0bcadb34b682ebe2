/* All that passes between postern and the first two processes of a run. */
#pragma once

#include "base/error.h"
#include "os/fd_message.h"

enum note_kind {
    NOTE_NONE,
    /* Inward. */
    NOTE_MAPPED, /* The user namespace has its ids. The number is the init's pid on the host. */
    NOTE_GO,     /* With a file that holds the environment. */
    /* Outward, in this order. */
    NOTE_FAILED,     /* At any time before NOTE_READY. The number is errno. */
    NOTE_SOCKET,     /* The number is its role. */
    NOTE_NO_CAPTURE, /* The text says why. */
    NOTE_OWN_FOLDER,
    NOTE_REQUESTS, /* With the socket on which the init takes those below. */
    NOTE_HELLO,    /* From the command's process, whose pid the kernel attaches. */
    NOTE_READY,    /* With the seccomp listener and a socket for Unix socket diagnostics, if any. */
    NOTE_NO_EXEC,  /* The number is errno. */
    NOTE_STOPPED,  /* The number is the signal. */
    NOTE_LEFT_BEHIND, /* So many processes outlived the command. The text names them. */
    NOTE_STARTED,     /* If the command failed: so many processes and threads ever started. */
    NOTE_ENDED,       /* The whole tree has. The number is the command's wait status. */
    /* Requests to the init. Each comes with a socket for its answer. */
    NOTE_PUBLISH,   /* The number is a port. Also with a listener. */
    NOTE_LISTEN,    /* The number is a port. The answer has the listeners. */
    NOTE_NAMESPACE, /* The answer has the run's mount namespace and its root folder. */
    NOTE_ANSWER,    /* The number is errno, or 0. */
};

struct note {
    enum note_kind kind;
    int number;
    struct error text;
};

static inline bool note_send(int channel, const struct note *note, int fd, int second_fd) {
    return fd_message_send(channel, (struct str){(const char *)note, sizeof *note}, fd, second_fd);
}

/* NOTE_NONE: the other side is gone. */
static inline struct note note_receive(int channel, struct fd_message *fd_message) {
    struct note note;
    if (fd_message_receive(channel, &note, sizeof note, fd_message) != sizeof note)
        return (struct note){NOTE_NONE};
    note.text.text[sizeof note.text.text - 1] = '\0';
    return note;
}
