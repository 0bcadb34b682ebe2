#include "policy/request.h"

#include "proto/form.h"

static void add_method(struct str *methods, size_t *count, struct str method) {
    if (*count < REQUEST_METHODS_MAX) methods[(*count)++] = str_trim(method);
    else methods[*count - 1] = STR("DELETE");
}

size_t request_methods(const struct request *request, struct str methods[REQUEST_METHODS_MAX]) {
    size_t count = 0;
    add_method(methods, &count, request->method);
    for (size_t i = 0; request->head && i < request->head->count; i++) {
        const struct http_field *field = &request->head->fields[i];
        /* CGI reads "_" as "-". */
        if (char_lower(field->name.ptr[0]) != 'x' ||
            !str_iin(field->name, "X-HTTP-Method-Override X-HTTP-Method X-Method-Override "
                                  "X_HTTP_Method_Override X_HTTP_Method X_Method_Override"))
            continue;
        for (struct str rest = field->value; rest.len;)
            add_method(methods, &count, str_take(&rest, ','));
    }
    struct str value;
    for (struct str query = url_query(request->target); form_take(&query, STR("_method"), &value);)
        add_method(methods, &count, form_is(value, STR("DELETE")) ? STR("DELETE") : value);
    return count;
}

struct str request_header(const struct request *request, struct str name) {
    return request->head ? http_value(request->head, name) : STR("");
}

struct str request_media_type(const struct request *request) {
    return str_trim(str_until(request_header(request, STR("Content-Type")), ";"));
}

bool request_is_git_fetch(const struct request *request) {
    struct str path = url_path(request->target);
    return str_eq(request->method, STR("POST")) && str_ends(path, STR("/git-upload-pack")) &&
           !str_has(path, ';') &&
           (!request->head ||
            str_ieq(request_media_type(request), STR("application/x-git-upload-pack-request")));
}
