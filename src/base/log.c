#include "base/log.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

void log_line(const char *format, ...) {
    AUTO(buf_free) struct buf text = buf_with_limit(16 * KIB);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);

    AUTO(buf_free) struct buf line = buf_with_limit(128 * KIB);
    buf_add(&line, STR(PACKAGE_NAME ": "));
    text_add_printable(&line, buf_view(&text));
    buf_add_char(&line, '\n');
    fd_write_all(STDERR_FILENO, buf_view(&line));
}
