/* A request is a stream socket, sent over the channel. On it go a header, the words with a NUL
 * after each, and the input; back come one byte that says whether it worked, and the output or the
 * error. */
#include "os/privsep.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "os/fd_message.h"
#include "os/process.h"
#include "os/thread.h"

#define REQUEST_MAX (4 * MIB)
#define OUTPUT_MAX (256 * MIB)
#define REQUESTS_AT_ONCE 64
#define WAIT_MAX_S 60

struct header {
    uint64_t verb, word_count, timeout_ms, output_limit;
};

static int channel = -1;
static pid_t privsep_pid;
static const struct privsep_role *own_role;
static sem_t free_threads;
/* An entry of a transcript is a size_t, and so many bytes of a reply. */
static _Thread_local struct buf *recording;
static _Thread_local struct str *replaying;

bool privsep_perform(const struct privsep_request *request, struct buf *out, struct error *err) {
    AUTO(arena_free) struct arena arena = {0};
    const char *first = request->words.items[0];
    struct stat info;
    switch (request->verb) {
    case PRIVSEP_READ: return file_read(first, out, err);
    case PRIVSEP_IS_REGULAR:
        return (stat(first, &info) == 0 && S_ISREG(info.st_mode)) ||
               error_set(err, "%s is not a file", first);
    case PRIVSEP_GETENV:
        if (!getenv(first))
            return error_set(err, "$%s is not set; export it before starting postern", first);
        buf_add(out, str_of(getenv(first)));
        return !out->failed ||
               error_set(err, "$%s is over the limit of %zu KiB", first, out->limit / KIB);
    case PRIVSEP_FIND:
        buf_add(out, str_of(path_find_program(&arena, first,
                                              request->words.items[request->words.count - 1])));
        return out->len || error_set(err, "there is no such program");
    case PRIVSEP_RUN:
        return process_run(strings_to_argv(&arena, &request->words), request->input,
                           request->timeout_ms, out, err);
    }
    return error_set(err, "the helper knows no such request");
}

static bool decode(struct str bytes, struct arena *arena, struct privsep_request *request,
                   size_t *output_limit) {
    struct header header;
    if (bytes.len < sizeof header) return false;
    memcpy(&header, bytes.ptr, sizeof header);
    if (header.verb > PRIVSEP_RUN || !header.word_count) return false;
    *request = (struct privsep_request){.verb = (enum privsep_verb)header.verb,
                                        .input = str_skip(bytes, sizeof header),
                                        .timeout_ms = MIN(header.timeout_ms, MINUTE_MS)};
    *output_limit = MIN(header.output_limit, OUTPUT_MAX);
    while (request->words.count < header.word_count) {
        if (!str_has(request->input, '\0')) return false;
        ARENA_PUSH(arena, &request->words, str_take(&request->input, '\0').ptr);
    }
    return true;
}

static void *answer_one(void *arg) {
    AUTO(fd_close) int fd = *(int *)arg;
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buf_free) struct buf in = buf_with_limit(REQUEST_MAX);
    AUTO(buf_free) struct buf out = {0};
    struct privsep_request request;
    struct error err;
    free(arg);
    if (fd_read_all(fd, &in) && decode(buf_view(&in), &arena, &request, &out.limit)) {
        bool worked = own_role->answer(&request, &out, &err);
        if (socket_send_all(fd, worked ? STR("+") : STR("-")))
            socket_send_all(fd, worked ? buf_view(&out) : str_of(err.text));
    }
    sem_post(&free_threads);
    return NULL;
}

static _Noreturn void be_privsep(int requests, const struct privsep_role *role) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    own_role = role;
    sem_init(&free_threads, 0, REQUESTS_AT_ONCE);
    role->begin();
    struct fd_message fd_message;
    for (char byte; fd_message_receive(requests, &byte, 1, &fd_message) > 0;) {
        pthread_t thread;
        struct error ignored;
        fd_close(&fd_message.fds[1]);
        if (fd_message.fds[0] < 0) continue;
        int *fd = must_have(malloc(sizeof *fd));
        *fd = fd_message.fds[0];
        while (sem_wait(&free_threads) != 0) continue;
        if (thread_start(&thread, "privsep", answer_one, fd, &ignored)) {
            pthread_detach(thread);
            continue;
        }
        close(*fd);
        free(fd);
        sem_post(&free_threads);
    }
    _exit(EXIT_SUCCESS);
}

bool privsep_start(const struct privsep_role *role, struct error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_sys(err, errno, "cannot start the helper process");
    pid_t pid = fork();
    fd_close(&ends[pid == 0 ? 0 : 1]);
    if (pid == 0) be_privsep(ends[1], role);
    if (pid < 0) {
        fd_close(&ends[0]);
        return error_sys(err, errno, "cannot start the helper process");
    }
    channel = ends[0];
    privsep_pid = pid;
    return true;
}

bool privsep_has_died(void) {
    if (privsep_pid && waitpid(privsep_pid, NULL, WNOHANG) == privsep_pid) privsep_pid = 0;
    return channel >= 0 && !privsep_pid;
}

void privsep_stop(void) {
    fd_close(&channel);
    if (privsep_pid) waitpid(privsep_pid, NULL, 0);
    privsep_pid = 0;
}

/* Returns the socket on which the answer comes, or -1. */
static int send_request(const struct privsep_request *request, size_t output_limit) {
    struct header header = {request->verb, request->words.count, request->timeout_ms, output_limit};
    AUTO(buf_free) struct buf bytes = buf_with_limit(REQUEST_MAX);
    buf_add(&bytes, (struct str){(const char *)&header, sizeof header});
    for (size_t i = 0; i < request->words.count; i++)
        buf_add(&bytes, (struct str){request->words.items[i], strlen(request->words.items[i]) + 1});
    buf_add(&bytes, request->input);
    int ends[2];
    errno = ENOMEM;
    if (bytes.failed || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return -1;
    AUTO(fd_close) int ours = ends[0];
    struct timeval wait = {.tv_sec = WAIT_MAX_S};
    setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
    setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);
    bool is_sent = fd_message_send(channel, STR("?"), ends[1], -1);
    fd_close(&ends[1]);
    return is_sent && socket_send_all(ours, buf_view(&bytes)) && shutdown(ours, SHUT_WR) == 0
               ? fd_take(&ours)
               : -1;
}

static bool take_reply(const struct privsep_request *request, struct str text, struct buf *out,
                       struct error *err) {
    if (str_take_prefix(&text, STR("-"))) return error_set(err, "%.*s", STR_ARG(text));
    if (!str_take_prefix(&text, STR("+")))
        return error_set(err, "the helper process gave no answer for %s", request->words.items[0]);
    buf_add(out, text);
    return !out->failed || error_set(err, "out of memory");
}

static bool obtain(const struct privsep_request *request, struct buf *out, struct error *err) {
    if (channel < 0) return privsep_perform(request, out, err);
    AUTO(fd_close) int fd = send_request(request, out->limit);
    AUTO(buf_free) struct buf reply = buf_with_limit(out->limit + sizeof err->text);
    if (fd < 0 || !fd_read_all(fd, &reply))
        return error_sys(err, errno, "cannot ask the helper process for %s",
                         request->words.items[0]);
    return take_reply(request, buf_view(&reply), out, err);
}

static struct str take_entry(struct str *transcript) {
    size_t len = 0;
    if (transcript->len >= sizeof len) memcpy(&len, transcript->ptr, sizeof len);
    struct str entry = str_first(str_skip(*transcript, sizeof len), len);
    *transcript = str_skip(*transcript, sizeof len + len);
    return entry;
}

static bool ask(const struct privsep_request *request, struct buf *out, struct error *err) {
    if (replaying) return take_reply(request, take_entry(replaying), out, err);
    size_t before = out->len;
    bool worked = obtain(request, out, err);
    if (!recording) return worked;
    struct str reply = worked ? str_skip(buf_view(out), before) : str_of(err->text);
    buf_add(recording, (struct str){(const char *)&(size_t){1 + reply.len}, sizeof(size_t)});
    buf_add_char(recording, worked ? '+' : '-');
    buf_add(recording, reply);
    return worked;
}

void privsep_record(struct buf *transcript) { recording = transcript; }

void privsep_replay(struct str *transcript) { replaying = transcript; }

bool privsep_read(const char *path, struct buf *out, struct error *err) {
    return ask(&(struct privsep_request){PRIVSEP_READ, {&path, 1}}, out, err);
}

bool privsep_is_regular(const char *path) {
    AUTO(buf_free) struct buf nothing = buf_with_limit(1);
    struct error ignored;
    return path &&
           ask(&(struct privsep_request){PRIVSEP_IS_REGULAR, {&path, 1}}, &nothing, &ignored);
}

bool privsep_getenv(const char *name, struct buf *out, struct error *err) {
    return ask(&(struct privsep_request){PRIVSEP_GETENV, {&name, 1}}, out, err);
}

char *privsep_find_program(struct arena *arena, const char *base, const char *name) {
    AUTO(buf_free) struct buf path = buf_with_limit(8 * KIB);
    struct error ignored;
    const char *words[] = {base ? base : ".", name};
    return ask(&(struct privsep_request){PRIVSEP_FIND, {words, COUNT(words)}}, &path, &ignored)
               ? arena_copy(arena, buf_view(&path))
               : NULL;
}

bool privsep_run(const struct strings *argv, struct str input, uint64_t timeout_ms, struct buf *out,
                 struct error *err) {
    return ask(&(struct privsep_request){PRIVSEP_RUN, *argv, input, timeout_ms}, out, err);
}
