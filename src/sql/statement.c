#include "sql/statement.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/pattern.h"
#include "base/sha256.h"
#include "sql/parser.h"
#include "sql/setting.h"
#include "sql/words.h"

#define EMBEDDED_MAX 64     /* Statements looked for in one DO block. */
#define ACCESS_SHARE_LOCK 1 /* The lock that any SELECT takes. */
#define HAS_KEYWORD ", and has a keyword such as DROP, DELETE or UPDATE"

/* Nodes of the parse tree, by the names of PostgreSQL's parsenodes.h. */
#define ROW_WRITERS "InsertStmt UpdateStmt DeleteStmt MergeStmt"
/* These write nothing, unless what they hold does. */
#define READERS                                                                           \
    "SelectStmt ExplainStmt VariableShowStmt VariableSetStmt TransactionStmt CopyStmt "   \
    "PrepareStmt ExecuteStmt DeallocateStmt DeclareCursorStmt FetchStmt ClosePortalStmt " \
    "DiscardStmt ListenStmt UnlistenStmt ConstraintsSetStmt"
#define ROLE_CHANGERS "CreateRoleStmt AlterRoleStmt AlterRoleSetStmt GrantRoleStmt DropRoleStmt"
#define ROLE_TABLES "pg_authid pg_auth_members pg_db_role_setting"
/* Functions that act although the transaction is read-only, or that run SQL from a string. */
#define ACTING_FUNCTIONS                                                                     \
    "set_config query_to_xml* ts_stat ts_rewrite dblink* crosstab* connectby xpath_table "   \
    "lo_creat* lo_import lo_export lo_unlink lo_put lo_from_bytea lo_truncate* lowrite "     \
    "nextval setval pg_notify pg_terminate_backend pg_cancel_backend pg_reload_conf "        \
    "pg_promote pg_file_* pg_stat_reset* pg_*_replication_slot pg_replication_slot_advance " \
    "pg_logical_* pg_replication_origin_* pg_switch_wal pg_rotate_logfile* pg_backup_* "     \
    "pg_wal_replay_* pg_create_restore_point"

struct reading {
    struct sql_operations *operations;
    struct str statement;
    bool is_only_planned; /* It does not run, but the server may still call its functions. */
};

static const json_t *member(const json_t *node, const char *key) {
    return json_object_get(node, key);
}

static struct str text_of(const json_t *node, const char *key) {
    return str_of(json_string_value(member(node, key)));
}

/* A node is an object whose one key is its type. */
static struct str type_of(const json_t *node, const json_t **fields) {
    void *first = json_object_iter((json_t *)node);
    *fields = json_object_iter_value(first);
    return str_of(json_object_iter_key(first));
}

static void add_object(struct sql_operation *operation, struct str schema, struct str name) {
    char text[sizeof operation->object];
    size_t len = strlen(operation->object);
    snprintf(text, sizeof text, "%.*s%s%.*s", STR_ARG(schema), schema.len ? "." : "",
             STR_ARG(name));
    if (!name.len || len + 2 >= sizeof text) return;
    for (struct str rest = str_of(operation->object); rest.len;)
        if (str_eq(str_take(&rest, ','), str_of(text))) return;
    if (len) operation->object[len++] = ',';
    str_copy(operation->object + len, sizeof text - len, str_of(text));
}

static void add_relation(struct sql_operation *operation, const json_t *relation) {
    add_object(operation, text_of(relation, "schemaname"), text_of(relation, "relname"));
}

/* From the end of a list of String nodes. */
static struct str name_part(const json_t *names, size_t back) {
    return text_of(member(json_array_get(names, json_array_size(names) - 1 - back), "String"),
                   "sval");
}

static void add_name(struct sql_operation *operation, const json_t *node) {
    const json_t *fields;
    type_of(node, &fields);
    const json_t *names = member(fields, "items");
    if (!names) names = member(fields, member(fields, "names") ? "names" : "objname");
    if (names) add_object(operation, name_part(names, 1), name_part(names, 0));
    else
        add_object(operation, STR(""),
                   text_of(fields, member(fields, "sval") ? "sval" : "rolename"));
}

/* What a statement acts on, where that is no relation. */
static void add_other_names(struct sql_operation *operation, const json_t *fields) {
    static const char *const lists[] = {"objects", "roles", "grantee_roles"};
    static const char *const texts[] = {"dbname", "role", "subname", "tablespacename"};
    for (size_t i = 0; i < COUNT(lists); i++)
        for (size_t j = 0; j < json_array_size(member(fields, lists[i])); j++)
            add_name(operation, json_array_get(member(fields, lists[i]), j));
    for (size_t i = 0; i < COUNT(texts); i++)
        add_object(operation, STR(""), text_of(fields, texts[i]));
    add_object(operation, STR(""), text_of(member(fields, "role"), "rolename"));
}

static void finish(struct reading *reading, struct sql_operation *operation) {
    unsigned char digest[SHA256_SIZE];
    if (operation->destroys)
        hex_encode(operation->digest, str_first(sha256(str_trim(reading->statement), digest),
                                                sizeof operation->digest / 2));
    sql_add(reading->operations, operation);
}

/* destroys may be NULL. */
static void add_unparsed(struct reading *reading, const char *why, const char *destroys) {
    finish(reading, &(struct sql_operation){"UNPARSED", .writes = why, .destroys = destroys,
                                            .is_unparsed = true});
}

/* NOLINTBEGIN(misc-no-recursion): jansson bounds a tree's depth, and DO blocks are not nested. */
static void walk(struct reading *reading, const json_t *node, struct sql_operation *operation);

/* Query builders start with "WHERE 1 = 1", and add the conditions that they were given. */
static bool compares_equals(const json_t *expression) {
    return str_eq(text_of(expression, "kind"), STR("AEXPR_OP")) &&
           str_eq(name_part(member(expression, "name"), 0), STR("=")) &&
           json_equal(member(member(member(expression, "lexpr"), "A_Const"), "ival"),
                      member(member(member(expression, "rexpr"), "A_Const"), "ival"));
}

static bool has_no_condition(const json_t *fields) {
    const json_t *where = member(fields, "whereClause");
    return !where || compares_equals(member(where, "A_Expr")) ||
           json_is_true(member(member(member(where, "A_Const"), "boolval"), "boolval"));
}

static void read_row_writer(struct reading *reading, struct str type, const json_t *fields) {
    struct sql_operation operation = {.writes = "it changes rows"}, inner = {0};
    for (size_t i = 0; i + strlen("Stmt") < type.len; i++)
        operation.verb[i] = char_upper(type.ptr[i]);
    const json_t *relation = member(fields, "relation");
    add_relation(&operation, relation);
    if (str_in(text_of(relation, "relname"), ROLE_TABLES)) operation.destroys = "it changes roles";
    else if (str_in(type, "UpdateStmt DeleteStmt") && has_no_condition(fields))
        operation.destroys = "it has no WHERE, so it hits every row";
    walk(reading, fields, &inner);
    finish(reading, &operation);
}

static void note_write(struct sql_operation *operation, const char *why) {
    if (!operation->writes) operation->writes = why;
}

/* The value of a string constant. Any other node gives an empty one. */
static struct str string_of(const json_t *node) {
    return text_of(member(member(node, "A_Const"), "sval"), "sval");
}

/* Whether a call is of set_config, and does only what a SET may do. Drivers and pg_dump start a
 * session so. pg_dump takes the name of one setting from a column, but gives it a value that no
 * guarded setting accepts. */
static bool sets_harmlessly(const json_t *call) {
    const json_t *arguments = member(call, "args");
    struct str name = string_of(json_array_get(arguments, 0)),
               value = string_of(json_array_get(arguments, 1));
    if (!str_eq(name_part(member(call, "funcname"), 0), STR("set_config"))) return false;
    return name.len ? !sql_setting_fault(name, value) : str_eq(value, STR("view, foreign-table"));
}

static void note_set_config(struct reading *reading, const json_t *call) {
    const json_t *arguments = member(call, "args");
    if (reading->operations && str_eq(name_part(member(call, "funcname"), 0), STR("set_config")))
        reading->operations->odd_lexing |= sql_setting_changes_lexing(
            string_of(json_array_get(arguments, 0)), string_of(json_array_get(arguments, 1)));
}

/* A function can be called as a column too: (text).function. */
static void read_member(struct reading *reading, struct str key, const json_t *value,
                        struct sql_operation *operation) {
    bool runs = !reading->is_only_planned;
    if (runs && str_in(key, ROW_WRITERS)) {
        read_row_writer(reading, key, value);
        return;
    }
    if (str_eq(key, STR("FuncCall"))) note_set_config(reading, value);
    if (str_eq(key, STR("FuncCall")) && sets_harmlessly(value))
        json_object_del((json_t *)value, "funcname"); /* The rest is read as in any call. */
    if (runs && str_eq(key, STR("intoClause"))) note_write(operation, "it makes a table");
    if (runs && str_eq(key, STR("lockingClause"))) note_write(operation, "it locks rows");
    if (str_eq(key, STR("subtype")) &&
        str_eq(str_of(json_string_value(value)), STR("AT_DropColumn")))
        operation->destroys = "it drops a column";
    size_t names = str_in(key, "funcname indirection fields") ? json_array_size(value) : 0;
    if (names && str_eq(key, STR("fields"))) names--; /* A lone name is a column. */
    for (size_t i = 0; i < names; i++)
        if (pattern_in(name_part(value, i), ACTING_FUNCTIONS))
            note_write(operation, "it calls a function that can write");
    walk(reading, value, operation);
}

static void walk(struct reading *reading, const json_t *node, struct sql_operation *operation) {
    for (size_t i = 0; i < json_array_size(node); i++)
        walk(reading, json_array_get(node, i), operation);
    if (!json_is_object(node)) return;
    add_relation(operation, node);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)node, key, value)
        read_member(reading, str_of(key), value, operation);
}

/* The value of an A_Const node, as a setting would take it. The tree leaves a zero out. */
static struct str constant_of(const json_t *node) {
    const json_t *fields = member(node, "A_Const");
    if (member(fields, "sval")) return string_of(node);
    return json_integer_value(member(member(fields, "ival"), "ival")) == 1 ? STR("1") : STR("0");
}

static const char *options_fault(const json_t *options) {
    const char *fault = NULL;
    for (size_t i = 0; !fault && i < json_array_size(options); i++) {
        const json_t *option = member(json_array_get(options, i), "DefElem");
        fault = sql_setting_fault(text_of(option, "defname"), constant_of(member(option, "arg")));
    }
    return fault;
}

/* Resetting a setting gives it the value from the login, but for a transaction's own mode. */
static const char *set_fault(const json_t *fields) {
    struct str kind = text_of(fields, "kind"), name = text_of(fields, "name");
    const json_t *values = member(fields, "args");
    if (str_eq(kind, STR("VAR_SET_MULTI"))) return options_fault(values);
    if (!str_eq(kind, STR("VAR_SET_VALUE")) && !str_ieq(name, STR("transaction_read_only")))
        return NULL;
    return sql_setting_fault(name, constant_of(json_array_get(values, 0)));
}

static const char *why_it_writes(struct str type, const json_t *fields) {
    if (str_eq(type, STR("LockStmt")))
        return json_integer_value(member(fields, "mode")) == ACCESS_SHARE_LOCK
                   ? NULL
                   : "it locks a table against others";
    if (!str_in(type, READERS)) return "it is not a statement that only reads";
    if (str_eq(type, STR("VariableSetStmt"))) return set_fault(fields);
    if (str_eq(type, STR("CopyStmt")) && (member(fields, "is_from") || member(fields, "filename")))
        return "it copies rows into a table, or into a file on the server";
    if (!str_eq(type, STR("TransactionStmt"))) return NULL;
    return member(fields, "gid") || str_find(text_of(fields, "kind"), STR("PREPARE")) != SIZE_MAX
               ? "it is part of a two-phase commit"
               : options_fault(member(fields, "options"));
}

static const char *why_it_destroys(const struct sql_operation *operation, struct str type,
                                   const json_t *fields) {
    if (str_in(type, ROLE_CHANGERS) || str_eq(text_of(fields, "renameType"), STR("OBJECT_ROLE")))
        return "it changes roles or passwords";
    if (str_eq(type, STR("TruncateStmt"))) return "it empties a table";
    if (str_eq(type, STR("DropdbStmt"))) return "it drops a database";
    if (str_eq(text_of(fields, "removeType"), STR("OBJECT_TABLE"))) return "it drops a table";
    if (str_eq(text_of(fields, "removeType"), STR("OBJECT_SCHEMA"))) return "it drops a schema";
    return strcmp(operation->verb, "DROP") == 0 ? "it drops something" : NULL;
}

/* A statement that parses starts with a keyword, perhaps after comments and brackets. */
static void read_verb(struct str text, struct sql_operation *operation) {
    struct str verb = sql_take_word(&(struct sql_words){text});
    for (size_t i = 0; i + 1 < sizeof operation->verb && i < verb.len; i++)
        operation->verb[i] = char_upper(verb.ptr[i]);
}

static const json_t *find_option(const json_t *options, struct str name) {
    for (size_t i = 0; i < json_array_size(options); i++) {
        const json_t *option = member(json_array_get(options, i), "DefElem");
        if (str_eq(text_of(option, "defname"), name)) return option;
    }
    return NULL;
}

static bool read_text(struct str text, struct sql_operations *operations, bool is_embedded);

/* False: what starts the text cannot be parsed. */
static bool read_embedded_statement(struct reading *reading, struct str text) {
    struct sql_operations found = {0};
    bool is_parsed = read_text(str_until(text, ";"), &found, true) ||
                     read_text(str_until(text, ";'"), &found, true);
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i].destroys) finish(reading, &found.items[i]);
    reading->operations->failed |= found.failed;
    sql_operations_free(&found);
    return is_parsed;
}

/* The body of a DO block is a string in another language. What looks like a destructive statement
 * in it is read as one, in quotes too, since EXECUTE runs those. A string may be only the start of
 * a statement, as in EXECUTE 'DROP TABLE ' || name. */
static void read_embedded(struct reading *reading, struct str body) {
    bool executes = str_ifind(body, STR("execute")) != SIZE_MAX, may_destroy = false;
    struct sql_words words = {body, .reads_all = true};
    for (unsigned tries = 0; tries < EMBEDDED_MAX && words.rest.len;) {
        struct str before = words.rest, word = sql_take_word(&words);
        if (!str_iin(word, "drop truncate delete update alter create grant revoke")) continue;
        tries++;
        struct str text = {word.ptr, word.len + words.rest.len};
        struct str gap = str_trim(str_first(before, before.len - text.len));
        bool is_quoted = gap.len && char_in(gap.ptr[gap.len - 1], "'$");
        if (!read_embedded_statement(reading, text) && executes && is_quoted)
            may_destroy |= sql_words_may_destroy((struct sql_words){str_until(text, ";'"), true});
    }
    if (may_destroy || sql_words_may_destroy(words))
        add_unparsed(reading, "a part of it cannot be parsed",
                     "a part of it cannot be parsed" HAS_KEYWORD);
}

static void read_statement(struct reading *reading, const json_t *node, bool is_embedded) {
    const json_t *fields;
    struct str type = type_of(node, &fields);
    if (str_in(type, ROW_WRITERS)) {
        read_row_writer(reading, type, fields);
        return;
    }
    struct sql_operation operation = {.writes = why_it_writes(type, fields)};
    read_verb(str_eq(type, STR("SelectStmt")) ? STR("select") : reading->statement, &operation);
    operation.destroys = why_it_destroys(&operation, type, fields);
    if (str_eq(type, STR("VariableSetStmt")) && member(fields, "args"))
        reading->operations->odd_lexing |= sql_setting_changes_lexing(
            text_of(fields, "name"), constant_of(json_array_get(member(fields, "args"), 0)));
    /* Without ANALYZE, what is explained does not run. Nor does the body of a function or a rule.
     */
    if (str_eq(type, STR("ExplainStmt")) &&
        find_option(member(fields, "options"), STR("analyze"))) {
        const json_t *inner;
        struct str inner_type = type_of(member(fields, "query"), &inner);
        if (!str_in(inner_type, ROW_WRITERS))
            note_write(&operation, why_it_writes(inner_type, inner));
        walk(reading, fields, &operation);
    } else if (str_eq(type, STR("ExplainStmt"))) {
        /* The parameters of an EXECUTE are evaluated, and so are stable functions. */
        struct sql_operation planned = {0};
        walk(&(struct reading){.is_only_planned = true}, fields, &planned);
        note_write(&operation, planned.writes);
    } else if (!str_in(type, "CreateFunctionStmt RuleStmt")) {
        walk(reading, fields, &operation);
    }
    if (!operation.object[0]) add_other_names(&operation, fields);
    finish(reading, &operation);
    const json_t *body = member(find_option(member(fields, "args"), STR("as")), "arg");
    if (str_eq(type, STR("DoStmt")) && !is_embedded)
        read_embedded(reading, text_of(member(body, "String"), "sval"));
}

static bool read_text(struct str text, struct sql_operations *operations, bool is_embedded) {
    json_t *tree = sql_parse(text);
    const json_t *statements = member(tree, "stmts");
    for (size_t i = 0; i < json_array_size(statements); i++) {
        const json_t *each = json_array_get(statements, i);
        struct str rest = str_skip(text, (size_t)json_integer_value(member(each, "stmt_location")));
        size_t len = (size_t)json_integer_value(member(each, "stmt_len"));
        read_statement(&(struct reading){operations, len ? str_first(rest, len) : rest},
                       member(each, "stmt"), is_embedded);
    }
    bool is_parsed = tree;
    json_decref(tree);
    return is_parsed;
}
/* NOLINTEND(misc-no-recursion) */

void sql_read(struct str text, enum sql_form form, struct sql_operations *operations) {
    struct reading reading = {operations, text};
    const char *why = "it cannot be parsed", *destroys = "it cannot be parsed" HAS_KEYWORD;
    if (form == SQL_CUT) {
        why = destroys = "it is over 8 MiB, too long to read";
    } else if (text.len > SQL_TEXT_MAX) {
        why = "it is over 1 MiB, too long to parse";
        destroys = "it is over 1 MiB, too long to parse" HAS_KEYWORD;
    } else if (form == SQL_AMBIGUOUS) {
        why = "it cannot be parsed under the session's encoding or string syntax";
    } else if (read_text(text, operations, false)) {
        return;
    }
    /* What was not parsed may set whatever it names. */
    struct sql_words words = {text, .reads_all = true};
    for (struct str last = STR(""), word; (word = sql_take_word(&words)).len; last = word)
        operations->odd_lexing |= str_ieq(word, STR("names")) && str_iin(last, "set local session")
                                      ? SQL_ODD_ENCODING
                                      : sql_setting_of_lexing(word);
    bool may_destroy = form == SQL_CUT || sql_words_may_destroy((struct sql_words){text});
    add_unparsed(&reading, why, may_destroy ? destroys : NULL);
}

static bool is_same(const struct sql_operation *a, const struct sql_operation *b) {
    return a->writes == b->writes && a->destroys == b->destroys && strcmp(a->verb, b->verb) == 0 &&
           strcmp(a->object, b->object) == 0 && strcmp(a->digest, b->digest) == 0;
}

/* The last one then stands for all the rest, and its digest for all their statements. */
static void merge(struct sql_operation *rest, const struct sql_operation *operation) {
    char digests[2 * sizeof rest->digest];
    unsigned char digest[SHA256_SIZE];
    snprintf(rest->verb, sizeof rest->verb, "MORE");
    add_object(rest, STR(""), str_of(operation->object));
    note_write(rest, operation->writes);
    if (!operation->destroys) return;
    rest->destroys = "it has further statements that destroy";
    snprintf(digests, sizeof digests, "%s%s", rest->digest, operation->digest);
    hex_encode(rest->digest, str_first(sha256(str_of(digests), digest), sizeof rest->digest / 2));
}

void sql_add(struct sql_operations *operations, const struct sql_operation *operation) {
    size_t count = operations->count;
    for (size_t i = 0; i < count; i++)
        if (is_same(&operations->items[i], operation)) return;
    if (count == SQL_OPERATIONS_MAX || operations->destructive_count == SQL_DESTRUCTIVE_MAX) {
        merge(&operations->items[count - 1], operation);
        return;
    }
    if (!(count & (count - 1))) {
        void *grown = realloc(operations->items, MAX(2 * count, 1) * sizeof *operation);
        operations->failed |= !grown;
        if (!grown) return;
        operations->items = grown;
    }
    operations->items[operations->count++] = *operation;
    operations->destructive_count += operation->destroys != NULL;
}

void sql_operations_free(struct sql_operations *operations) {
    free(operations->items);
    *operations = (struct sql_operations){0};
}
