#include "fetch/fetch.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "broker/door/door_fetch.h"
#include "fetch/content_decoder.h"
#include "fetch/download.h"
#include "proto/http1_body.h"
#include "proto/reference.h"
#include "proto/url.h"
#include "sandbox/plan/plan.h"

/* One request's connection to the broker. */
struct hop {
    struct fetch *fetch;
    int fd;
    struct buf head;
    struct str unsent[2];
    struct queue in;
    struct http1_parser parser;
};

static void hop_free(struct hop *hop) {
    fd_close(&hop->fd);
    buf_free(&hop->head);
    queue_free(&hop->in);
}

static bool lose_broker(struct fetch *fetch, int number) {
    fetch->helper_failed = true;
    fetch->reason = REASON_BROKER_UNAVAILABLE;
    return error_sys(&fetch->err, number,
                     "no broker answers; fetch works inside `postern run` and `postern skill run`, "
                     "where there is a network");
}

static bool connect_to(struct hop *hop) {
    /* Outside a run, anyone could listen under the socket's name. */
    if (access(FETCH_HELPER, F_OK) != 0) return lose_broker(hop->fetch, ENOTCONN);
    struct sockaddr_un address = {AF_UNIX, "\0" FETCH_SOCKET};
    hop->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (hop->fd >= 0 && connect(hop->fd, (struct sockaddr *)&address, sizeof address) == 0) ||
           lose_broker(hop->fetch, errno);
}

static void write_request(struct hop *hop) {
    const struct fetch *fetch = hop->fetch;
    struct buf *out = &hop->head;
    bool names_agent = false, names_types = false;
    buf_printf(out, "%.*s %.*s HTTP/1.1\r\nHost: " PACKAGE_NAME "\r\n", STR_ARG(fetch->method),
               STR_ARG(fetch->url));
    for (size_t i = 0; i < fetch->fields.count; i++) {
        const struct http_field *field = &fetch->fields.items[i];
        buf_printf(out, "%.*s: %.*s\r\n", STR_ARG(field->name), STR_ARG(field->value));
        names_agent |= str_ieq(field->name, STR("User-Agent"));
        names_types |= str_ieq(field->name, STR("Accept"));
    }
    if (!names_agent) buf_add(out, STR("User-Agent: " PACKAGE_NAME "/" PACKAGE_VERSION "\r\n"));
    if (!names_types) buf_add(out, STR("Accept: */*\r\n"));
    if (fetch->credential && !fetch->has_left_origin)
        buf_printf(out, "Proxy-Authorization: %s\r\n", fetch->credential);
    if (fetch->body.len || str_in(fetch->method, "POST PUT PATCH"))
        buf_printf(out, "Content-Length: %zu\r\n", fetch->body.len);
    buf_add(out, STR("\r\n"));
    hop->unsent[0] = buf_view(out);
    hop->unsent[1] = buf_view(&fetch->body);
}

static void send_some(struct hop *hop, struct str *unsent) {
    ssize_t sent = send(hop->fd, unsent->ptr, unsent->len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) *unsent = str_skip(*unsent, (size_t)sent);
    else if (errno != EAGAIN && errno != EINTR) *unsent = STR(""); /* The reply will say why. */
}

/* Waits for more of the reply, and sends the request meanwhile: a refusal may come first. */
static bool receive(struct hop *hop) {
    struct fetch *fetch = hop->fetch;
    for (uint64_t now_ms; (now_ms = clock_steady_ms()) < fetch->deadline_ms;) {
        struct str *unsent = &hop->unsent[!hop->unsent[0].len];
        struct pollfd wait = {hop->fd, unsent->len ? POLLIN | POLLOUT : POLLIN};
        if (poll(&wait, 1, (int)(fetch->deadline_ms - now_ms)) <= 0) continue;
        if (wait.revents & POLLOUT) send_some(hop, unsent);
        if (wait.revents == POLLOUT) continue;
        size_t room;
        char *space = must_have(queue_reserve(&hop->in, 16 * KIB, &room));
        ssize_t got = recv(hop->fd, space, room, MSG_DONTWAIT);
        queue_commit(&hop->in, got > 0 ? (size_t)got : 0);
        if (got > 0) return true;
        if (got < 0 && (errno == EAGAIN || errno == EINTR)) continue;
        return fetch->reply ? fetch_fail(fetch, REASON_UPSTREAM_CLOSED,
                                         "the reply ended before it was whole; try again")
                            : lose_broker(fetch, ECONNRESET);
    }
    return fetch_fail(fetch, REASON_UPSTREAM_TIMEOUT,
                      "the request timed out; try again, or raise timeoutMs");
}

static bool read_head(struct hop *hop) {
    struct fetch *fetch = hop->fetch;
    if (!receive(hop)) return false;
    fetch->was_injected = queue_view(&hop->in).ptr[0] == FETCH_INJECTED;
    queue_drop(&hop->in, 1);
    do {
        struct str in = queue_view(&hop->in);
        struct http_head *reply;
        enum parse result = http1_parse_reply(&hop->parser, &in, fetch->method, &reply);
        if (result == PARSE_MORE) continue;
        if (result != PARSE_OK) return lose_broker(fetch, EPROTO);
        queue_drop(&hop->in, queue_len(&hop->in) - in.len);
        fetch->reply = reply;
        return true;
    } while (receive(hop));
    return false;
}

/* fd is where the content goes, or -1 for memory. */
static bool keep(struct fetch *fetch, int fd, struct str bytes) {
    if (fd < 0) {
        size_t room = FETCH_BODY_MAX - fetch->content.len;
        fetch->is_truncated = bytes.len > room;
        bytes = str_first(bytes, room);
        buf_add(&fetch->content, bytes);
    } else if (!fd_write_all(fd, bytes)) {
        fetch->reason = REASON_SAVE_FAILED;
        return error_sys(&fetch->err, errno, "cannot write %s", fetch->save_path);
    }
    fetch->bytes_in += bytes.len;
    return !fetch->content.failed || fetch_fail(fetch, REASON_OUT_OF_MEMORY, "out of memory");
}

static bool fail_decoding(struct fetch *fetch) {
    return fetch_fail(fetch, REASON_UPSTREAM_BAD_REPLY,
                      "the reply's compressed body is damaged or cut short; try again");
}

static bool keep_decoded(struct fetch *fetch, int fd, struct content_decoder *decoder,
                         struct str bytes) {
    struct str text;
    do {
        if (!content_decoder_step(decoder, &bytes, &text)) return fail_decoding(fetch);
        if (!keep(fetch, fd, text)) return false;
    } while ((bytes.len || text.len) && !fetch->is_truncated);
    return true;
}

static bool read_body(struct hop *hop, int fd) {
    struct fetch *fetch = hop->fetch;
    AUTO(content_decoder_close) struct content_decoder decoder = {0};
    bool decodes = content_decoder_open(&decoder, fetch->reply);
    struct http1_body body;
    http1_body_start(&body, fetch->reply->framing, fetch->reply->content_length);
    while (body.state != BODY_DONE && !fetch->is_truncated) {
        struct str in = queue_view(&hop->in);
        enum parse result = PARSE_MORE;
        if (body.state != BODY_DATA) {
            struct http_head *trailers = NULL;
            result = http1_body_advance(&body, &hop->parser, &in, &trailers);
            free(trailers);
        } else if (in.len) {
            struct str piece = str_first(in, body.remaining);
            if (!(decodes ? keep_decoded(fetch, fd, &decoder, piece) : keep(fetch, fd, piece)))
                return false;
            http1_body_took(&body, piece.len);
            in = str_skip(in, piece.len);
            result = PARSE_OK;
        }
        queue_drop(&hop->in, queue_len(&hop->in) - in.len);
        if (result == PARSE_MORE && !receive(hop)) return false;
        if (result != PARSE_MORE && result != PARSE_OK) return lose_broker(fetch, EPROTO);
    }
    return !decoder.is_midway || fetch->is_truncated || fail_decoding(fetch);
}

/* The broker strips this header from an origin's reply, so only its own refusals have it. */
static bool check_refusal(struct hop *hop) {
    struct fetch *fetch = hop->fetch;
    struct str code = http_value(fetch->reply, STR("Postern-Reason"));
    if (!code.len) return true;
    if (!read_body(hop, -1)) return false;
    enum reason reason;
    if (!reason_parse(code, &reason)) reason = REASON_HOST_NOT_ALLOWED;
    struct str text = str_trim(buf_view(&fetch->content));
    return fetch_fail(fetch, reason, "%.*s",
                      STR_ARG(text.len ? text : str_of(reason_info[reason].meaning)));
}

static void drop_fields(struct fetch *fetch, bool (*drops)(struct str name)) {
    size_t kept = 0;
    for (size_t i = 0; i < fetch->fields.count; i++)
        if (!drops(fetch->fields.items[i].name))
            fetch->fields.items[kept++] = fetch->fields.items[i];
    fetch->fields.count = kept;
}

static bool describes_body(struct str name) { return str_istarts(name, STR("Content-")); }

static bool may_log_in(struct str name) {
    for (struct str words = STR("auth cookie key token secret"); words.len;)
        if (str_ifind(name, str_take(&words, ' ')) != SIZE_MAX) return true;
    return false;
}

static bool redirect(struct fetch *fetch, struct str location) {
    struct str next = reference_resolve(&fetch->arena, fetch->url, location);
    struct url from, to;
    if (!url_parse(fetch->url, &from) || !url_parse(next, &to))
        return fetch_fail(fetch, REASON_UPSTREAM_BAD_REPLY, "a redirect's Location is not a URL");
    fetch->url = next;
    if (from.protocol != to.protocol || from.port != to.port || !host_eq(&from.host, &to.host)) {
        fetch->has_left_origin = true;
        drop_fields(fetch, may_log_in);
    }
    /* RFC 9110, 15.4. */
    uint16_t status = fetch->reply->status;
    if (status == 303 ? !str_eq(fetch->method, STR("HEAD"))
                      : status <= 302 && str_eq(fetch->method, STR("POST"))) {
        fetch->method = STR("GET");
        buf_truncate(&fetch->body, 0);
        drop_fields(fetch, describes_body);
    }
    return true;
}

/* False if it failed. *location is empty unless the reply is a redirect. */
static bool take_hop(struct fetch *fetch, struct download *download, struct str *location) {
    AUTO(hop_free)
    struct hop hop = {fetch, -1, buf_with_limit(2 * FETCH_INPUT_MAX), .parser.limit = 2 * MIB};
    free(fetch->reply);
    fetch->reply = NULL;
    fetch->was_injected = false;
    write_request(&hop);
    if (!connect_to(&hop) || !read_head(&hop) || !check_refusal(&hop)) return false;
    fetch->bytes_out += fetch->body.len;
    uint16_t status = fetch->reply->status;
    bool redirects = (status >= 301 && status <= 303) || status == 307 || status == 308;
    *location = redirects ? http_value(fetch->reply, STR("Location")) : STR("");
    if (location->len) return true;
    /* An error page goes to the caller, and never takes the place of the file. */
    if (!fetch->save_path || status / 100 != 2 || str_eq(fetch->method, STR("HEAD")))
        return read_body(&hop, -1);
    if (!read_body(&hop, download->fd)) return false;
    if (download_finish(download, &fetch->err)) fetch->saved_path = download->path;
    else fetch->reason = REASON_SAVE_FAILED;
    return fetch->saved_path;
}

bool fetch_perform(struct fetch *fetch) {
    AUTO(download_close) struct download download = DOWNLOAD_NONE;
    if (fetch->save_path &&
        !download_open(&download, fetch->save_path, &fetch->arena, &fetch->err)) {
        fetch->reason = REASON_SAVE_FAILED;
        const char *output = getenv("AGENTVIS_WORKDIR");
        if (output) return error_hint(&fetch->err, "name a path in %s", output);
        return error_hint(&fetch->err, "name a path that the run may write: for a skill, one under "
                                       "permissions.filesystem or --output");
    }
    for (unsigned redirects = 0;; redirects++) {
        struct str location;
        if (!take_hop(fetch, &download, &location)) return false;
        if (!location.len) return true;
        if (redirects == FETCH_REDIRECTS_MAX)
            return fetch_fail(fetch, REASON_LIMIT_EXCEEDED, "there were over %d redirects",
                              FETCH_REDIRECTS_MAX);
        if (!redirect(fetch, location)) return false;
    }
}
