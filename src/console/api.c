#include "console/api.h"

#include <event2/http.h>

#include "base/json.h"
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

bool api_reply(struct api_call *call, json_t *value) {
    json_add(&call->reply, value, JSON_COMPACT);
    return true;
}
