/* Files, paths and child programs. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "os/process.h"
#include "os/program.h"
#include "support.h"

static struct error err;

TEST(a_path_is_made_absolute_without_following_links) {
    static const struct {
        const char *path, *wanted;
    } rows[] = {{"a", "/base/a"},     {"./a//b/", "/base/a/b"}, {"../a", "/base/../a"},
                {"/", "/"},           {"//a/.", "/a"},          {"~", "/home/u"},
                {"~/a", "/home/u/a"}, {"~a", "/base/~a"}};
    assert_int_equal(setenv("HOME", "/home/u/", 1), 0);
    EACH (row, rows) assert_string_equal(path_absolute(&scratch, "/base", row->path), row->wanted);
    assert_string_equal(path_parent(&scratch, "/a/b"), "/a");
    assert_string_equal(path_parent(&scratch, "/a"), "/");
}

TEST(a_program_is_found_only_if_it_can_run) {
    const char *path = folder_write("tool", STR(""));
    assert_null(path_find_program(&scratch, folder, "./tool"));
    assert_int_equal(chmod(path, 0700), 0);
    assert_string_equal(path_find_program(&scratch, folder, "./tool"), path);
    assert_non_null(path_find_program(&scratch, folder, "sh"));
}

TEST(a_new_file_has_its_mode_and_never_replaces_one) {
    check_ok(dir_create(folder_path("a/b/"), 0700, &err), err);
    const char *path = folder_path("a/b/key");
    check_ok(file_create(path, STR("first"), 0600, &err), err);
    assert_false(file_create(path, STR("second"), 0644, &err));
    assert_int_equal(errno, EEXIST);
    assert_false(dir_create(path, 0700, &err));
    AUTO(buf_free) struct buf content = buf_with_limit(5);
    check_ok(file_read(path, &content, &err), err);
    check_text(buf_view(&content), "first");
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    assert_int_equal(info.st_mode & 0777, 0600);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(folder_path("a/b")), 0); /* No draft was left. */
}

TEST(a_file_over_the_limit_is_an_error) {
    AUTO(buf_free) struct buf content = buf_with_limit(4);
    assert_false(file_read(folder_write("big", STR("12345")), &content, &err));
    check_has(err.text, "over the limit");
}

static bool run(const char *script, uint64_t timeout_ms, struct buf *out) {
    char *argv[] = {"/bin/sh", "-c", (char *)script, NULL};
    return process_run(argv, STR("input"), timeout_ms, out, &err);
}

TEST(a_program_gets_its_input_and_starts_at_the_root) {
    AUTO(buf_free) struct buf out = buf_with_limit(KIB);
    check_ok(run("cat; pwd; echo hidden >&2", HOUR_MS, &out), err);
    check_text(buf_view(&out), "input/\n");
}

TEST(a_program_that_fails_says_how) {
    static const struct {
        const char *script, *error;
        uint64_t timeout_ms;
    } rows[] = {{"exit 3", "status 3", HOUR_MS},
                {"kill -9 $$", "signal 9", HOUR_MS},
                {"exec yes", "printed over 1 KiB", HOUR_MS},
                {"exec sleep 3600", "did not end", 1}};
    EACH (row, rows) {
        AUTO(buf_free) struct buf out = buf_with_limit(KIB);
        assert_false(run(row->script, row->timeout_ms, &out));
        check_has(err.text, row->error);
    }
}

TEST(a_log_line_is_one_line) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    AUTO(fd_close) int saved = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    log_line("a\n%s", "b");
    dup2(saved, STDERR_FILENO);
    fd_close(&ends[1]);
    AUTO(buf_free) struct buf out = buf_with_limit(KIB);
    assert_true(fd_read_all(ends[0], &out));
    fd_close(&ends[0]);
    check_text(buf_view(&out), "postern: a\\x0ab\n");
}

TEST(a_programs_environment_keeps_no_copy_of_a_secret) {
    AUTO(arena_free) struct arena arena = {0};
    static char variable[] = "SOME_KEY=value";
    assert_int_equal(putenv(variable), 0);
    char **environment = program_environment(&arena, (const char *[]){"OTHER=1", NULL});
    unsetenv("SOME_KEY");
    variable[strlen("SOME_KEY=")] = '\0';
    struct strings given = {(const char **)environment};
    while (environment[given.count]) given.count++;
    assert_true(strings_have(&given, STR("SOME_KEY=")) && strings_have(&given, STR("OTHER=1")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_path_is_made_absolute_without_following_links),
        IN_FOLDER(a_program_is_found_only_if_it_can_run),
        IN_FOLDER(a_new_file_has_its_mode_and_never_replaces_one),
        IN_FOLDER(a_file_over_the_limit_is_an_error),
        IN_FOLDER(a_program_gets_its_input_and_starts_at_the_root),
        IN_FOLDER(a_program_that_fails_says_how),
        IN_FOLDER(a_log_line_is_one_line),
        cmocka_unit_test(a_programs_environment_keeps_no_copy_of_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
