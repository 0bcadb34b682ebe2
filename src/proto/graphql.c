/* It reads the document where it lies, through the escapes of whatever carries it. */
#include "proto/graphql.h"

#include "base/encoding.h"
#include "proto/form.h"
#include "proto/json_view.h"

#define WORD_MAX 96
#define NESTING_MAX 64
#define SPREADS_MAX 16
#define END (-1)

struct source {
    struct str rest;
    enum graphql_form form;
};

/* What is beyond ASCII has no meaning in GraphQL outside strings and comments. */
static int take_json_escape(struct str *rest) {
    char c = rest->ptr[0];
    uint64_t code = ' ';
    *rest = str_skip(*rest, 1);
    if (c != 'u')
        return c == 'n' ? '\n' : c == 'r' ? '\r' : char_in(c, "tbf") ? ' ' : (unsigned char)c;
    bool is_ascii = str_to_number(str_first(*rest, 4), 16, 0x7f, &code);
    *rest = str_skip(*rest, 4);
    return is_ascii ? (int)code : ' ';
}

static int take_char(struct source *source) {
    struct str *rest = &source->rest;
    if (!rest->len) return END;
    unsigned char c = (unsigned char)rest->ptr[0];
    bool is_json = source->form == GRAPHQL_JSON, is_url = source->form == GRAPHQL_URL_FORM;
    if (is_json && c == '"') return END;
    if (is_url && c == '%') return (unsigned char)percent_take(rest);
    *rest = str_skip(*rest, 1);
    if (is_json && c == '\\' && rest->len) return take_json_escape(rest);
    return is_url && c == '+' ? ' ' : c;
}

static bool take_text(struct source *source, const char *text) {
    struct source after = *source;
    for (; *text; text++)
        if (take_char(&after) != *text) return false;
    *source = after;
    return true;
}

/* After its first quote. */
static void skip_string(struct source *source) {
    if (take_text(source, "\"\"")) {
        while (!take_text(source, "\"\"\""))
            if (!take_text(source, "\\\"\"\"") && take_char(source) == END) return;
        return;
    }
    for (int c; (c = take_char(source)) != END && c != '"';)
        if (c == '\\') take_char(source);
}

struct word {
    char text[WORD_MAX];
    size_t len;
    struct str spelling;
};

static struct str view(const struct word *word) { return (struct str){word->text, word->len}; }

enum { WORD = 'a', STRING = '"', SPREAD = '.' };

struct lexer {
    struct source source;
    int token; /* END, one of those three, or any other punctuation. */
    struct word word;
};

static void read_word(struct lexer *lexer) {
    struct word *word = &lexer->word;
    *word = (struct word){.spelling = lexer->source.rest};
    struct source after = lexer->source;
    for (int c; (c = take_char(&after)) != END && char_is_word((char)c); lexer->source = after)
        if (word->len < WORD_MAX) word->text[word->len++] = (char)c;
    word->spelling.len -= lexer->source.rest.len;
}

static void advance(struct lexer *lexer) {
    struct source *source = &lexer->source, before;
    int c;
    do {
        before = *source;
        if ((c = take_char(source)) != '#') continue;
        while (c != END && c != '\n' && c != '\r') c = take_char(source);
    } while (c != END && (c <= ' ' || c == ',' || c > '~'));
    lexer->token = c;
    if (c == STRING) skip_string(source);
    if (c == SPREAD) take_text(source, "..");
    if (c == END || !char_is_word((char)c)) return;
    lexer->token = WORD;
    *source = before;
    read_word(lexer);
}

static bool accept(struct lexer *lexer, int token) {
    if (lexer->token != token) return false;
    advance(lexer);
    return true;
}

static bool accept_word(struct lexer *lexer, const char *words) {
    return lexer->token == WORD && str_in(view(&lexer->word), words) && accept(lexer, WORD);
}

/* False: no such group starts here. */
static bool skip_group(struct lexer *lexer, int opening, int closing) {
    if (!accept(lexer, opening)) return false;
    for (size_t depth = 1; depth && lexer->token != END; advance(lexer)) {
        depth += lexer->token == opening;
        depth -= lexer->token == closing;
    }
    return true;
}

static void skip_directives(struct lexer *lexer) {
    while (accept(lexer, '@') && accept(lexer, WORD)) skip_group(lexer, '(', ')');
}

/* Which fields of a selection set are run. */
enum level { LEVEL_NONE, LEVEL_GROUP, LEVEL_ROOT };

struct search {
    graphql_test_fn *test;
    struct str found;
    struct spread {
        struct word name;
        enum level level;
    } spreads[SPREADS_MAX];
    size_t spread_count; /* Past SPREADS_MAX, every fragment is taken to be at the root. */
};

static enum level level_of_fragment(const struct search *search, const struct word *name) {
    if (search->spread_count > SPREADS_MAX) return LEVEL_ROOT;
    enum level level = LEVEL_NONE;
    for (size_t i = 0; i < search->spread_count; i++)
        if (str_eq(view(&search->spreads[i].name), view(name)))
            level = MAX(level, search->spreads[i].level);
    return level;
}

/* After "...". */
static void read_fragment_use(struct search *search, struct lexer *lexer, enum level level) {
    if (!accept_word(lexer, "on") && lexer->token == WORD &&
        level > level_of_fragment(search, &lexer->word) && search->spread_count++ < SPREADS_MAX)
        search->spreads[search->spread_count - 1] = (struct spread){lexer->word, level};
    accept(lexer, WORD);
}

/* Returns the level of what the field selects. */
static enum level read_field(struct search *search, struct lexer *lexer, enum level level) {
    struct word name = lexer->word;
    advance(lexer);
    if (accept(lexer, ':') && lexer->token == WORD) { /* That was an alias. */
        name = lexer->word;
        advance(lexer);
    }
    bool has_arguments = skip_group(lexer, '(', ')');
    if ((level == LEVEL_ROOT || (level == LEVEL_GROUP && has_arguments)) &&
        search->test(view(&name)))
        search->found = name.spelling;
    return level == LEVEL_NONE || has_arguments ? LEVEL_NONE : LEVEL_GROUP;
}

/* After its "{". Past NESTING_MAX, every field counts. */
static void read_selections(struct search *search, struct lexer *lexer, enum level outermost) {
    enum level levels[NESTING_MAX] = {outermost};
    for (size_t depth = 1; depth && lexer->token != END && !search->found.len;) {
        enum level level = depth <= NESTING_MAX ? levels[depth - 1] : LEVEL_ROOT;
        if (accept(lexer, SPREAD)) {
            read_fragment_use(search, lexer, level);
        } else if (lexer->token == WORD) {
            level = read_field(search, lexer, level);
        } else {
            depth -= lexer->token == '}';
            advance(lexer);
            continue;
        }
        skip_directives(lexer);
        if (accept(lexer, '{') && depth++ < NESTING_MAX) levels[depth - 1] = level;
    }
}

/* It stops at what is no definition, as a server would. */
static void read_definitions(struct search *search, struct source source) {
    struct lexer lexer = {source};
    for (advance(&lexer); !search->found.len;) {
        enum level level = LEVEL_NONE;
        accept(&lexer, STRING); /* A description. */
        if (accept_word(&lexer, "fragment")) {
            level = level_of_fragment(search, &lexer.word);
            accept(&lexer, WORD);
            skip_group(&lexer, '(', ')');
            accept_word(&lexer, "on");
        } else if (accept_word(&lexer, "mutation")) {
            level = LEVEL_ROOT;
        } else if (!accept_word(&lexer, "query subscription") && lexer.token != '{') {
            return;
        }
        accept(&lexer, WORD);
        skip_group(&lexer, '(', ')');
        skip_directives(&lexer);
        if (!accept(&lexer, '{')) return;
        read_selections(search, &lexer, level);
    }
}

/* A fragment may stand before its use, so the document is read until no new use turns up. */
static struct str find_in_document(struct source source, graphql_test_fn *test) {
    struct search search = {test, STR("")};
    size_t known;
    do {
        known = search.spread_count;
        read_definitions(&search, source);
    } while (!search.found.len && search.spread_count > known);
    return search.found;
}

static bool is_json_string(struct str text, const char *wanted) {
    struct source source = {text, GRAPHQL_JSON};
    return take_text(&source, wanted) && take_char(&source) == END;
}

static struct str find_in_json(struct str text, graphql_test_fn *test) {
    str_take_prefix(&text, STR("\xef\xbb\xbf"));
    text = str_trim(text);
    if (!text.len || !char_in(text.ptr[0], "{[")) return STR("");
    size_t depth = 0, request_depth = text.ptr[0] == '[' ? 2 : 1;
    struct str found = STR(""), key = STR("");
    for (bool is_value = false; text.len && !found.len;) {
        struct str start = text;
        char c = text.ptr[0];
        text = str_skip(text, 1);
        if (c == '{' || c == '[') depth++;
        else if ((c == '}' || c == ']') && !--depth) break;
        if (c == ':' || c == ',' || c == '{' || c == '[') is_value = c == ':';
        if (c != '"') continue;
        if (!is_value) key = text;
        else if (depth == request_depth &&
                 (is_json_string(key, "query") || is_json_string(key, "mutation")))
            found = find_in_document((struct source){text, GRAPHQL_JSON}, test);
        text = str_skip(start, json_view_string_length(start));
    }
    return found;
}

/* From the start of the part of that name. */
static struct str part_of(struct str text, struct str name) {
    text = str_skip(text, str_find(text, name));
    return str_skip(str_skip(text, str_find(text, STR("\r\n\r\n"))), 4);
}

struct str graphql_find_mutation(struct str text, enum graphql_form form, graphql_test_fn *test) {
    struct str found = STR(""), value;
    switch (form) {
    case GRAPHQL_JSON: return find_in_json(text, test);
    case GRAPHQL_URL_FORM:
        while (!found.len && form_take(&text, STR("query"), &value))
            found = find_in_document((struct source){value, form}, test);
        return found;
    case GRAPHQL_MULTIPART:
        found = find_in_json(part_of(text, STR("name=\"operations\"")), test);
        value = part_of(text, STR("name=\"query\""));
        return found.len ? found : find_in_document((struct source){value}, test);
    default: return find_in_document((struct source){text}, test);
    }
}
