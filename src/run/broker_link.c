#include "run/broker_link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "os/fd_message.h"
#include "os/thread.h"
#include "run/needed_roots.h"
#include "run/relayed_pins.h"

#define PATIENCE_S 30 /* With a broker that neither reads, confirms nor stops. */
#define QUESTION_BYTES_MAX (64 * MIB)
#define QUESTION_OVERHEAD KIB
#define LINE_MAX_BYTES (4 * KIB)

struct open_question {
    struct list link;
    uint64_t number;
    size_t bytes;
    struct approval_request *request;
    const struct pin_query *pins; /* The request's, or NULL. */
    enum answer told;
};

static void give_up(struct broker_link *link) {
    pthread_mutex_lock(&link->lock);
    link->has_failed = true;
    if (link->pid) kill(link->pid, SIGKILL);
    pthread_cond_broadcast(&link->confirmed);
    pthread_mutex_unlock(&link->lock);
}

/* Any thread may call this. */
static bool tell(struct broker_link *link, enum launcher_verb verb, uint64_t number,
                 struct str body, int fd) {
    struct message_head head = {verb, (uint32_t)body.len, number};
    pthread_mutex_lock(&link->sending);
    bool is_sent =
        fd_message_send(link->channel, (struct str){(const char *)&head, sizeof head}, fd, -1) &&
        socket_send_all(link->channel, body);
    bool has_left = !is_sent && (errno == EPIPE || errno == ECONNRESET || errno == EBADF);
    pthread_mutex_unlock(&link->sending);
    if (!is_sent && !has_left) give_up(link); /* The thread notices one that has left. */
    return is_sent;
}

static void tell_answer(struct broker_link *link, struct open_question *question) {
    struct relayed_answer latest;
    memset(&latest, 0, sizeof latest);
    latest.answer = approval_request_answer(question->request, &latest.ruling);
    if (latest.answer == question->told) return;
    question->told = latest.answer;
    AUTO(buf_free) struct buf body = buf_with_limit(2 * RELAYED_PINS_MAX);
    buf_add(&body, (struct str){(const char *)&latest, sizeof latest});
    if (question->pins && latest.answer == ANSWER_GRANTED)
        relayed_pins_encode(question->pins, true, &body);
    if (body.len < sizeof latest) give_up(link);
    else tell(link, TO_BROKER_ANSWER, question->number, buf_view(&body), -1);
}

static void tell_secret(void *context, const struct secret *secret, const struct str *raw) {
    struct broker_link *link = context;
    const struct secrets *secrets = &link->monitor->run.config->secrets;
    for (size_t i = 0; i < secrets->count; i++)
        if (secrets->items[i] == secret)
            tell(link, raw ? TO_BROKER_SECRET : TO_BROKER_SECRET_FAILED, i, raw ? *raw : STR(""),
                 -1);
}

static void end_question(struct broker_link *link, struct open_question *question, bool refund) {
    approval_request_end(question->request, refund);
    link->question_bytes -= question->bytes;
    list_remove(&question->link);
    free(question);
}

/* Each handler returns false if no broker in good order would have sent the message. */

static bool on_recorded(struct broker_link *link, UNUSED const struct broker_message *message) {
    recorder_wake(link->monitor->run.recorder);
    return true;
}

static bool on_refused(struct broker_link *link, const struct broker_message *message) {
    struct record record = {0};
    if (!record_decode(message->body, &record)) return false;
    summary_add(&link->monitor->summary, &record);
    return true;
}

static void ask(struct broker_link *link, struct str body, struct open_question *asked) {
    const struct run_context *run = &link->monitor->run;
    struct question question;
    struct approval_request_options options;
    if (!relayed_question_decode(body, &question, &options)) return;
    question.about.subject = str_of(run->subject);
    question.about.run = str_of(run->id);
    options.wakeup = link->wakeup;
    needed_roots_widen(link->sandbox); /* The answer may open a tunnel that is not inspected. */
    asked->request = approval_service_ask(run->approvals, &question, &options);
}

static void check_pins(struct broker_link *link, struct str body, struct open_question *asked) {
    struct pin_query *query = relayed_pins_decode(body);
    if (query)
        asked->request =
            approval_service_check_pins(link->monitor->run.approvals, query, link->wakeup);
    if (asked->request) asked->pins = query;
    else pin_query_free(query);
}

/* A request chooses parts of its question, so one that will not do only fails. */
static bool on_question(struct broker_link *link, const struct broker_message *message) {
    struct open_question asked = {.number = message->head.number,
                                  .bytes = message->body.len + QUESTION_OVERHEAD};
    struct open_question *kept = malloc(sizeof *kept);
    if (kept && link->question_bytes < QUESTION_BYTES_MAX)
        (message->head.verb == FROM_BROKER_ASK ? ask : check_pins)(link, message->body, &asked);
    if (kept && asked.request) {
        *kept = asked;
        list_append(&link->questions, &kept->link);
        link->question_bytes += asked.bytes;
    } else {
        free(kept);
        tell_answer(link, &asked);
    }
    return true;
}

static bool on_question_ended(struct broker_link *link, const struct broker_message *message) {
    for (struct list *at = link->questions.prev; at != &link->questions; at = at->prev) {
        struct open_question *question = CONTAINER_OF(at, struct open_question, link);
        if (question->number != message->head.number) continue;
        end_question(link, question, message->head.verb == FROM_BROKER_REFUND_QUESTION);
        break;
    }
    return true;
}

static bool on_renew_secret(struct broker_link *link, const struct broker_message *message) {
    const struct secrets *secrets = &link->monitor->run.config->secrets;
    return message->head.number < secrets->count &&
           secret_read_for_relay(secrets->items[message->head.number]);
}

static bool on_applied(struct broker_link *link, UNUSED const struct broker_message *message) {
    pthread_mutex_lock(&link->lock);
    bool was_awaited = atomic_exchange(&link->awaits_confirmation, false);
    pthread_cond_broadcast(&link->confirmed);
    pthread_mutex_unlock(&link->lock);
    return was_awaited;
}

static bool on_stopped(struct broker_link *link, const struct broker_message *message) {
    link->was_asked = message->head.number;
    return link->is_stopping;
}

static bool on_traffic(struct broker_link *link, const struct broker_message *message) {
    struct run_traffic traffic;
    if (message->body.len != sizeof traffic) return false;
    run_logins_see(link->logins, memcpy(&traffic, message->body.ptr, sizeof traffic));
    return true;
}

/* False: there will be no more. */
static bool take_message(struct broker_link *link) {
    static bool (*const handlers[BROKER_VERB_COUNT])(struct broker_link *,
                                                     const struct broker_message *) = {
        [FROM_BROKER_RECORDED] = on_recorded,
        [FROM_BROKER_REFUSED] = on_refused,
        [FROM_BROKER_ASK] = on_question,
        [FROM_BROKER_CHECK_PINS] = on_question,
        [FROM_BROKER_END_QUESTION] = on_question_ended,
        [FROM_BROKER_REFUND_QUESTION] = on_question_ended,
        [FROM_BROKER_RENEW_SECRET] = on_renew_secret,
        [FROM_BROKER_APPLIED] = on_applied,
        [FROM_BROKER_STOPPED] = on_stopped,
        [FROM_BROKER_TRAFFIC] = on_traffic};
    struct broker_message message;
    AUTO(buf_free) struct buf room = {0};
    if (TEMP_FAILURE_RETRY(recv(link->channel, &message.head, sizeof message.head, MSG_WAITALL)) !=
        sizeof message.head)
        return false;
    bool is_known = broker_message_is_known(&message.head);
    if (is_known && !broker_message_read_body(link->channel, &message, &room)) return false;
    if (is_known && handlers[message.head.verb](link, &message)) return true;
    link->has_misbehaved = true;
    return false;
}

/* Passes the broker's stderr on as plain lines. False: it has ended. */
static bool pass_errors(int errors) {
    char bytes[LINE_MAX_BYTES];
    ssize_t len = TEMP_FAILURE_RETRY(read(errors, bytes, sizeof bytes));
    AUTO(buf_free) struct buf lines = buf_with_limit(8 * LINE_MAX_BYTES);
    for (struct str rest = {bytes, (size_t)MAX(len, 0)}; rest.len;) {
        bool is_whole = str_has(rest, '\n');
        text_add_printable(&lines, str_take(&rest, '\n'));
        if (is_whole) buf_add_char(&lines, '\n');
    }
    fd_write_all(STDERR_FILENO, buf_view(&lines));
    return len > 0;
}

static void *attend(void *arg) {
    struct broker_link *link = arg;
    struct pollfd waits[] = {
        {link->errors, POLLIN}, {link->channel, POLLIN}, {link->wakeup, POLLIN}};
    while (waits[0].fd >= 0 || waits[1].fd >= 0) {
        if (poll(waits, COUNT(waits), -1) <= 0) continue;
        if (waits[0].revents && !pass_errors(link->errors)) waits[0].fd = -1;
        if (waits[1].revents && !take_message(link)) {
            waits[1].fd = -1;
            if (!link->is_stopping || link->has_misbehaved) give_up(link);
        }
        if (!waits[2].revents) continue;
        wakeup_clear(link->wakeup);
        LIST_EACH (at, &link->questions)
            tell_answer(link, CONTAINER_OF(at, struct open_question, link));
    }
    LIST_EACH (at, &link->questions)
        end_question(link, CONTAINER_OF(at, struct open_question, link), false);
    return NULL;
}

bool broker_link_fork(struct broker_link *link, const struct broker_plan *plan, struct error *err) {
    const struct secrets *secrets = &plan->launch->config->secrets;
    int channel[2] = {-1, -1}, errors[2] = {-1, -1};
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 &&
        pipe2(errors, O_CLOEXEC) == 0) {
        secrets_keep_in_forks(secrets, true);
        if ((pid = fork()) == 0) broker_process_run(plan, channel[1], errors[1]);
    }
    if (pid < 0) error_format_sys(err, errno, "cannot start the broker");
    secrets_keep_in_forks(secrets, false);
    link->pid = MAX(pid, 0);
    link->channel = channel[0];
    link->errors = errors[0];
    fd_close(&channel[1]);
    fd_close(&errors[1]);
    for (size_t i = 0; i < plan->kept.count; i++) fd_close(&plan->kept.items[i]);
    setsockopt(link->channel, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){PATIENCE_S},
               sizeof(struct timeval));
    return pid > 0;
}

bool broker_link_open(struct broker_link *link, struct run_monitor *monitor,
                      struct run_logins *logins, struct sandbox *sandbox, struct error *err) {
    struct network_sockets *sockets = &sandbox->sockets;
    link->monitor = monitor;
    link->logins = logins;
    link->sandbox = sandbox;
    list_init(&link->questions);
    secrets_relay(&(struct secret_relay){link, .tell = tell_secret});
    if ((link->wakeup = wakeup_open()) < 0) return error_sys(err, errno, "cannot start the broker");
    link->has_thread = thread_start(&link->thread, "broker-link", attend, link, err);
    if (!link->has_thread) return false;
    link->awaits_confirmation = monitor->layout->has_ca;
    bool is_sent = !monitor->layout->has_ca ||
                   tell(link, TO_BROKER_OWN_FOLDER, 0, STR(""), sandbox->own_folder);
    for (size_t i = 0; i < sockets->count; i++) {
        struct network_socket *each = &sockets->items[i];
        is_sent = is_sent && tell(link, TO_BROKER_LISTENER, each->role, STR(""), each->fd);
        fd_close(&each->fd);
    }
    size_t size;
    int journal = recorder_lend(monitor->run.recorder, 0, &size);
    return (is_sent && tell(link, TO_BROKER_JOURNAL, size, STR(""), journal)) ||
           error_set(err, "the broker ended as it started; see `postern doctor`");
}

bool broker_link_await(struct broker_link *link, struct error *err) {
    pthread_mutex_lock(&link->lock);
    for (int waited_s = 0; link->awaits_confirmation && !link->has_failed && waited_s < PATIENCE_S;
         waited_s++)
        thread_wait_for(&link->confirmed, &link->lock, SECOND_MS);
    pthread_mutex_unlock(&link->lock);
    if (link->awaits_confirmation) give_up(link);
    return broker_link_is_up(link, err);
}

bool broker_link_change(struct broker_link *link, enum launcher_verb verb, uint64_t number,
                        struct str body, int fd, struct error *err) {
    link->awaits_confirmation = true;
    if (!tell(link, verb, number, body, fd)) give_up(link);
    return broker_link_await(link, err);
}

bool broker_link_is_up(const struct broker_link *link, struct error *err) {
    if (link->has_failed && err)
        error_format(err, "%s, so the run was ended; start it again",
                     link->has_misbehaved
                         ? "the broker sent a message that it may not, and may have been taken over"
                         : "the broker has died");
    return !link->has_failed;
}

void broker_link_stop(struct broker_link *link) {
    if (!link->has_thread) return;
    link->is_stopping = true;
    tell(link, TO_BROKER_STOP, 0, STR(""), -1);
    struct timespec deadline = {time(NULL) + PATIENCE_S};
    if (pthread_timedjoin_np(link->thread, NULL, &deadline) != 0) {
        give_up(link);
        pthread_join(link->thread, NULL);
    }
    link->has_thread = false;
    shutdown(link->channel, SHUT_RDWR);
    kill(link->pid, SIGKILL); /* It may have closed its descriptors and stayed. */
}

void broker_link_close(struct broker_link *link) {
    broker_link_stop(link);
    if (link->monitor) secrets_end_relay(&link->monitor->run.config->secrets);
    if (link->pid && kill(link->pid, SIGKILL) == 0) TEMP_FAILURE_RETRY(waitpid(link->pid, NULL, 0));
    link->pid = 0;
    fd_close(&link->channel);
    fd_close(&link->errors);
    fd_close(&link->wakeup);
}
