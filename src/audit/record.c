#include "audit/record.h"

static char *put_number(char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

static inline char *put_number_field(char *at, uint64_t id, uint64_t value) {
    return value ? put_number(put_number(at, 2 * id), value) : at;
}

static inline char *put_text_field(char *at, uint64_t id, struct str text) {
    text = str_first(text, RECORD_TEXT_MAX);
    return text.len ? mempcpy(put_number(put_number(at, 2 * id + 1), text.len), text.ptr, text.len)
                    : at;
}

size_t record_encode(const struct record *record, char out[RECORD_MAX]) {
#define NUMBER_ROOM(id, name) char name[11];
#define TEXT_ROOM(id, name) char name[3 + RECORD_TEXT_MAX];
    struct longest {
        RECORD_NUMBERS(NUMBER_ROOM) RECORD_TEXTS(TEXT_ROOM)
    };
    _Static_assert(sizeof(struct longest) <= RECORD_MAX, "every field must fit");
    char *at = out;
#define PUT_NUMBER(id, name) at = put_number_field(at, id, record->name);
#define PUT_TEXT(id, name) at = put_text_field(at, id, record->name);
    RECORD_NUMBERS(PUT_NUMBER)
    RECORD_TEXTS(PUT_TEXT)
    return (size_t)(at - out);
}

static inline bool take_number(struct str *in, uint64_t *value) {
    *value = 0;
    for (size_t i = 0; i < 10 && i < in->len; i++) {
        unsigned char byte = (unsigned char)in->ptr[i];
        if (i == 9 && byte > 1) return false;
        *value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte >= 0x80) continue;
        *in = (struct str){in->ptr + i + 1, in->len - i - 1};
        return true;
    }
    return false;
}

bool record_decode(struct str bytes, struct record *record) {
    while (bytes.len) {
        uint64_t tag, value;
        if (!take_number(&bytes, &tag) || !take_number(&bytes, &value)) return false;
        struct str text = STR("");
        if (tag & 1) {
            if (value > bytes.len) return false;
            text = str_first(bytes, (size_t)value);
            bytes = str_skip(bytes, text.len);
        }
#define GET_NUMBER(id, name)  \
    case 2 * (id):            \
        record->name = value; \
        break;
#define GET_TEXT(id, name) \
    case 2 * (id) + 1: record->name = text; break;
        switch (tag) {
            RECORD_NUMBERS(GET_NUMBER)
            RECORD_TEXTS(GET_TEXT)
        default: break;
        }
    }
    return true;
}
