#include "net/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/pipe.h"
#include "net/rx_coalesce.h"

#define READ_MIN (4 * KIB)
#define BULK_READ (32 * KIB)
/* With its framing and TLS's, so much fits in one packet on loopback. */
#define READ_MAX (QUEUE_BLOCK - 256)

static void on_ready(struct watch *watch, uint32_t events) {
    struct stream *stream = CONTAINER_OF(watch, struct stream, watch);
    /* An end or an error that came with the last bytes brings no wake-up of its own, and a read
     * stops short at urgent data. */
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) stream->trusts_short_reads = false;
    if (events & ~(uint32_t)EPOLLOUT) stream->readable = true;
    if (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) stream->writable = true;
    task_wake(stream->task);
}

struct stream *stream_new(struct task *task, int fd) {
    struct stream *stream = malloc(sizeof *stream);
    if (stream) {
        *stream = (struct stream){.task = task, .fd = fd};
        if (watch_add(&stream->watch, task->loop, fd,
                      EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET, on_ready))
            return stream;
    }
    free(stream);
    close(fd);
    return NULL;
}

static void drop_output(struct stream *stream) {
    queue_free(&stream->out);
    pipe_return(stream->pipe, !stream->piped);
    stream->pipe = NULL;
    stream->piped = 0;
}

void stream_free(struct stream *stream) {
    if (!stream) return;
    rx_coalesce_stop(stream);
    watch_stop(&stream->watch);
    SSL_free(stream->tls);
    SSL_free(stream->outer);
    close(stream->fd);
    drop_output(stream);
    queue_free(&stream->in);
    queue_free(&stream->early);
    free(stream);
}

void stream_reset(struct stream *stream) {
    struct linger at_once = {.l_onoff = 1};
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

static bool end_input(struct stream *stream, bool cut) {
    stream->ended = true;
    stream->cut |= cut;
    return true;
}

/* Notes what a system call that read said. Negative: nothing for now. Zero: the end. */
static ssize_t note_read(struct stream *stream, ssize_t len) {
    if (len >= 0) return len;
    if (errno == EINTR) task_wake(stream->task);
    else if (errno == EAGAIN) stream->readable = false;
    else stream->cut = true;
    return errno == EINTR || errno == EAGAIN ? -1 : 0;
}

/* Likewise for a write. Zero: nothing for now, or never again. */
static size_t note_write(struct stream *stream, ssize_t len) {
    if (len >= 0) return (size_t)len;
    if (errno == EINTR) task_wake(stream->task);
    else if (errno == EAGAIN) stream->writable = false;
    else stream->broken = stream->readable = true;
    /* The kernel reports a reset once. After this write took it, a read would see a clean end. */
    if (errno == ECONNRESET) stream->cut = true;
    return 0;
}

static ssize_t socket_read(struct stream *stream, char *to, size_t room) {
    if (!stream->readable) return -1;
    ssize_t len = recv(stream->fd, to, room, 0);
    if (len > 0 && (size_t)len < room && stream->trusts_short_reads && !stream->broken)
        stream->readable = false;
    return note_read(stream, len);
}

static size_t socket_write(struct stream *stream, struct str bytes) {
    if (!stream->writable || stream->broken) return 0;
    int flags = MSG_NOSIGNAL | (stream->has_next_record || stream->is_ending ? MSG_MORE : 0);
    return note_write(stream, send(stream->fd, bytes.ptr, bytes.len, flags));
}

static bool tls_waits(const SSL *tls, int result) {
    int why = SSL_get_error(tls, result);
    return why == SSL_ERROR_WANT_READ || why == SSL_ERROR_WANT_WRITE;
}

/* After a read that failed for good. */
static bool tls_was_cut(const struct stream *stream, const SSL *tls, int result) {
    bool cut = !stream->ragged && SSL_get_error(tls, result) != SSL_ERROR_ZERO_RETURN;
    ERR_clear_error();
    return cut;
}

static size_t tls_write_to(struct stream *stream, SSL *tls, struct str bytes) {
    int len = SSL_write(tls, bytes.ptr, (int)bytes.len);
    if (len > 0) return (size_t)len;
    if (!tls_waits(tls, len)) stream->broken = true;
    ERR_clear_error();
    return 0;
}

/* As socket_read. */
static ssize_t outer_read(struct stream *stream, char *to, int room) {
    int len = SSL_read(stream->outer, to, room);
    if (len > 0) return len;
    if (tls_waits(stream->outer, len)) return -1;
    stream->cut |= tls_was_cut(stream, stream->outer, len);
    return 0;
}

static bool is_inner(const struct stream *stream, const BIO *bio) {
    return stream->outer && bio == SSL_get_rbio(stream->tls);
}

/* OpenSSL reads one record at a time. With a larger buffer, it moves the rest after each. */
static void read_ahead(struct stream *stream) {
    size_t room;
    char *to = queue_reserve(&stream->early, READ_MIN, &room);
    ssize_t len = to ? socket_read(stream, to, room) : -1;
    if (to) queue_commit(&stream->early, len > 0 ? (size_t)len : 0);
}

static int bio_read(BIO *bio, char *to, int room) {
    struct stream *stream = BIO_get_data(bio);
    stream->has_fed_tls = true;
    if (stream->is_bulk && stream->readable && !stream->outer && !queue_len(&stream->early))
        read_ahead(stream);
    struct str early = str_first(queue_view(&stream->early), (size_t)room);
    BIO_clear_retry_flags(bio);
    if (early.len) {
        memcpy(to, early.ptr, early.len);
        queue_drop(&stream->early, early.len);
        return (int)early.len;
    }
    ssize_t len = is_inner(stream, bio) ? outer_read(stream, to, room)
                                        : socket_read(stream, to, (size_t)room);
    if (len < 0) BIO_set_retry_read(bio);
    if (len == 0) stream->ragged = true;
    return (int)len;
}

static int bio_write(BIO *bio, const char *from, int len) {
    struct stream *stream = BIO_get_data(bio);
    struct str bytes = {from, (size_t)len};
    size_t written = is_inner(stream, bio) ? tls_write_to(stream, stream->outer, bytes)
                                           : socket_write(stream, bytes);
    BIO_clear_retry_flags(bio);
    /* A failed write must not end TLS: the peer's last reply may still be there to read. */
    if (stream->broken) return len;
    if (!written) BIO_set_retry_write(bio);
    return written ? (int)written : -1;
}

static long bio_control(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *arg) {
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *bio_method;

static void make_bio_method(void) {
    bio_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream");
    if (!bio_method) return;
    BIO_meth_set_read(bio_method, bio_read);
    BIO_meth_set_write(bio_method, bio_write);
    BIO_meth_set_ctrl(bio_method, bio_control);
}

bool stream_start_tls(struct stream *stream, SSL *tls) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_bio_method);
    /* Bytes that the first TLS has yet to take would be mixed up with the second's. */
    if (stream->outer || queue_len(&stream->early)) {
        SSL_free(tls);
        return false;
    }
    stream->outer = stream->tls;
    stream->tls = tls;
    BIO *bio = tls && bio_method ? BIO_new(bio_method) : NULL;
    if (!bio) return false;
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls, bio, bio);
    stream->has_fed_tls = true;
    queue_move(&stream->early, &stream->in, queue_len(&stream->in));
    return true;
}

enum progress stream_handshake(struct stream *stream) {
    ERR_clear_error();
    int result = SSL_do_handshake(stream->tls);
    if (result == 1) return PROGRESS_DONE;
    return tls_waits(stream->tls, result) ? PROGRESS_PENDING : PROGRESS_FAILED;
}

static bool tls_has_input(struct stream *stream) {
    return stream->has_fed_tls =
               stream->has_fed_tls && (SSL_has_pending(stream->tls) || queue_len(&stream->early) ||
                                       (stream->outer && SSL_has_pending(stream->outer)));
}

/* SSL_get_error would take another connection's error for this one's. */
static void forget_tls_errors(void) {
    if (ERR_peek_error()) ERR_clear_error();
}

static size_t tls_read(struct stream *stream, char *to, size_t room) {
    size_t total = 0;
    forget_tls_errors();
    do {
        int len = SSL_read(stream->tls, to + total, (int)(room - total));
        if (len <= 0) {
            if (!tls_waits(stream->tls, len))
                end_input(stream, tls_was_cut(stream, stream->tls, len));
            break;
        }
        total += (size_t)len;
    } while (total < room && (stream->readable || tls_has_input(stream)));
    stream->is_bulk = total >= BULK_READ;
    return total;
}

static size_t plain_read(struct stream *stream, char *to, size_t room) {
    ssize_t len = socket_read(stream, to, room);
    if (len == 0) end_input(stream, false);
    if (len >= (ssize_t)BULK_READ) stream->is_bulk = true;
    return len > 0 ? (size_t)len : 0;
}

bool stream_fill(struct stream *stream) {
    if (stream->ended || (!stream->readable && !tls_has_input(stream))) return false;
    size_t room;
    char *to = queue_reserve(&stream->in, READ_MIN, &room);
    if (!to) return end_input(stream, true);
    room = MIN(room, MIN(queue_block(), READ_MAX));
    size_t len = (stream->tls ? tls_read : plain_read)(stream, to, room);
    queue_commit(&stream->in, len);
    stream->received += len;
    return len || stream->ended;
}

static size_t write_some(struct stream *stream) {
    size_t len;
    if (queue_len(&stream->out)) {
        struct str bytes = queue_view(&stream->out);
        stream->has_next_record = stream->tls && bytes.len > SSL3_RT_MAX_PLAIN_LENGTH;
        len = stream->tls ? tls_write_to(stream, stream->tls, bytes) : socket_write(stream, bytes);
        stream->has_next_record = false;
        queue_drop(&stream->out, len);
    } else {
        len = note_write(stream, splice(stream->pipe->out, NULL, stream->fd, NULL, stream->piped,
                                        SPLICE_F_NONBLOCK));
        stream->piped -= (uint32_t)len;
    }
    stream->sent += len;
    rx_coalesce_stop(stream);
    return len;
}

bool stream_flush(struct stream *stream) {
    size_t backlog = stream_backlog(stream);
    if (stream->out.failed) stream->broken = true;
    else if (!backlog) return false;
    if (stream->tls) forget_tls_errors();
    while (stream->writable && !stream->broken && stream_backlog(stream) && write_some(stream))
        continue;
    if (!stream->broken && stream_backlog(stream)) return stream_backlog(stream) < backlog;
    drop_output(stream);
    return true;
}

/* False: it must be tried again. */
static bool notify_close(SSL *tls) {
    /* A second call after success would wait for the peer's notice. */
    int result =
        (SSL_get_shutdown(tls) & SSL_SENT_SHUTDOWN) && !SSL_want_write(tls) ? 0 : SSL_shutdown(tls);
    bool waits = result < 0 && SSL_get_error(tls, result) == SSL_ERROR_WANT_WRITE;
    ERR_clear_error();
    return !waits;
}

bool stream_shutdown(struct stream *stream, bool close_notify) {
    if (stream->shut || stream_backlog(stream)) return false;
    if (stream->tls && close_notify && !stream->broken && !stream->cut &&
        (!notify_close(stream->tls) || (stream->outer && !notify_close(stream->outer))))
        return false;
    shutdown(stream->fd, SHUT_WR);
    return stream->shut = true;
}

bool stream_finish(struct stream *stream) {
    stream->is_ending = true;
    bool changed = stream_flush(stream);
    stream->is_ending = false;
    return stream_shutdown(stream, true) || changed;
}

bool stream_can_splice(const struct stream *from, const struct stream *to) {
    return from->is_bulk && !from->tls && !to->tls && !queue_len(&from->in) && !to->broken;
}

bool stream_splice(struct stream *from, struct stream *to, uint64_t max) {
    if (from->ended || !from->readable || stream_backlog(to)) return false;
    struct pipe *pipe = pipe_borrow();
    if (!pipe) return stream_fill(from);
    ssize_t len = note_read(
        from, splice(from->fd, NULL, pipe->in, NULL, MIN(max, PIPE_SIZE), SPLICE_F_NONBLOCK));
    if (len <= 0) {
        pipe_return(pipe, true);
        /* A splice stops at urgent data as if nothing followed. Only a read gets past that. */
        from->readable |= !from->trusts_short_reads;
        return stream_fill(from);
    }
    from->received += (uint64_t)len;
    to->pipe = pipe;
    to->piped = (uint32_t)len;
    return true;
}
