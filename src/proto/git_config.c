#include "proto/git_config.h"

static struct str read_value(struct str text) {
    text = str_trim(text);
    return str_take_prefix(&text, STR("\"")) ? str_until(text, "\"")
                                             : str_trim(str_until(text, "#;"));
}

static bool read_url(struct str text, struct url *url) {
    if (str_find(text, STR("://")) != SIZE_MAX) {
        if (!url_parse(text, url)) return false;
        if (url->protocol != PROTOCOL_SSH) return protocol_is_http(url->protocol);
    } else { /* user@host:path */
        struct str path = text, place = str_take(&path, ':');
        *url = (struct url){.target = path};
        if (!path.len || str_has(place, '/') || !host_parse(str_after_last(place, '@'), &url->host))
            return false;
    }
    url->protocol = PROTOCOL_HTTPS;
    url->port = protocol_port(PROTOCOL_HTTPS);
    return true;
}

bool git_config_next_remote(struct git_config *config, struct url *url) {
    str_take_prefix(&config->rest, STR("\xef\xbb\xbf"));
    while (config->rest.len) {
        struct str line = str_trim(str_take(&config->rest, '\n'));
        if (str_take_prefix(&line, STR("[")))
            config->is_in_remote = str_ieq(str_until(str_take(&line, ']'), " \t."), STR("remote"));
        struct str key = str_trim(str_take(&line, '='));
        if (config->is_in_remote && str_iin(key, "url pushurl") && read_url(read_value(line), url))
            return true;
    }
    return false;
}
