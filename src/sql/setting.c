#include "sql/setting.h"

#define NAME_MAX_LEN 64

static bool is_true(struct str value) { return str_iin(value, "on true yes 1"); }

/* The server reads an encoding's name without its punctuation, and knows many aliases. So this
 * lists the families whose every non-ASCII character has only non-ASCII bytes. */
static bool keeps_ascii(struct str encoding) {
    char letters[NAME_MAX_LEN];
    size_t len = 0;
    for (size_t i = 0; i < encoding.len && len < sizeof letters; i++)
        if (char_is_alnum(encoding.ptr[i])) letters[len++] = char_lower(encoding.ptr[i]);
    struct str name = {letters, len};
    return str_in(name, "utf8 unicode sqlascii win866 win874") || str_starts(name, STR("latin")) ||
           str_starts(name, STR("iso8859")) || str_starts(name, STR("win125")) ||
           str_starts(name, STR("koi8")) || str_starts(name, STR("euc"));
}

unsigned sql_setting_of_lexing(struct str name) {
    if (str_ieq(name, STR("standard_conforming_strings"))) return SQL_ODD_STRINGS;
    return str_ieq(name, STR("client_encoding")) ? SQL_ODD_ENCODING : 0;
}

unsigned sql_setting_changes_lexing(struct str name, struct str value) {
    unsigned setting = sql_setting_of_lexing(name);
    return (setting == SQL_ODD_STRINGS ? is_true(value) : keeps_ascii(value)) ? 0 : setting;
}

const char *sql_setting_fault(struct str name, struct str value) {
    if (str_iin(name, "role session_authorization")) return "it changes the session's role";
    if (str_iin(name, "transaction_read_only default_transaction_read_only") && !is_true(value))
        return "it makes transactions writable";
    if (sql_setting_changes_lexing(name, value)) return "it changes how the server reads SQL";
    return NULL;
}

/* Takes "-c NAME=VALUE" and "--NAME=VALUE". A backslash would join words. */
static const char *options_fault(struct str options) {
    static const char *const unread = "its options hold more than plain settings";
    for (size_t i = 0; i < options.len; i++)
        if (options.ptr[i] == '\\' || char_is_control(options.ptr[i])) return unread;
    while ((options = str_trim(options)).len) {
        if (!str_take_prefix(&options, STR("-c")) && !str_take_prefix(&options, STR("--")))
            return unread;
        options = str_trim(options);
        struct str value = str_take(&options, ' ');
        char name[NAME_MAX_LEN];
        str_copy(name, sizeof name, str_take(&value, '='));
        for (char *at = name; (at = strchr(at, '-'));) *at = '_';
        const char *fault = sql_setting_fault(str_of(name), value);
        if (fault) return fault;
    }
    return NULL;
}

const char *sql_startup_fault(struct str name, struct str value) {
    if (str_eq(name, STR("options"))) return options_fault(value);
    if (str_eq(name, STR("replication")) && !str_iin(value, "off false no 0"))
        return "it is a replication connection";
    return sql_setting_fault(name, value);
}
