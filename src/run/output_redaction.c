#include "run/output_redaction.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "os/kernel.h"
#include "os/thread.h"
#include "scan/redactor.h"

bool output_redaction_open(struct output_redaction *redaction, int streams[3], struct error *err) {
    /* What goes to one place shares a pipe, and so keeps its order. */
    size_t count = fd_is_same_file(STDOUT_FILENO, STDERR_FILENO) ? 1 : 2;
    for (int ends[2]; redaction->count < count; redaction->count++) {
        int to = STDOUT_FILENO + (int)redaction->count;
        if (pipe2(ends, O_CLOEXEC) != 0) return error_sys(err, errno, "cannot mask the output");
        redaction->streams[redaction->count] = (struct redacted_stream){ends[0], to, ends[1]};
        streams[to] = streams[STDERR_FILENO] = ends[1];
    }
    return true;
}

bool output_write_all(int fd, struct str bytes) {
    while (bytes.len) {
        ssize_t len = write(fd, bytes.ptr, bytes.len);
        if (len < 0 && errno != EAGAIN && errno != EINTR) return false;
        if (len < 0) poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        else bytes = str_skip(bytes, (size_t)len);
    }
    return true;
}

/* The cut does not split a UTF-8 character that lies within one piece. */
static struct str take_allowed(struct redacted_stream *stream, struct str bytes) {
    size_t len = MIN(bytes.len, stream->limit - MIN(stream->limit, stream->length));
    stream->length += bytes.len;
    for (int i = 0; i < 3 && len && len < bytes.len && (bytes.ptr[len] & 0xc0) == 0x80; i++) len--;
    return str_first(bytes, len);
}

static void *pass_on(void *arg) {
    struct redacted_stream *stream = arg;
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buf_free) struct buf safe = buf_with_limit(MIB);
    struct str *values =
        arena_alloc(&arena, SECRET_PARTS_MAX * stream->secrets->count, sizeof *values);
    AUTO(redactor_free) struct redactor redactor = {values};
    for (size_t i = 0; i < stream->secrets->count; i++)
        redactor.secret_count +=
            secret_distinct_parts(stream->secrets->items[i], values + redactor.secret_count);
    char piece[64 * KIB];
    for (ssize_t len = 1; len > 0;) {
        len = read(stream->from, piece, sizeof piece);
        buf_truncate(&safe, 0);
        redactor_feed(&redactor, (struct str){piece, (size_t)MAX(len, 0)}, len <= 0, &safe);
        if (safe.failed || !output_write_all(stream->to, take_allowed(stream, buf_view(&safe))))
            break;
    }
    fd_close(&stream->from); /* The child sees a reader that left, as it would without postern. */
    return NULL;
}

bool output_redaction_start(struct output_redaction *redaction, const struct secrets *secrets,
                            uint64_t limit, struct error *err) {
    static const struct secrets none;
    for (struct redacted_stream *each = redaction->streams;
         each < redaction->streams + redaction->count; each++) {
        each->secrets = secrets ? secrets : &none;
        each->limit = limit ? limit : UINT64_MAX;
        fd_close(&each->childs_end);
        if (!(each->is_running = thread_start(&each->thread, "masking", pass_on, each, err)))
            return false;
    }
    return true;
}

bool output_redaction_close(struct output_redaction *redaction, uint64_t patience_ms) {
    struct timespec deadline = {.tv_sec =
                                    (time_t)((clock_wall_ms() + patience_ms) / SECOND_MS + 1)};
    for (; redaction->count; redaction->count--) {
        struct redacted_stream *stream = &redaction->streams[redaction->count - 1];
        fd_close(&stream->childs_end);
        if (stream->is_running &&
            (patience_ms ? pthread_timedjoin_np(stream->thread, NULL, &deadline)
                         : pthread_join(stream->thread, NULL)) != 0)
            return false;
        fd_close(&stream->from);
        if (stream->length > stream->limit)
            log_line("%s was cut to the skill's maxOutput, %ju of %ju bytes; raise that key to get "
                     "all of it",
                     stream->to == STDOUT_FILENO ? "the output" : "stderr",
                     (uintmax_t)stream->limit, (uintmax_t)stream->length);
    }
    return true;
}
