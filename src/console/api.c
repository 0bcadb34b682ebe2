#include "console/api.h"

#include <event2/http.h>

#include "base/text.h"

const char *api_parameter(const struct api_call *call, const char *name) {
    const char *value = evhttp_find_header(&call->parameters, name);
    return value ? value : "";
}

json_t *api_text(struct str text) {
    AUTO(buf_free) struct buf printable = buf_with_limit(MIB);
    text_add_printable(&printable, text);
    return json_stringn(buf_text(&printable), printable.len);
}

static int add_piece(const char *piece, size_t len, void *out) {
    buf_add(out, (struct str){piece, len});
    return 0;
}

bool api_reply(struct api_call *call, json_t *value) {
    json_dump_callback(must_have(value), add_piece, &call->reply, JSON_COMPACT);
    json_decref(value);
    return true;
}
