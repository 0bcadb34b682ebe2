#include "proto/mcp.h"

#include "base/encoding.h"
#include "base/json.h"
#include "base/pattern.h"

#define ID_MAX KIB
#define MIRRORED_MAX 32
#define MIRRORED_DEPTH 8
#define OWN_METHODS                                                                       \
    "tools/* resources/* prompts/* notifications/* completion/complete logging/setLevel " \
    "server/discover subscriptions/listen"

struct mcp_reader mcp_reader_of(struct str text) {
    text = str_trim(text);
    return (struct mcp_reader){text, json_view_is(text, '[')};
}

bool mcp_take(struct mcp_reader *reader, struct str *object) {
    if (reader->is_batch) return json_view_take_item(&reader->rest, object);
    *object = reader->rest;
    reader->rest = STR("");
    return object->len;
}

/* A server may trim a name, or stop at a NUL in it. */
static bool read_name(struct str value, char name[MCP_NAME_SIZE]) {
    size_t len;
    bool is_plain = json_view_copy_string(value, name, MCP_NAME_SIZE, &len) && len &&
                    str_trim((struct str){name, len}).len == len;
    for (size_t i = 0; i < len; i++) is_plain &= !char_is_control(name[i]);
    return is_plain;
}

void mcp_read(struct str object, struct mcp_message *message) {
    enum { ID, METHOD, PARAMS };
    enum { NAME, ARGUMENTS, REVISION };
    const struct str outer_names[] = {STR("id"), STR("method"), STR("params")},
                     inner_names[] = {STR("name"), STR("arguments"), STR("protocolVersion")};
    struct str outer[COUNT(outer_names)], inner[COUNT(inner_names)];
    bool is_plain = json_view_pick(object, outer_names, outer, COUNT(outer));
    bool has_plain_params = json_view_pick(outer[PARAMS], inner_names, inner, COUNT(inner));
    *message = (struct mcp_message){outer[ID], outer[PARAMS], inner[ARGUMENTS],
                                    .has_method = outer[METHOD].len};
    message->hides_method =
        !is_plain && !json_view_pick(object, &outer_names[METHOD], &outer[METHOD], 1);
    bool has_plain_method = read_name(outer[METHOD], message->method);
    struct str method = str_trim(str_of(message->method));
    message->calls_tool = str_ieq(method, STR("tools/call"));
    message->is_mcp = message->calls_tool || pattern_in(method, OWN_METHODS) ||
                      (str_eq(method, STR("initialize")) && inner[REVISION].len);
    bool has_name = message->calls_tool || str_eq(method, STR("prompts/get"));
    bool has_plain_name = !has_name || read_name(inner[NAME], message->name);
    if (!is_plain || (has_name && !has_plain_params))
        message->fault = "a key is repeated, or is in another letter case";
    else if (message->has_method && !has_plain_method)
        message->fault = "its method is not a plain name of at most 255 bytes";
    else if (!has_plain_name)
        message->fault = "params.name is not a plain name of at most 255 bytes";
    else if (message->calls_tool && message->arguments.len &&
             !json_view_is(message->arguments, '{') && !str_eq(message->arguments, STR("null")))
        message->fault = "params.arguments is not an object";
}

bool mcp_may_be_json(struct str start) {
    size_t at = 0;
    while (at < start.len &&
           (!start.ptr[at] || char_in(start.ptr[at], " \t\r\n\xef\xbb\xbf\xfe\xff")))
        at++;
    return at == start.len || char_in(start.ptr[at], "{[");
}

bool mcp_has_header(const struct http_head *head) {
    for (size_t i = 0; i < head->count; i++)
        if (str_istarts(head->fields[i].name, STR("Mcp-"))) return true;
    return false;
}

static bool says(struct str value, struct str text) {
    AUTO(buf_free) struct buf meant = buf_with_limit(text.len + 1);
    json_view_add_text(&meant, value);
    return !meant.failed && str_eq(buf_view(&meant), text);
}

/* The values of the Mcp-Param- headers that no argument has matched yet. */
struct mirrored {
    struct buf values[MIRRORED_MAX], argument;
    size_t count;
};

static void mirrored_free(struct mirrored *mirrored) {
    for (size_t i = 0; i < mirrored->count; i++) buf_free(&mirrored->values[i]);
    buf_free(&mirrored->argument);
}

static void match_argument(struct mirrored *mirrored, struct str value) {
    buf_truncate(&mirrored->argument, 0);
    json_view_add_text(&mirrored->argument, value);
    for (size_t i = mirrored->count; !mirrored->argument.failed && i-- > 0;) {
        if (!str_eq(buf_view(&mirrored->values[i]), buf_view(&mirrored->argument))) continue;
        buf_free(&mirrored->values[i]);
        mirrored->values[i] = mirrored->values[--mirrored->count];
    }
}

/* Only the tool's schema tells which argument a header mirrors, so any will do.
 * NOLINTNEXTLINE(misc-no-recursion): at most MIRRORED_DEPTH deep. */
static void match_arguments(struct mirrored *mirrored, struct str object, unsigned depth) {
    for (struct str key, value;
         depth && mirrored->count && json_view_take_member(&object, &key, &value);)
        if (json_view_is(value, '{')) match_arguments(mirrored, value, depth - 1);
        else match_argument(mirrored, value);
}

static bool decode_header(struct buf *out, struct str text) {
    *out = buf_with_limit(text.len + 1);
    if (str_ends(text, STR("?=")) && str_take_prefix(&text, STR("=?base64?")))
        return base64_decode(out, str_first(text, text.len - 2));
    buf_add(out, text);
    return !out->failed;
}

static bool header_agrees(const struct http_field *field, const struct mcp_message *message) {
    struct str method = str_of(message->method);
    bool is_plain = true;
    if (str_ieq(field->name, STR("Mcp-Method"))) return str_eq(field->value, method);
    if (str_ieq(field->name, STR("Mcp-Protocol-Version"))) {
        struct str version =
            json_view_get(json_view_get(message->params, STR("_meta"), &is_plain),
                          STR("io.modelcontextprotocol/protocolVersion"), &is_plain);
        return !version.len || says(version, field->value);
    }
    if (!str_ieq(field->name, STR("Mcp-Name"))) return true;
    AUTO(buf_free) struct buf name = {0};
    if (!decode_header(&name, field->value)) return false;
    if (message->name[0]) return str_eq(buf_view(&name), str_of(message->name));
    return !str_eq(method, STR("resources/read")) ||
           (says(json_view_get(message->params, STR("uri"), &is_plain), buf_view(&name)) &&
            is_plain);
}

/* The body may have megabytes, so it is not read again for each header. */
bool mcp_headers_agree(const struct http_head *head, const struct mcp_message *message) {
    AUTO(mirrored_free) struct mirrored mirrored = {0};
    for (size_t i = 0, count = 0; i < head->count; i++) {
        const struct http_field *field = &head->fields[i];
        if (!str_istarts(field->name, STR("Mcp-"))) continue;
        if (++count > MIRRORED_MAX) return false;
        if (str_istarts(field->name, STR("Mcp-Param-"))) {
            mirrored.argument.limit = MAX(mirrored.argument.limit, field->value.len + 1);
            if (!decode_header(&mirrored.values[mirrored.count++], field->value)) return false;
            continue;
        }
        const struct http_field *first = http_find(head, field->name);
        if (field == first ? !header_agrees(field, message) : !str_eq(field->value, first->value))
            return false;
    }
    match_arguments(&mirrored, message->arguments, MIRRORED_DEPTH);
    return !mirrored.count;
}

static bool is_id(struct str value) {
    return value.len && value.len <= ID_MAX && !char_in(value.ptr[0], "{[tfn") &&
           json_view_check(value) == JSON_FORM_SOUND;
}

static void add_string(struct buf *out, struct str text) {
    json_t *string = json_bytes(text);
    if (string) json_add(out, string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    else out->failed = true;
}

static void write_reply(struct buf *out, struct str id, bool is_result, int code, struct str why) {
    buf_add(out, STR("{\"jsonrpc\":\"2.0\","));
    if (id.len) buf_printf(out, "\"id\":%.*s,", STR_ARG(id));
    if (is_result)
        buf_add(out, STR("\"result\":{\"resultType\":\"complete\",\"isError\":true,"
                         "\"content\":[{\"type\":\"text\",\"text\":"));
    else buf_printf(out, "\"error\":{\"code\":%d,\"message\":", code);
    add_string(out, why);
    buf_add(out, is_result ? STR("}]}}") : STR("}}"));
}

void mcp_write_error(struct buf *out, int code, struct str why) {
    write_reply(out, STR(""), false, code, why);
}

bool mcp_write_refusal(struct buf *out, struct str text, bool for_responses, int code,
                       struct str why) {
    struct mcp_reader reader = mcp_reader_of(text);
    struct mcp_message message;
    size_t count = 0;
    for (struct str object; count < (size_t)4 * MCP_BATCH_MAX && mcp_take(&reader, &object);) {
        mcp_read(object, &message);
        if (message.has_method == for_responses || !is_id(message.id)) continue;
        if (reader.is_batch) buf_add_char(out, count ? ',' : '[');
        write_reply(out, message.id, message.calls_tool && code == MCP_ERROR_REFUSED, code, why);
        count++;
    }
    if (count && reader.is_batch) buf_add_char(out, ']');
    return count;
}

/* The id among the last members of an object, as the TypeScript SDK writes it. */
static struct str find_last_id(struct str end) {
    struct str found = STR("");
    for (size_t at; (at = str_find(end, STR("\"id\""))) != SIZE_MAX;) {
        struct str key, value;
        end = str_skip(end, at + 4);
        struct str rest = end;
        str_take(&rest, ':');
        value = str_until(rest, ",}");
        rest = str_skip(rest, value.len);
        for (struct str other; json_view_take_member(&rest, &key, &other);) continue;
        if (str_eq(str_trim(rest), STR("}"))) found = str_trim(value);
    }
    return found;
}

void mcp_write_outline(struct buf *out, struct str start, struct str end) {
    struct mcp_message message;
    mcp_read(str_trim(start), &message);
    struct str id = is_id(message.id) ? message.id : find_last_id(end);
    buf_printf(out, "{\"id\":%.*s", STR_ARG(is_id(id) ? id : STR("null")));
    if (message.has_method) {
        buf_add(out, STR(",\"method\":"));
        add_string(out, str_of(message.method));
        buf_add(out, STR(",\"params\":{\"name\":"));
        add_string(out, str_of(message.name));
        buf_add_char(out, '}');
    }
    buf_add_char(out, '}');
}

struct str mcp_listed_tools(struct str object, bool *is_last_page, bool *is_plain) {
    const struct str names[] = {STR("tools"), STR("nextCursor")};
    struct str values[COUNT(names)];
    *is_plain &=
        json_view_pick(json_view_get(object, STR("result"), is_plain), names, values, COUNT(names));
    *is_last_page = !json_view_is(values[1], '"');
    return json_view_is(values[0], '[') ? values[0] : STR("");
}

bool mcp_tool_name(struct str definition, char name[MCP_NAME_SIZE]) {
    bool is_plain = true;
    return read_name(json_view_get(definition, STR("name"), &is_plain), name) && is_plain;
}
