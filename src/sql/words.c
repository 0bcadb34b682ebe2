#include "sql/words.h"

/* Comments nest. */
static struct str skip_comment(struct str text) {
    for (size_t depth = 1; depth && text.len;)
        if (str_take_prefix(&text, STR("/*"))) depth++;
        else if (str_take_prefix(&text, STR("*/"))) depth--;
        else text = str_skip(text, 1);
    return text;
}

static struct str skip_line(struct str text) {
    while (text.len && text.ptr[0] != '\n' && text.ptr[0] != '\r') text = str_skip(text, 1);
    return text;
}

/* Skips one sign, or the comment or the quoted text that it starts. */
static void skip_other(struct sql_words *words) {
    struct str *rest = &words->rest;
    char c = rest->ptr[0];
    *rest = str_skip(*rest, 1);
    if (words->reads_all) return;
    if (c == '/' && str_take_prefix(rest, STR("*"))) *rest = skip_comment(*rest);
    else if (c == '-' && str_starts(*rest, STR("-"))) *rest = skip_line(*rest);
    else if (c == '$') words->reads_all = !rest->len || !char_is_digit(rest->ptr[0]);
    else if (c == '"') str_take(rest, c);
    else if (c == '\'') words->reads_all = str_ends(str_take(rest, c), STR("\\"));
}

struct str sql_take_word(struct sql_words *words) {
    while (words->rest.len && !char_is_word(words->rest.ptr[0])) skip_other(words);
    struct str word = {words->rest.ptr, 0};
    while (word.len < words->rest.len && char_is_word(word.ptr[word.len])) word.len++;
    words->rest = str_skip(words->rest, word.len);
    words->reads_all |= str_ieq(word, STR("do"));
    return word;
}

/* As in ON DELETE, FOR UPDATE and DO UPDATE, which start no statement. */
static bool is_in_clause(struct str last, struct str word) {
    return str_iin(last, "on for key do before after of or") &&
           last.ptr + last.len + 1 == word.ptr && last.ptr[last.len] == ' ';
}

bool sql_words_may_destroy(struct sql_words words) {
    for (struct str last = STR(""), word; (word = sql_take_word(&words)).len; last = word)
        if (str_iin(word, "drop truncate grant revoke") ||
            (str_iin(word, "delete update") && !is_in_clause(last, word)) ||
            (str_iin(word, "role user group") && str_iin(last, "create alter")))
            return true;
    return false;
}
