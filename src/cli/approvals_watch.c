#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include "approval/text.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/approval_view.h"
#include "cli/output.h"
#include "store/liveness_lock.h"

#define LOOK_MS 100
/* A key that comes sooner was meant for whatever was on the screen before. */
#define READING_MS 300
/* The same when a question takes the place of one that the person was about to answer. */
#define SWITCHING_MS 1500

struct shown {
    char id[APPROVAL_ID_SIZE];
    enum client_state client;
};

struct watch {
    struct cli_context *call;
    struct store store;
    int signals;
    bool takes_keys, is_over;
    struct termios terminal;
    struct table shown;             /* Those that still wait, by their id. */
    char current[APPROVAL_ID_SIZE]; /* The one that a key answers. */
    uint64_t pause_ms, keys_from_ms;
};

static void show(const struct watch *watch, const struct approval *approval) {
    if (watch->call->json) {
        output_json(approval_to_json(approval));
        return;
    }
    printf("\n%s", watch->takes_keys && approval->client != CLIENT_GONE ? "\a" : "");
    approval_view_question(approval);
    if (watch->takes_keys)
        output_line("  [y] once  [r] this run  %s[n] deny  [s] skip  [q] quit",
                    approval->question.about.address.len ? "" : "[h] 12 hours  [a] always  ");
}

static const struct approval *find(const struct approvals *list, const char *id) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].id, id) == 0) return &list->items[i];
    return NULL;
}

static struct shown *find_shown(const struct watch *watch, const char *id) {
    return table_get(&watch->shown, str_of(id));
}

static void add_shown(struct table *table, struct shown *shown) {
    table_must_put(table, str_of(shown->id), shown);
}

static void forget_all(struct table *shown) {
    for (size_t i = 0; i < shown->capacity; i++) free(shown->slots[i].value);
    table_free(shown);
}

static void forget_answered(struct watch *watch, const struct approvals *list) {
    struct table waiting = {0};
    for (size_t i = 0; i < list->count; i++) {
        struct shown *shown = find_shown(watch, list->items[i].id);
        if (!shown) continue;
        shown->client = MIN(shown->client, list->items[i].client);
        table_remove(&watch->shown, str_of(shown->id));
        add_shown(&waiting, shown);
    }
    forget_all(&watch->shown);
    watch->shown = waiting;
}

/* The oldest of those whose client is the most alive. On a terminal, one that was skipped comes
 * back when a request begins to wait for it. */
static const struct approval *next_to_show(struct watch *watch, const struct approvals *list) {
    const struct approval *next = NULL;
    if (!list->items) return NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct approval *each = &list->items[i];
        const struct shown *shown = find_shown(watch, each->id);
        bool is_due = !shown || (watch->takes_keys && each->client == CLIENT_WAITING &&
                                 shown->client != CLIENT_WAITING);
        if (is_due && (!next || each->client > next->client)) next = each;
    }
    return next;
}

static void follow_current(struct watch *watch, const struct approvals *list) {
    const struct approval *current = find(list, watch->current), *next = next_to_show(watch, list);
    struct shown *shown = find_shown(watch, watch->current);
    if (!current || !shown) {
        output_line("%s was answered elsewhere, or has expired", watch->current);
        watch->current[0] = '\0';
        return;
    }
    if (shown->client != CLIENT_GONE && current->client == CLIENT_GONE)
        output_line("  Its client has gone, so an approval serves a later request.");
    shown->client = current->client;
    if (next && next->client == CLIENT_WAITING && current->client != CLIENT_WAITING) {
        output_line("%s is put off, since a request is waiting", watch->current);
        table_remove(&watch->shown, str_of(shown->id));
        free(shown);
        watch->current[0] = '\0';
        watch->pause_ms = SWITCHING_MS;
    }
}

static bool look(struct watch *watch) {
    AUTO(arena_free) struct arena arena = {0};
    struct approvals list;
    if (!approvals_list_all(&watch->store, APPROVAL_WAITING, &arena, &list, &watch->call->err))
        return false;
    watch->pause_ms = READING_MS;
    if (watch->current[0]) follow_current(watch, &list);
    forget_answered(watch, &list);
    for (const struct approval *next; !watch->current[0] && (next = next_to_show(watch, &list));) {
        struct shown *shown = find_shown(watch, next->id);
        if (!shown) shown = must_have(malloc(sizeof *shown));
        memcpy(shown->id, next->id, APPROVAL_ID_SIZE);
        add_shown(&watch->shown, shown);
        shown->client = next->client;
        show(watch, next);
        if (watch->takes_keys) memcpy(watch->current, next->id, APPROVAL_ID_SIZE);
        watch->keys_from_ms = clock_steady_ms() + watch->pause_ms;
    }
    watch->is_over |= fflush(stdout) != 0;
    return true;
}

static void take_key(struct watch *watch, char key) {
    struct str id = str_of(watch->current);
    watch->is_over |= key == 'q' || key == CEOF;
    if (!id.len || !char_in(key, APPROVAL_KEYS "s") || clock_steady_ms() < watch->keys_from_ms)
        return;
    if (key == 's' || approval_answer_by_key(watch->call, &watch->store, id, key))
        watch->current[0] = '\0';
}

static void wait_a_moment(struct watch *watch) {
    struct pollfd waits[] = {{watch->signals, POLLIN},
                             {watch->takes_keys ? STDIN_FILENO : -1, POLLIN}};
    char typed[64];
    if (poll(waits, COUNT(waits), LOOK_MS) <= 0) return;
    ssize_t len = waits[0].revents ? 0 : read(STDIN_FILENO, typed, sizeof typed);
    watch->is_over |= len <= 0;
    /* An arrow key and pasted text come as several bytes, among which may be an "a". */
    if (len == 1 || (len == 2 && typed[1] == '\n')) take_key(watch, char_lower(typed[0]));
}

static int catch_stops(void) {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGHUP);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    return signalfd(-1, &stops, SFD_CLOEXEC);
}

static bool take_terminal(struct watch *watch) {
    if (watch->call->json || tcgetattr(STDIN_FILENO, &watch->terminal) != 0) return false;
    struct termios keys = watch->terminal;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    keys.c_cc[VSUSP] = _POSIX_VDISABLE; /* Requests would wait for a watcher that is stopped. */
    return tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys) == 0;
}

int approvals_watch(struct cli_context *call) {
    struct watch watch = {.call = call};
    if (!store_open(&watch.store, call->config.state_dir, &call->err)) return call_fail(call);
    AUTO(fd_close) int signals = watch.signals = catch_stops();
    AUTO(fd_close) int liveness_lock = liveness_lock_enter(&watch.store, LIVENESS_WATCHER);
    bool works = (signals >= 0 && liveness_lock >= 0) ||
                 error_sys(&call->err, errno, "cannot watch %s", call->config.state_dir);
    watch.takes_keys = works && take_terminal(&watch);
    if (works)
        log_line("watching for questions; %s",
                 watch.takes_keys ? "q quits"
                                  : "answer with `postern approve ID` or `postern deny ID`");
    while (works && !watch.is_over && (works = look(&watch))) wait_a_moment(&watch);
    if (watch.takes_keys) tcsetattr(STDIN_FILENO, TCSAFLUSH, &watch.terminal);
    forget_all(&watch.shown);
    store_close(&watch.store);
    return works ? EXIT_SUCCESS : call_fail(call);
}
