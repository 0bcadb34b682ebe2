/* Buffers, queues, tables, caches and arenas. */
#include "base/buf.h"
#include "base/cache.h"
#include "base/queue.h"
#include "support.h"

TEST(a_buffer_stops_at_its_limit_and_stays_failed) {
    AUTO(buf_free) struct buf buf = buf_with_limit(4);
    buf_printf(&buf, "%d", 123);
    buf_add(&buf, STR("45"));
    buf_add_char(&buf, '4');
    assert_true(buf.failed);
    assert_string_equal(buf_text(&buf), "123");
    buf_truncate(&buf, 2);
    buf_add(&buf, STR("xy"));
    assert_false(buf.failed);
    assert_string_equal(buf_text(&buf), "12xy");
}

TEST(queues_keep_bytes_in_order_through_any_mix_of_calls) {
    static char source[4 * MIB];
    uint64_t seed = 5;
    for (size_t i = 0; i < sizeof source; i++) source[i] = (char)random_next(&seed);
    AUTO(queue_free) struct queue first = {0};
    AUTO(queue_free) struct queue second = {0};
    for (size_t added = 0, seen = 0; seen < sizeof source;) {
        size_t len = random_next(&seed) % (2 * QUEUE_BLOCK);
        len >>= random_next(&seed) % 12;
        switch (random_next(&seed) % 4) {
        case 0:
            len = MIN(len, sizeof source - added);
            queue_add(&first, (struct str){source + added, len});
            added += len;
            break;
        case 1: queue_move(&second, &first, MIN(len, queue_len(&first))); break;
        case 2: queue_shrink(len % 2 ? &first : &second); break;
        default:
            len = MIN(len, queue_len(&second));
            assert_true(str_starts(queue_view(&second), (struct str){source + seen, len}));
            queue_drop(&second, len);
            seen += len;
        }
    }
    assert_null(first.data);
    assert_null(second.data);
}

TEST(a_secret_is_wiped_from_every_block_that_it_was_moved_to) {
    for (size_t moved = 6; moved <= 7; moved++) {
        struct queue from = {.sensitive = true}, to = {0};
        queue_add(&from, STR("secret!"));
        queue_move(&to, &from, moved);
        queue_free(&from);
        queue_free(&to);
        size_t room;
        const char *reused = queue_reserve(&to, 1, &room);
        assert_memory_equal(reused, "\0\0\0\0\0\0", 6);
        queue_commit(&to, 0);
    }
}

TEST(a_queue_writes_any_number_in_any_base) {
    AUTO(queue_free) struct queue queue = {0};
    queue_add_number(&queue, 0, 10);
    queue_add_number(&queue, 0xabc, 16);
    queue_add_number(&queue, UINT64_MAX, 10);
    check_text(queue_view(&queue), "0abc18446744073709551615");
    queue_free(&queue);
    queue_add_number(&queue, UINT64_MAX, 2);
    assert_int_equal(queue_len(&queue), 64);
}

TEST(a_table_agrees_with_an_array) {
    static uint16_t keys[300];
    bool present[COUNT(keys)] = {0};
    AUTO(table_free) struct table table = {0};
    uint64_t seed = 6;
    size_t count = 0;
    for (int round = 0; round < 50000; round++) {
        size_t i = random_next(&seed) % COUNT(keys);
        keys[i] = (uint16_t)i;
        struct str key = {(const char *)&keys[i], sizeof keys[i]};
        assert_ptr_equal(table_get(&table, key), present[i] ? &keys[i] : NULL);
        count -= present[i];
        present[i] = random_next(&seed) % 2;
        count += present[i];
        if (present[i]) assert_true(table_put(&table, key, &keys[i]));
        else table_remove(&table, key);
        assert_int_equal(table.count, count);
    }
}

static void count_release(void *value) { ++*(int *)value; }

TEST(a_cache_drops_the_least_recently_used_and_releases_each_value_once) {
    int released[4] = {0};
    struct cache cache;
    cache_init(&cache, 2, count_release);
    assert_true(cache_put(&cache, STR("a"), &released[0]));
    assert_true(cache_put(&cache, STR("b"), &released[1]));
    assert_ptr_equal(cache_get(&cache, STR("a")), &released[0]);
    assert_true(cache_put(&cache, STR("c"), &released[2]));
    assert_null(cache_get(&cache, STR("b")));
    assert_true(cache_put(&cache, STR("c"), &released[3]));
    assert_ptr_equal(cache_get(&cache, STR("a")), &released[0]);
    cache_free(&cache);
    EACH (count, released) assert_int_equal(*count, 1);
}

TEST(a_cache_with_no_room_keeps_nothing) {
    int released = 0;
    struct cache cache;
    cache_init(&cache, 0, count_release);
    assert_false(cache_put(&cache, STR("a"), &released));
    assert_int_equal(released, 1);
    cache_free(&cache);
}

TEST(a_list_in_an_arena_grows_and_keeps_its_items) {
    AUTO(arena_free) struct arena arena = {0};
    struct strings list = {0};
    for (int i = 0; i < 100; i++) ARENA_PUSH(&arena, &list, arena_printf(&arena, "%d", i));
    char **argv = strings_to_argv(&arena, &list);
    for (int i = 0; i < 100; i++) assert_string_equal(argv[i], arena_printf(&arena, "%d", i));
    assert_null(argv[100]);
    assert_true(strings_have(&list, STR("99")) && !strings_have(&list, STR("100")));
}

TEST(a_buffer_that_only_made_room_keeps_its_end) {
    AUTO(buf_free) struct buf buf = buf_with_limit(MIB);
    buf_expect(&buf, 1);
    assert_string_equal(buf_text(&buf), "");
    buf_add(&buf, STR("text"));
    buf_expect(&buf, KIB);
    assert_string_equal(buf_text(&buf), "text");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_stops_at_its_limit_and_stays_failed),
        cmocka_unit_test(queues_keep_bytes_in_order_through_any_mix_of_calls),
        cmocka_unit_test(a_secret_is_wiped_from_every_block_that_it_was_moved_to),
        cmocka_unit_test(a_queue_writes_any_number_in_any_base),
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(a_cache_drops_the_least_recently_used_and_releases_each_value_once),
        cmocka_unit_test(a_cache_with_no_room_keeps_nothing),
        cmocka_unit_test(a_list_in_an_arena_grows_and_keeps_its_items),
        cmocka_unit_test(a_buffer_that_only_made_room_keeps_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
