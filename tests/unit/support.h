/* What the unit tests share. A failed check names the table row that it was about. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/arena.h"
#include "proto/host.h"

#define TEST(name) static void name(UNUSED void **state)
/* A test that runs with an empty folder of its own, as `folder`. */
#define IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, folder_make, folder_remove)
/* A test that runs between its file's own start and stop. */
#define WITH_FIXTURE(name) cmocka_unit_test_setup_teardown(name, start, stop)
#define EACH(row, table) \
    for (const __typeof__((table)[0]) *row = table; row < (table) + COUNT(table); row++)
#define EACH_WORD(word, words) \
    for (struct str word##s_left = str_of(words), word; (word = str_take(&word##s_left, ' ')).len;)

/* cmocka's fail jumps away, and the abort tells analyzers so. */
#define check(condition, ...)                          \
    do {                                               \
        if (!(condition)) {                            \
            print_error(__VA_ARGS__);                  \
            print_error(": not so: %s\n", #condition); \
            fail();                                    \
            abort();                                   \
        }                                              \
    } while (0)
#define check_ok(call, err) check(call, "%s", (err).text)
#define check_text(got, wanted)                                                      \
    do {                                                                             \
        struct str got_ = (got), wanted_ = str_of(wanted);                           \
        check(str_eq(got_, wanted_), "got \"%.*s\", wanted \"%.*s\"", STR_ARG(got_), \
              STR_ARG(wanted_));                                                     \
    } while (0)
#define check_has(text, part) check(strstr(text, part), "looked for \"%s\" in \"%s\"", part, text)

extern const char *folder;
/* Memory that lasts until the folder is removed. */
extern struct arena scratch;
int folder_make(void **state);
int folder_remove(void **state);
const char *folder_path(const char *name);
/* Makes or replaces a file of mode 0600, and returns its path. */
const char *folder_write(const char *name, struct str content);

struct ip ip_of(struct str text);
struct host host_of(struct str text);
/* The next number of a sequence that the seed, which is not 0, fixes. */
uint64_t random_next(uint64_t *seed);
