/* Reads JSON in place, with no tree and no copy, so that what is judged is the very text that is
 * sent on. A value is a view of its text. Only json_view_check validates: the other functions stay
 * within any input, and on invalid text give what they can. */
#pragma once

#include "base/buf.h"

#define JSON_VIEW_DEPTH_MAX 256

enum json_form {
    JSON_FORM_INVALID, /* Or nested too deeply, or there was no memory to tell. */
    JSON_FORM_REPEATS_KEY,
    JSON_FORM_SOUND,
};

/* Whether the text is exactly one value (RFC 8259). */
enum json_form json_view_check(struct str text);

/* opener is '{', '[' or '"'. */
static inline bool json_view_is(struct str value, char opener) {
    return value.len && value.ptr[0] == opener;
}
/* Of the string that starts the text, with its quotes. One that never ends takes all of it. */
size_t json_view_string_length(struct str text);
/* Takes the next item off *rest, which starts as the whole array. */
bool json_view_take_item(struct str *rest, struct str *item);
/* The same for an object. The key keeps its quotes. */
bool json_view_take_member(struct str *rest, struct str *key, struct str *value);

/* Sets values[i] to the member called names[i], or to the empty view. False: one of them is there
 * twice, or in a spelling that only some readers take for it, as Go's does in another letter case.
 */
bool json_view_pick(struct str object, const struct str *names, struct str *values, size_t count);
/* The same for one member. It clears *is_plain where that returns false. */
struct str json_view_get(struct str object, struct str name, bool *is_plain);

/* Appends a string's text, a number in its shortest form, or any other value as it is written. */
void json_view_add_text(struct buf *out, struct str value);
/* Copies a string's text and a NUL. False: it is no string, or had to be cut. */
bool json_view_copy_string(struct str value, char *out, size_t size, size_t *len);
