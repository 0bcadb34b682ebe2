/* All that passes between a run's launcher and its broker, over one Unix stream socket. A message
 * is a head and a body. The launcher trusts nothing that comes to it, and takes no descriptors. */
#pragma once

#include "approval/service.h"
#include "base/buf.h"
#include "run/traffic.h"

/* What the launcher sends, with its number and its body. */
enum launcher_verb {
    TO_BROKER_OWN_FOLDER,       /* The folder, to put the CA in. The broker confirms that. */
    TO_BROKER_LISTENER,         /* An enum socket_role, and the socket. */
    TO_BROKER_JOURNAL,          /* Its size, and the file. All listeners have come. */
    TO_BROKER_ANSWER,           /* A question's number; a struct relayed_answer, and any pins. */
    TO_BROKER_SECRET,           /* Its index in the config; what its source gave. */
    TO_BROKER_SECRET_FAILED,    /* The same index. The launcher has said why. */
    TO_BROKER_STOP,             /* The command has ended. */
    TO_BROKER_ALLOW_HOST,       /* A pattern. The broker confirms this one and those below. */
    TO_BROKER_HOST_PORT,        /* The port. */
    TO_BROKER_HOST_PORT_SOCKET, /* A socket that listens for a host port. */
    TO_BROKER_RELOAD,           /* A path, a NUL, a digest, a NUL, and a transcript of the files. */
};

/* What the broker may send: the name, and the longest body. */
#define BROKER_VERBS(X)                                                                    \
    X(RECORDED, 0)                         /* The journal wants committing. */             \
    X(REFUSED, RECORD_MAX)                 /* A record, for the summary. */                \
    X(ASK, RELAYED_QUESTION_MAX)           /* A number of its choice; the question. */     \
    X(CHECK_PINS, RELAYED_PINS_MAX)        /* The same, for a query about MCP pins. */     \
    X(END_QUESTION, 0)                     /* That number. */                              \
    X(REFUND_QUESTION, 0)                  /* The same, if the request came to nothing. */ \
    X(RENEW_SECRET, 0)                     /* Its index in the config. */                  \
    X(APPLIED, 0)                          /* The launcher's last change holds. */         \
    X(STOPPED, 0)                          /* 1 if anything ever came to the gate. */      \
    X(TRAFFIC, sizeof(struct run_traffic)) /* An SSH connection, or a login. */
#define RELAYED_PINS_MAX (80 * MIB)
#define RELAYED_QUESTION_MAX (2 * RECORD_MAX)

#define AS_ENUM(name, ...) FROM_BROKER_##name,
enum broker_verb { BROKER_VERBS(AS_ENUM) BROKER_VERB_COUNT };
#undef AS_ENUM

struct message_head {
    uint32_t verb, len;
    uint64_t number;
};

struct broker_message {
    struct message_head head;
    struct str body;
};

struct relayed_answer {
    enum answer answer;
    struct consultation ruling;
};

/* Whether the broker may send a message with this head. */
bool broker_message_is_known(const struct message_head *head);
/* Waits for the whole body, which *room then holds. False: the other side has gone. */
MUST_USE bool broker_message_read_body(int channel, struct broker_message *message,
                                       struct buf *room);

void relayed_question_encode(const struct question *question,
                             const struct approval_request_options *options, struct buf *out);
/* Keeps only what a request can put in a question, and leaves the subject, the run and the wakeup
 * to the caller. The strings point into the bytes. False: no request could ask this. */
MUST_USE bool relayed_question_decode(struct str bytes, struct question *question,
                                      struct approval_request_options *options);
