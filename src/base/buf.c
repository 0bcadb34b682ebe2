#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>

static void wipe_and_free(char *data, size_t len) {
    if (data) explicit_bzero(data, len);
    free(data);
}

static bool reserve(struct buf *buf, size_t more) {
    if (more > buf->limit - buf->len) buf->failed = true;
    if (buf->failed) return false;
    size_t needed = buf->len + more + 1;
    if (buf->data && needed <= buf->capacity) return true;
    size_t capacity = MAX(needed, MAX(2 * buf->capacity, 128));
    char *data = malloc(capacity);
    if (!data) {
        buf->failed = true;
        return false;
    }
    if (buf->data) memcpy(data, buf->data, buf->len);
    data[buf->len] = '\0';
    wipe_and_free(buf->data, buf->capacity);
    buf->data = data;
    buf->capacity = capacity;
    return true;
}

void buf_expect(struct buf *buf, size_t more) { reserve(buf, MIN(more, buf->limit - buf->len)); }

void buf_add(struct buf *buf, struct str s) {
    if (!reserve(buf, s.len)) return;
    if (s.len) memcpy(buf->data + buf->len, s.ptr, s.len);
    buf->len += s.len;
    buf->data[buf->len] = '\0';
}

void buf_add_char(struct buf *buf, char c) { buf_add(buf, (struct str){&c, 1}); }

void buf_vprintf(struct buf *buf, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (len < 0 || !reserve(buf, (size_t)len)) return;
    vsnprintf(buf->data + buf->len, (size_t)len + 1, format, args);
    buf->len += (size_t)len;
}

void buf_printf(struct buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_truncate(struct buf *buf, size_t len) {
    buf->len = MIN(len, buf->len);
    buf->failed = false;
    if (buf->data) buf->data[buf->len] = '\0';
}

void buf_free(struct buf *buf) {
    wipe_and_free(buf->data, buf->capacity);
    *buf = buf_with_limit(buf->limit);
}
