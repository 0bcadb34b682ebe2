/* A growing string with a limit. A failed append marks the buffer and later ones do nothing, so
 * a caller builds the whole text and checks `failed` once. */
#pragma once

#include <stdarg.h>

#include "base/str.h"

struct buf {
    char *data; /* NUL-terminated once anything was added. */
    size_t len, capacity, limit;
    bool failed;
};

static inline struct buf buf_with_limit(size_t limit) { return (struct buf){.limit = limit}; }
static inline const char *buf_text(const struct buf *buf) { return buf->data ? buf->data : ""; }
static inline struct str buf_view(const struct buf *buf) {
    return (struct str){buf_text(buf), buf->len};
}

/* Makes room for about so many more bytes, as far as the limit allows, to save growing by steps. */
void buf_expect(struct buf *buf, size_t more);
void buf_add(struct buf *buf, struct str s);
void buf_add_char(struct buf *buf, char c);
PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);
PRINTF(2, 0) void buf_vprintf(struct buf *buf, const char *format, va_list args);
/* Keeps the first len bytes and forgets a failure. */
void buf_truncate(struct buf *buf, size_t len);
/* Wipes the text, as growing does too: any buffer may hold a secret. The limit stays. */
void buf_free(struct buf *buf);
