#include "base/text.h"

static void add_code_point(struct buf *out, uint32_t point) {
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buf_add_char(out, (char)(leads[extra] | point >> (6 * extra)));
    while (extra--) buf_add_char(out, (char)(0x80 | ((point >> (6 * extra)) & 0x3f)));
}

static uint32_t take_unit(struct str *in, bool big_endian) {
    uint32_t first = (unsigned char)in->ptr[0], second = (unsigned char)in->ptr[1];
    *in = str_skip(*in, 2);
    return big_endian ? first << 8 | second : second << 8 | first;
}

static bool decode_utf16(struct buf *out, struct str in, bool big_endian) {
    while (in.len >= 2) {
        uint32_t point = take_unit(&in, big_endian);
        if (point >= 0xd800 && point <= 0xdfff) {
            uint32_t low = in.len >= 2 ? take_unit(&in, big_endian) : 0;
            if (point > 0xdbff || low < 0xdc00 || low > 0xdfff) return false;
            point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
        }
        add_code_point(out, point);
    }
    return in.len == 0 && !out->failed;
}

bool text_decode_file(struct buf *out, struct str bytes) {
    if (str_take_prefix(&bytes, STR("\xff\xfe"))) return decode_utf16(out, bytes, false);
    if (str_take_prefix(&bytes, STR("\xfe\xff"))) return decode_utf16(out, bytes, true);
    if (bytes.len >= 2 && !bytes.ptr[0] != !bytes.ptr[1])
        return decode_utf16(out, bytes, !bytes.ptr[0]);
    while (str_take_prefix(&bytes, STR("\xef\xbb\xbf"))) continue;
    buf_add(out, bytes);
    return !out->failed;
}

/* The length of the valid UTF-8 sequence that s starts with, or 0. */
static size_t decode_utf8(struct str s, uint32_t *point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)s.ptr[0];
    *point = lead;
    if (lead < 0x80) return 1;
    size_t len = 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
    if (lead < 0xc0 || lead > 0xf4 || s.len < len) return 0;
    *point = lead & (0xffU >> (len + 1));
    for (size_t i = 1; i < len; i++) {
        if ((s.ptr[i] & 0xc0) != 0x80) return 0;
        *point = *point << 6 | (s.ptr[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[len] || *point > 0x10ffff || surrogate ? 0 : len;
}

static bool steers_terminal(uint32_t point) {
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) || point == 0x061c || point == 0x200e ||
           point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

void text_add_printable(struct buf *out, struct str s) {
    while (s.len) {
        uint32_t point;
        size_t len = decode_utf8(s, &point);
        if (len && !steers_terminal(point)) {
            buf_add(out, str_first(s, len));
        } else {
            buf_printf(out, "\\x%02x", (unsigned char)s.ptr[0]);
            len = 1;
        }
        s = str_skip(s, len);
    }
}

void text_add_printable_line(struct buf *out, struct str line) {
    while (line.len) {
        bool has_tab = str_has(line, '\t');
        text_add_printable(out, str_take(&line, '\t'));
        if (has_tab) buf_add_char(out, '\t');
    }
}
