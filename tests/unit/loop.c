/* The event loop's timers, and the streams that it wakes. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "broker/http/http2_link.h"
#include "net/offload.h"
#include "net/pipe.h"
#include "net/relay.h"
#include "net/socket.h"
#include "net/stream.h"
#include "support.h"

static struct loop loop;
static struct task reader;
static struct stream *stream;
static int peer;

static void read_all(UNUSED struct task *task) {
    while (stream_fill(stream)) continue;
}

static void turn(void) {
    loop_poll(&loop, true);
    while (!list_is_empty(&loop.ready)) {
        struct task *task = CONTAINER_OF(list_pop(&loop.ready), struct task, link);
        task->run(task);
    }
}

/* Connects `peer` to `stream` by TCP. */
static int start(UNUSED void **state) {
    struct endpoint address = {IP_V4(127, 0, 0, 1)};
    struct error err;
    int listener = socket_listen(&address, &err);
    check_ok(listener >= 0, err);
    assert_true(loop_init(&loop));
    task_init(&reader, &loop, read_all);
    stream = must_have(stream_new(&reader, socket_connect(&address)));
    stream->trusts_short_reads = true;
    turn();
    peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    close(listener);
    task_wake_in(&reader, 10 * SECOND_MS);
    return peer < 0;
}

static int stop(UNUSED void **state) {
    stream_free(stream);
    task_end(&reader);
    loop_free(&loop);
    queue_free_spares();
    if (peer >= 0) close(peer);
    return 0;
}

static void expect(const char *text, bool ends) {
    while ((queue_len(&stream->in) < strlen(text) || stream->ended != ends) &&
           !task_is_due(&reader))
        turn();
    check_text(queue_view(&stream->in), text);
    assert_false(task_is_due(&reader));
}

TEST(a_short_read_waits_for_the_next_bytes) {
    assert_int_equal(send(peer, "one", 3, 0), 3);
    expect("one", false);
    assert_int_equal(send(peer, "two", 3, 0), 3);
    expect("onetwo", false);
}

TEST(an_end_that_comes_with_the_last_bytes_is_seen) {
    assert_int_equal(send(peer, "last", 4, 0), 4);
    shutdown(peer, SHUT_WR);
    expect("last", true);
    assert_false(stream->cut);
}

TEST(a_reset_that_comes_with_the_last_bytes_is_seen) {
    assert_int_equal(send(peer, "last", 4, 0), 4);
    setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){1}, sizeof(struct linger));
    close(peer);
    peer = -1;
    expect("last", true);
    assert_true(stream->cut);
}

TEST(bytes_behind_urgent_data_are_read) {
    assert_int_equal(send(peer, "before!", 7, MSG_OOB), 7);
    assert_int_equal(send(peer, "after", 5, 0), 5);
    expect("beforeafter", false);
}

static struct stream *other;

static void relay_all(UNUSED struct task *task) {
    while (relay_pump(stream, other)) continue;
}

static void splice_past_urgent_data(bool ends) {
    int pair[2];
    char got[16] = "";
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    other = must_have(stream_new(&reader, pair[0]));
    reader.run = relay_all;
    stream->is_bulk = true;
    assert_int_equal(send(peer, "before!", 7, MSG_OOB), 7);
    assert_int_equal(send(peer, "after", 5, 0), 5);
    if (ends) shutdown(peer, SHUT_WR);
    while (other->sent < 11 && !other->shut && !task_is_due(&reader)) turn();
    recv(pair[1], got, sizeof got - 1, 0);
    stream_free(other);
    close(pair[1]);
    pipe_free_spares();
    assert_string_equal(got, "beforeafter");
}

TEST(bytes_behind_urgent_data_are_spliced) { splice_past_urgent_data(false); }

TEST(urgent_data_is_not_taken_for_the_end_of_a_splice) { splice_past_urgent_data(true); }

static char order[8];
static struct task timed[4];

static void note_turn(struct task *task) { order[strlen(order)] = (char)('a' + (task - timed)); }

TEST(deadlines_come_in_order_however_they_were_moved) {
    for (size_t i = 0; i < COUNT(timed); i++) {
        task_init(&timed[i], &loop, note_turn);
        task_wake_in(&timed[i], 5 + i);
    }
    task_wake_in(&timed[0], 30);
    task_forget_deadline(&timed[1]);
    task_wake_in(&timed[3], 1);
    uint64_t last_ms = timed[0].deadline_ms;
    while (!strchr(order, 'a') && !task_is_due(&reader)) turn();
    assert_true(clock_steady_ms() >= last_ms);
    /* After a late turn, all are due at once. */
    check(str_in(str_of(order), "dca dac"), "the order was %s", order);
}

static int busy_count;

static void keep_busy(struct task *task) {
    if (!busy_count++) assert_int_equal(send(peer, "hello", 5, 0), 5);
    clock_sleep_ms(20);
    loop.stopping = queue_len(&stream->in) || busy_count == 50;
    if (!loop.stopping) task_wake(task);
}

TEST(a_task_that_works_in_slices_lets_the_sockets_be_served) {
    struct task busy;
    task_init(&busy, &loop, keep_busy);
    task_wake(&busy);
    loop_run(&loop);
    check_text(queue_view(&stream->in), "hello");
    assert_in_range(busy_count, 2, 10);
}

static void do_nothing(UNUSED struct offload *job) {}

TEST(a_finished_job_wakes_its_task_once_though_that_waits_for_something_else) {
    struct offload job = {do_nothing, do_nothing};
    assert_true(offload_start(&job, &reader));
    turn();
    loop_poll(&loop, false);
    assert_true(list_is_empty(&loop.ready));
    assert_true(offload_is_done(&job));
    offload_free(&job);
}

TEST(a_heap_keeps_its_least_key_on_top) {
    struct heap heap = {0};
    struct heap_node nodes[64] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        struct heap_node *node = &nodes[random_next(&seed) % COUNT(nodes)];
        if (step % 5 == 0 && heap.top) node = heap.top;
        if (node->key) heap_remove(&heap, node);
        node->key = node->key ? 0 : 1 + random_next(&seed) % 100;
        if (node->key) heap_add(&heap, node);
        uint64_t least = UINT64_MAX;
        EACH (each, nodes) least = each->key ? MIN(least, each->key) : least;
        assert_int_equal(heap.top ? heap.top->key : UINT64_MAX, least);
    }
}

TEST(an_http2_head_with_a_secret_is_wiped_though_the_queue_ran_empty_before_it) {
    struct http2_link link = {.wire = stream, .task = &reader, .has_secrets = true};
    struct message in = {0}, out = {.ended = true};
    struct http2_stream call = {&reader, &in, &out};
    const struct http_head head = {.method = STR("GET"),
                                   .authority = STR("example.com"),
                                   .target = STR("/"),
                                   .content_length = HTTP_NO_LENGTH};
    assert_true(http2_link_open(&link, false) && http2_link_pump(&link));
    assert_int_equal(stream_backlog(stream), 0);
    stream->writable = false;
    assert_true(http2_stream_request(&call, &link, &head, 0));
    http2_link_pump(&link);
    assert_true(stream_backlog(stream) && stream->out.sensitive);
    http2_link_close(&link);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_short_read_waits_for_the_next_bytes),
        WITH_FIXTURE(an_end_that_comes_with_the_last_bytes_is_seen),
        WITH_FIXTURE(a_reset_that_comes_with_the_last_bytes_is_seen),
        WITH_FIXTURE(bytes_behind_urgent_data_are_read),
        WITH_FIXTURE(bytes_behind_urgent_data_are_spliced),
        WITH_FIXTURE(urgent_data_is_not_taken_for_the_end_of_a_splice),
        WITH_FIXTURE(deadlines_come_in_order_however_they_were_moved),
        WITH_FIXTURE(an_http2_head_with_a_secret_is_wiped_though_the_queue_ran_empty_before_it),
        WITH_FIXTURE(a_task_that_works_in_slices_lets_the_sockets_be_served),
        WITH_FIXTURE(a_finished_job_wakes_its_task_once_though_that_waits_for_something_else),
        cmocka_unit_test(a_heap_keeps_its_least_key_on_top),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
