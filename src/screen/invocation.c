#include "screen/invocation.h"

#include <limits.h>

#include "base/pattern.h"
#include "policy/name.h"
#include "proto/url.h"

#define LETTERS_MAX 16 /* In one word, as in -xzvf. */
#define SKIPS_MAX 16   /* How many operands one step of a rule's words may pass over. */

struct value values_join(struct region *region, struct values values, struct str separator) {
    if (values.count == 1) return values.items[0];
    size_t size = 0;
    for (size_t i = 0; i < values.count; i++) size += values.items[i].text.len + separator.len;
    if (size > region->budget) {
        region->spent += size;
        return VALUE_UNKNOWN;
    }
    char *text = region_alloc(region, size);
    struct value joined = {{text, 0}, false};
    for (size_t i = 0; i < values.count; i++) {
        struct str pieces[] = {i ? separator : STR(""), values.items[i].text};
        for (size_t j = 0; j < COUNT(pieces); j++) {
            if (pieces[j].len) memcpy(text + joined.text.len, pieces[j].ptr, pieces[j].len);
            joined.text.len += pieces[j].len;
        }
        joined.is_secret |= values.items[i].is_secret;
    }
    return joined;
}

struct splitter {
    struct region *region;
    const char *valued;
    struct values rest;
    struct argument **end, *last;
};

static struct argument *add(struct splitter *splitter, struct str option) {
    splitter->last = *splitter->end = REGION_NEW(splitter->region, struct argument);
    splitter->last->option = option;
    splitter->end = &splitter->last->next;
    return splitter->last;
}

static void give_value(struct argument *argument, struct value word, size_t from) {
    argument->value = (struct value){str_skip(word.text, from), word.is_secret};
    argument->has_value = true;
}

static void give_next_word(struct splitter *splitter) {
    if (splitter->rest.count) give_value(splitter->last, splitter->rest.items[0], 0);
    splitter->rest = values_skip(splitter->rest, 1);
}

/* A word like -abc is both one option, as Go's programs read it, and several letters. */
static void split_option(struct splitter *splitter, struct value word) {
    struct str name = str_until(word.text, "=");
    bool is_valued = str_in(name, splitter->valued);
    add(splitter, name);
    if (name.len < word.text.len) give_value(splitter->last, word, name.len + 1);
    else if (is_valued) give_next_word(splitter);
    if (is_valued || name.len <= 2 || name.ptr[1] == '-') return;
    for (size_t i = 1; i < MIN(name.len, LETTERS_MAX); i++) {
        struct str letter = region_join(splitter->region, STR("-"), (struct str){name.ptr + i, 1});
        add(splitter, letter);
        if (!str_in(letter, splitter->valued)) continue;
        if (i + 1 < word.text.len) give_value(splitter->last, word, i + 1);
        else give_next_word(splitter);
        return;
    }
}

static struct values split(struct invocation *invocation, const char *valued, bool stops) {
    invocation->arguments = NULL;
    struct splitter splitter = {invocation->region, valued ? valued : "", invocation->words,
                                &invocation->arguments};
    for (bool takes_options = true; splitter.rest.count && !region_is_spent(splitter.region);) {
        struct value word = splitter.rest.items[0];
        bool is_option = takes_options && word.text.len > 1 && word.text.ptr[0] == '-';
        if (!is_option && stops) break;
        splitter.rest = values_skip(splitter.rest, 1);
        if (is_option && str_eq(word.text, STR("--"))) {
            takes_options = false;
        } else if (is_option) {
            split_option(&splitter, word);
        } else {
            bool may_be_value = splitter.last && !splitter.last->has_value;
            give_value(add(&splitter, STR("")), word, 0);
            splitter.last->may_be_value = may_be_value;
        }
    }
    return splitter.rest;
}

void invocation_parse(struct invocation *invocation, const char *valued) {
    split(invocation, valued, false);
}

struct values invocation_parse_options(struct invocation *invocation, const char *valued) {
    return split(invocation, valued, true);
}

bool argument_is(const struct argument *argument, const char *flags) {
    for (struct str rest = str_of(flags); argument->option.len && rest.len;) {
        struct str flag = str_take(&rest, ' '), name = str_until(flag, "=");
        if (!pattern_matches(name, argument->option)) continue;
        if (name.len == flag.len) {
            if (!str_in(argument->value.text, "false none")) return true;
            continue;
        }
        const struct argument *holder = argument->has_value ? argument : argument->next;
        if (holder && (holder == argument || holder->may_be_value) &&
            pattern_matches(str_skip(flag, name.len + 1), holder->value.text))
            return true;
    }
    return false;
}

const struct argument *invocation_flag(const struct invocation *invocation, const char *flags) {
    ARGUMENTS_EACH(argument, invocation)
    if (argument_is(argument, flags)) return argument;
    return NULL;
}

bool invocation_has_words(const struct invocation *invocation, const char *words) {
    const struct argument *argument = invocation->arguments;
    for (struct str rest = str_of(words); rest.len;) {
        struct str word = str_take(&rest, ' ');
        bool skips_any = rest.len && str_eq(word, STR("**"));
        if (skips_any) word = str_take(&rest, ' ');
        for (size_t skipped = 0;; argument = argument->next) {
            if (!argument) return false;
            if (argument->option.len) continue;
            if (patterns_match(word, '|', argument->value.text)) break;
            if ((!skips_any && !argument->may_be_value) || ++skipped > SKIPS_MAX) return false;
        }
        argument = argument->next;
    }
    return true;
}

const struct argument *invocation_operand(const struct invocation *invocation, size_t index) {
    ARGUMENTS_EACH(argument, invocation)
    if (!argument->option.len && !index--) return argument;
    return NULL;
}

const struct argument *invocation_last_operand(const struct invocation *invocation) {
    const struct argument *last = NULL;
    ARGUMENTS_EACH(argument, invocation)
    if (!argument->option.len) last = argument;
    return last;
}

struct str invocation_resolve(const struct invocation *invocation, struct str path) {
    struct str base = str_starts(path, STR("/")) ? STR("/") : invocation->cwd;
    if (!path.len || !base.len || base.len + path.len >= PATH_MAX || str_has(path, UNKNOWN[0]) ||
        str_has(path, '\0') || region_is_spent(invocation->region))
        return STR("");
    char *out = region_alloc(invocation->region, base.len + path.len + 3);
    size_t len = 0;
    for (struct str pieces[] = {base, path}, *rest = pieces; rest < pieces + 2; rest++) {
        while (rest->len) {
            struct str name = str_take(rest, '/');
            if (str_eq(name, STR(".."))) {
                while (len && out[--len] != '/') continue;
            } else if (name.len && !str_eq(name, STR("."))) {
                out[len++] = '/';
                memcpy(out + len, name.ptr, name.len);
                len += name.len;
            }
        }
    }
    if (!len) out[len++] = '/';
    out[len] = '\0';
    return (struct str){out, len};
}

bool invocation_is_loopback(const struct host *host) {
    return name_is_loopback(host_view(host)) || str_eq(host_view(host), STR("0.0.0.0"));
}

/* Reads a URL, or what clients take for one: "example.org/x" or "user@host:path". An address that
 * is not known gives an empty host. False: the word is something else. */
static bool read_target(struct str word, struct host *host, uint16_t *port) {
    size_t scheme_len = str_find(word, STR("://"));
    bool is_url = scheme_len != SIZE_MAX;
    struct str authority = str_until(is_url ? str_skip(word, scheme_len + 3) : word, "/?#");
    authority = str_after_last(authority, '@');
    struct str name = str_until(authority, ":");
    if (!is_url && !str_has(name, '.') && !pattern_in(authority, "localhost localhost:* [*"))
        return false;
    *port = 0;
    if (!authority_parse(authority, host, port) && !host_parse(name, host)) {
        *host = (struct host){0};
        return is_url;
    }
    if (!*port && name.len == authority.len && is_url && str_istarts(word, STR("http")))
        *port = protocol_port(scheme_len == 4 ? PROTOCOL_HTTP : PROTOCOL_HTTPS);
    return true;
}

bool invocation_target(const struct invocation *invocation, struct host *host, uint16_t *port) {
    bool found = false;
    /* A URL is a target for sure. A bare word counts only where there is none. */
    for (int takes_bare = 0; takes_bare < 2 && !found; takes_bare++) {
        ARGUMENTS_EACH(argument, invocation) {
            struct host candidate;
            uint16_t its_port;
            struct str word = argument->value.text;
            if ((argument->option.len && !argument_is(argument, "--url")) ||
                (!takes_bare && str_find(word, STR("://")) == SIZE_MAX) ||
                !read_target(word, &candidate, &its_port))
                continue;
            *host = candidate;
            *port = its_port;
            found = true;
            if (takes_bare || !invocation_is_loopback(host)) break;
        }
    }
    return found;
}

bool invocation_stays_local(const struct invocation *invocation) {
    struct host host;
    uint16_t port;
    return invocation_target(invocation, &host, &port) && invocation_is_loopback(&host);
}
