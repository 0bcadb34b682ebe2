#include "proto/reference.h"

#include "base/buf.h"

/* Each keeps its signs: "https:", "//host", "/path" and "?query". */
struct pieces {
    struct str scheme, authority, path, query;
};

static struct str take(struct str *rest, size_t len) {
    struct str taken = str_first(*rest, len);
    *rest = str_skip(*rest, len);
    return taken;
}

static struct pieces split(struct str text) {
    struct pieces pieces = {0};
    struct str rest = str_until(str_trim(text), "#");
    size_t len = str_until(rest, ":/?").len;
    if (len && len < rest.len && rest.ptr[len] == ':') pieces.scheme = take(&rest, len + 1);
    if (str_starts(rest, STR("//")))
        pieces.authority = take(&rest, 2 + str_until(str_skip(rest, 2), "/?").len);
    pieces.path = take(&rest, str_until(rest, "?").len);
    pieces.query = rest;
    return pieces;
}

static void add_escaped(struct buf *out, struct str text, bool only_ascii) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.ptr[i];
        if (byte <= ' ' || byte == 0x7f || (only_ascii && byte > 0x7f))
            buf_printf(out, "%%%02X", byte);
        else buf_add_char(out, text.ptr[i]);
    }
}

/* Adds each segment after a slash. The URL's path starts at `root`. */
static void add_segments(struct buf *out, size_t root, struct str path, bool is_end) {
    str_take_prefix(&path, STR("/"));
    for (bool is_last = false; !is_last;) {
        is_last = !str_has(path, '/');
        struct str segment = str_take(&path, '/');
        if (is_last && !is_end) return;
        bool is_dots = str_eq(segment, STR(".")) || str_eq(segment, STR(".."));
        if (is_dots && segment.len == 2 && out->len > root)
            buf_truncate(out, out->len - str_after_last(buf_view(out), '/').len - 1);
        if (!is_dots || is_last) buf_add_char(out, '/');
        if (!is_dots) add_escaped(out, segment, true);
    }
}

struct str reference_resolve(struct arena *arena, struct str base, struct str reference) {
    struct pieces from = split(base), to = split(reference);
    bool is_whole = to.scheme.len || to.authority.len;
    AUTO(buf_free) struct buf out = buf_with_limit(3 * (base.len + reference.len) + 8);
    add_escaped(&out, to.scheme.len ? to.scheme : from.scheme, false);
    add_escaped(&out, is_whole ? to.authority : from.authority, false);
    size_t root = out.len;
    if (!is_whole && !str_starts(to.path, STR("/")))
        add_segments(&out, root, from.path, !to.path.len);
    if (is_whole || to.path.len) add_segments(&out, root, to.path, true);
    add_escaped(&out, is_whole || to.path.len || to.query.len ? to.query : from.query, true);
    return (struct str){arena_copy(arena, buf_view(&out)), out.len};
}
