#include "skill/fetch.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/queue.h"
#include "cli/command.h"

#define EXIT_HELPER_FAILED 2

static bool read_input(struct fetch *fetch) {
    AUTO(buf_free) struct buf input = buf_with_limit(FETCH_INPUT_MAX);
    if (fd_read_all(STDIN_FILENO, &input)) return fetch_read(fetch, buf_view(&input));
    fetch->helper_failed = errno != EFBIG;
    return fetch->helper_failed ? fetch_fail(fetch, REASON_BAD_REQUEST, "stdin cannot be read")
                                : fetch_fail(fetch, REASON_LIMIT_EXCEEDED, "stdin is over 48 MiB");
}

static int run(UNUSED struct call *call) {
    AUTO(fetch_free) struct fetch fetch = {0};
    fetch_init(&fetch);
    bool ok = read_input(&fetch) && fetch_perform(&fetch);
    queue_free_spares();
    json_t *answer = fetch_describe(&fetch);
    json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(answer);
    putchar('\n');
    return ok ? EXIT_SUCCESS : fetch.helper_failed ? EXIT_HELPER_FAILED : EXIT_FAILURE;
}

const struct command command_fetch = {
    .name = "fetch",
    .usage = "< REQUEST.json",
    .summary = "Make one request through the broker, from inside a run",
    .run = run,
    .needs_no_config = true,
};
