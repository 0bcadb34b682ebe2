#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/str.h"

static void append(struct error *err, const char *text) {
    size_t len = strlen(err->text);
    str_copy(err->text + len, sizeof err->text - len, str_of(text));
}

/* Formats into a copy, since an argument may be the error's own text. */
#define FORMAT(into, format)                                     \
    do {                                                         \
        va_list args;                                            \
        va_start(args, format);                                  \
        vsnprintf((into).text, sizeof(into).text, format, args); \
        va_end(args);                                            \
    } while (0)

void error_format(struct error *err, const char *format, ...) {
    struct error fresh;
    FORMAT(fresh, format);
    *err = fresh;
}

void error_format_sys(struct error *err, int number, const char *format, ...) {
    struct error fresh;
    FORMAT(fresh, format);
    char meaning[128];
    append(&fresh, ": ");
    append(&fresh, strerror_r(number, meaning, sizeof meaning));
    *err = fresh;
}

void error_prepend(struct error *err, const char *format, ...) {
    struct error fresh;
    FORMAT(fresh, format);
    append(&fresh, ": ");
    append(&fresh, err->text);
    *err = fresh;
}

void error_append(struct error *err, const char *format, ...) {
    struct error hint;
    FORMAT(hint, format);
    append(err, "; ");
    append(err, hint.text);
}
