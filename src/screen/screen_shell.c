/* Follows shell text as far as can be told without running it: variables with plain values, the
 * current folder, and what flows through pipes. Whatever may have changed becomes unknown, and
 * what is unknown matches no rule. */
#include "base/pattern.h"
#include "policy/name.h"
#include "screen/screen_database.h"
#include "screen/screen_rules.h"
#include "screen/screen_secrets.h"
#include "screen/screener.h"
#include "screen/shell.h"

#define VALUE_MAX (4 * KIB)
#define SPLIT_MAX 16 /* How many words an unquoted variable may become. */

static struct variable *find_variable(struct screener *screener, struct str name) {
    for (size_t i = 0; i < screener->variable_count; i++)
        if (str_eq(screener->variables[i].name, name)) return &screener->variables[i];
    return NULL;
}

void screener_set(struct screener *screener, struct str name, struct value value) {
    struct variable *variable = find_variable(screener, name);
    if (variable) *variable = screener->variables[--screener->variable_count];
    /* An empty value is most often a default, which code that is not followed here replaces. */
    if (!value.text.len || value.text.len > VALUE_MAX) value.text = STR(UNKNOWN);
    if (str_eq(value.text, STR(UNKNOWN)) && !value.is_secret) return;
    screener->variable_count -= screener->variable_count == SCREEN_VARIABLES_MAX;
    screener->variables[screener->variable_count++] =
        (struct variable){name, value, screener->scope.level};
}

static struct value value_of(struct screener *screener, struct str name) {
    const struct variable *variable = find_variable(screener, name);
    if (variable && (variable->level >= screener->scope.floor || str_eq(name, STR("HOME"))))
        return variable->value;
    bool is_cwd = str_eq(name, STR("PWD")) && screener->scope.cwd.len;
    return is_cwd ? (struct value){screener->scope.cwd} : VALUE_UNKNOWN;
}

struct str screener_home(struct screener *screener) {
    struct str home = value_of(screener, STR("HOME")).text;
    return str_has(home, UNKNOWN[0]) ? STR("") : home;
}

/* Forgets the variables that were set at this level or deeper. */
static void forget_from(struct screener *screener, unsigned level, struct str except) {
    for (size_t i = screener->variable_count; i-- > 0;)
        if (screener->variables[i].level >= level && !str_eq(screener->variables[i].name, except))
            screener->variables[i] = screener->variables[--screener->variable_count];
}

struct scope screener_enter(struct screener *screener) {
    struct scope outer = screener->scope;
    screener->scope.level++;
    return outer;
}

void screener_leave(struct screener *screener, struct scope outer) {
    forget_from(screener, outer.level + 1, STR(""));
    screener->scope = outer;
}

/* After code that was not followed. */
static void forget_state(struct screener *screener) {
    forget_from(screener, 0, STR("HOME"));
    screener->scope.cwd = STR("");
}

bool screener_assign(struct screener *screener, struct value word) {
    struct str name = str_first(word.text, shell_name_length(word.text));
    struct str rest = str_skip(word.text, name.len);
    if (!name.len || !pattern_in(rest, "=* +=* [*]=*")) return false;
    if (str_ifind(name, STR("proxy")) != SIZE_MAX ||
        screener->query->profile->screening.rules.count)
        screener_run_as(screener, STR("export"), word);
    word.text = str_take_prefix(&rest, STR("=")) ? rest : STR(UNKNOWN);
    if (str_eq(word.text, STR("~"))) word.text = screener_home(screener);
    database_note_variable(screener, name, word.text);
    screener_set(screener, name, word);
    return true;
}

static bool is_assignment(const struct shell_word *word) {
    const struct shell_part *first = word->parts;
    if (!first || first->kind != SHELL_TEXT || first->quoted) return false;
    size_t len = shell_name_length(first->text);
    return len && pattern_in(str_skip(first->text, len), "=* +=* [*");
}

/* A function that does nothing but call itself, more than once at a time. */
static bool is_fork_bomb(const struct shell_command *function) {
    struct str name = shell_bare_word(function->words);
    bool forks = false;
    for (const struct shell_command *call = function->body ? function->body->body : NULL; call;
         call = call->next) {
        if (call->kind != SHELL_SIMPLE || !str_eq(shell_bare_word(call->words), name)) return false;
        forks |= call->joint == SHELL_PIPE || call->joint == SHELL_BACKGROUND;
    }
    return name.len && forks;
}

/* The grammar nests, and screener_descend bounds it. NOLINTBEGIN(misc-no-recursion) */

static struct value walk_list(struct screener *screener, const struct shell_command *list,
                              struct value input);

static struct value walk_apart(struct screener *screener, const struct shell_command *list,
                               struct value input) {
    struct scope outer = screener_enter(screener);
    struct value output = walk_list(screener, list, input);
    screener_leave(screener, outer);
    return output;
}

static struct value expand(struct screener *screener, const struct shell_part *parts) {
    if (parts && parts->kind == SHELL_TEXT && !parts->next) return (struct value){parts->text};
    struct values pieces = {0};
    for (const struct shell_part *part = parts; part; part = part->next) pieces.count++;
    if (!screener_descend(screener)) return VALUE_UNKNOWN;
    struct value *piece = pieces.items =
        region_alloc(&screener->region, pieces.count * sizeof *pieces.items);
    for (const struct shell_part *part = parts; part; part = part->next, piece++) {
        bool holds_secret = part->inner && expand(screener, part->inner).is_secret;
        if (part->kind == SHELL_TEXT) {
            piece->text = part->text;
        } else if (part->kind == SHELL_OUTPUT) {
            *piece = walk_apart(screener, part->commands, VALUE_UNKNOWN);
        } else if (part->kind == SHELL_OPAQUE) {
            *piece = (struct value){STR(UNKNOWN), holds_secret};
        } else {
            *piece = value_of(screener, part->text);
            if (!find_variable(screener, part->text))
                piece->is_secret =
                    secret_is_variable(part->text, part == parts ? STR("") : piece[-1].text);
        }
    }
    screener->depth--;
    return values_join(&screener->region, pieces, STR(""));
}

static bool splits(const struct shell_word *word) {
    return word->parts && !word->parts->next && !word->parts->quoted &&
           word->parts->kind != SHELL_TEXT;
}

static struct values expand_words(struct screener *screener, const struct shell_word *words) {
    size_t room = 0;
    for (const struct shell_word *word = words; word; word = word->next)
        room += splits(word) ? SPLIT_MAX : 1;
    struct values values = {0};
    if (room * sizeof *values.items > SCREEN_MEMORY_MAX / 4) {
        screener_give_up(screener);
        return values;
    }
    values.items = region_alloc(&screener->region, room * sizeof *values.items);
    for (const struct shell_word *word = words; word; word = word->next) {
        struct value value = expand(screener, word->parts);
        for (size_t i = 1; splits(word) && i < SPLIT_MAX && str_has(value.text, ' '); i++)
            values.items[values.count++] =
                (struct value){str_take(&value.text, ' '), value.is_secret};
        values.items[values.count++] = value;
    }
    return values;
}

static void source(struct screener *screener, struct values words) {
    struct invocation invocation = screener_invocation(screener, words, VALUE_UNKNOWN);
    bool was_sourced = screener->scope.is_sourced;
    screener->scope.is_sourced = true;
    screener_read(screener, &invocation, words.items[1].text, LANGUAGE_SHELL);
    screener->scope.is_sourced = was_sourced;
    forget_from(screener, 0, STR("HOME"));
}

/* False: the words are a program's. */
static bool run_builtin(struct screener *screener, struct values words, struct value input) {
    struct str name = words.items[0].text;
    struct values rest = values_skip(words, 1);
    if (table_get(&screener->functions, name)) {
        forget_state(screener);
    } else if (str_in(name, "export declare typeset local readonly") && rest.count) {
        for (size_t i = 0; i < rest.count; i++)
            if (!screener_assign(screener, rest.items[i]) && name.ptr[0] != 'e')
                screener_set(screener, rest.items[i].text, VALUE_UNKNOWN);
    } else if (str_in(name, "read unset getopts mapfile printf")) {
        for (size_t i = 0; i < rest.count; i++)
            screener_set(screener, rest.items[i].text, VALUE_UNKNOWN);
        return false;
    } else if (str_eq(name, STR("eval"))) {
        struct str text = values_join(&screener->region, rest, STR(" ")).text;
        bool kept_line = screener->scope.keeps_line;
        screener->scope.keeps_line = true;
        screener_shell(screener, text, input);
        screener->scope.keeps_line = kept_line;
        if (str_has(text, UNKNOWN[0])) forget_state(screener);
    } else if (str_eq(name, STR("trap")) && rest.count) {
        struct scope outer = screener_enter(screener);
        screener->scope.floor = screener->scope.level;
        screener->scope.cwd = STR("");
        screener_string(screener, LANGUAGE_SHELL, rest.items[0].text, VALUE_UNKNOWN);
        screener_leave(screener, outer);
    } else if (str_in(name, ". source") && rest.count) {
        source(screener, words);
    } else {
        return str_in(name, UNKNOWN " : [ test true false shift return exit break continue");
    }
    return true;
}

static struct value walk_simple(struct screener *screener, const struct shell_command *command,
                                struct value input) {
    const struct shell_word *first = command->words;
    while (first && is_assignment(first)) first = first->next;
    struct values words = expand_words(screener, first);
    /* Assignments before a command hold only for that command. */
    screener->scope.level += words.count && first != command->words;
    for (const struct shell_word *word = command->words; word != first; word = word->next)
        screener_assign(screener, expand(screener, word->parts));
    if (!words.count) return input; /* As in $(<file). */
    screener->scope.statement.words = words;
    screener->scope.statement.has_context |= first != command->words;
    struct value output =
        run_builtin(screener, words, input) ? VALUE_UNKNOWN : screener_run(screener, words, input);
    if (first != command->words) forget_from(screener, screener->scope.level--, STR(""));
    return output;
}

static void walk_function(struct screener *screener, const struct shell_command *function) {
    struct str name = shell_bare_word(function->words);
    if (is_fork_bomb(function)) screener_report(screener, screen_rule_find(STR("fork-bomb")), NULL);
    if (name.len && !table_put(&screener->functions, name, screener)) screener_give_up(screener);
    if (screener->scope.is_sourced) return;
    struct scope outer = screener_enter(screener);
    screener->scope.floor = screener->scope.level;
    screener->scope.cwd = STR("");
    walk_list(screener, function->body, VALUE_UNKNOWN);
    screener_leave(screener, outer);
}

static struct value walk_branch(struct screener *screener, const struct shell_command *command,
                                struct value input) {
    if (command->kind == SHELL_FOR)
        screener_set(screener, shell_bare_word(command->words), VALUE_UNKNOWN);
    for (const struct shell_word *word = command->words; word; word = word->next)
        expand(screener, word->parts);
    struct scope outer = screener_enter(screener);
    bool is_secret = walk_list(screener, command->body, input).is_secret;
    if (!str_eq(outer.cwd, screener->scope.cwd)) outer.cwd = STR("");
    screener_leave(screener, outer);
    return (struct value){STR(UNKNOWN), is_secret};
}

static struct value walk_command(struct screener *screener, const struct shell_command *command,
                                 struct value input) {
    if (!screener->scope.keeps_line) screener->scope.line = command->line;
    struct str socket = STR("");
    for (const struct shell_redirect *each = command->redirects; each; each = each->next) {
        struct value word = expand(screener, each->parts);
        if (each->kind == SHELL_FEEDS) {
            input = word;
        } else if (pattern_in(word.text, "/dev/tcp/* /dev/udp/*")) {
            socket = str_until(str_skip(word.text, sizeof "/dev/tcp"), "/");
        } else if (each->kind == SHELL_READS) {
            input = (struct value){STR(UNKNOWN), word.is_secret || secret_is_file(word.text),
                                   word.text};
        } else if (!str_in(word.text, "/dev/null 1 2 " UNKNOWN)) {
            screener_run_as(screener, STR("tee"), word);
        }
    }
    struct value output = VALUE_UNKNOWN;
    switch (command->kind) {
    case SHELL_SIMPLE: output = walk_simple(screener, command, input); break;
    case SHELL_GROUP: output = walk_list(screener, command->body, input); break;
    case SHELL_SUBSHELL: output = walk_apart(screener, command->body, input); break;
    case SHELL_FUNCTION: walk_function(screener, command); break;
    default: output = walk_branch(screener, command, input);
    }
    if (socket.len && !name_is_loopback(socket)) {
        screener_report(screener, screen_rule_find(STR("raw-socket")), NULL);
        if (output.is_secret) screener_report(screener, screen_rule_find(STR("send-secret")), NULL);
    }
    return output;
}

/* first starts the command's pipeline. */
static void begin_statement(struct scope *scope, const struct shell_command *first,
                            const struct shell_command *command) {
    scope->statement.words = (struct values){0};
    if (scope->keeps_source || !command->source.len) return;
    struct str source = {first->source.ptr,
                         (size_t)(command->source.ptr - first->source.ptr) + command->source.len};
    scope->keeps_source = first != command || command->kind == SHELL_FOR;
    scope->statement.source = str_trim(source);
    scope->statement.has_context = first != command;
    for (const struct shell_redirect *each = command->redirects; each; each = each->next)
        scope->statement.has_context |= each->kind != SHELL_WRITES;
}

static struct value walk_list(struct screener *screener, const struct shell_command *list,
                              struct value input) {
    if (!screener_descend(screener)) return VALUE_UNKNOWN;
    struct screen_statement statement = screener->scope.statement;
    bool keeps_source = screener->scope.keeps_source;
    const struct shell_command *first = list;
    bool in_background = screener->scope.in_background, is_secret = false;
    size_t pipelines = 0;
    struct value flow = input;
    for (const struct shell_command *command = list; command && !screener->gave_up;
         command = command->next) {
        screener->scope.in_background = in_background || command->joint == SHELL_BACKGROUND;
        begin_statement(&screener->scope, first, command);
        flow = walk_command(screener, command, flow);
        screener->scope.statement = statement;
        screener->scope.keeps_source = keeps_source;
        if (command->joint == SHELL_PIPE) continue;
        first = command->next;
        is_secret |= flow.is_secret;
        pipelines++;
        if (command->next) flow = input;
    }
    screener->scope.in_background = in_background;
    screener->depth--;
    return pipelines == 1 ? flow : (struct value){STR(UNKNOWN), is_secret};
}

/* Drops what follows an `exit` or an `exec PROGRAM` that is sure to run. That is often not shell
 * at all, but an archive or the Python that the file hands itself to. */
static bool cut_at_exit(struct screener *screener, struct shell_command *commands) {
    bool is_sure = true;
    for (struct shell_command *command = commands; command; command = command->next) {
        const struct shell_word *first = command->kind == SHELL_SIMPLE ? command->words : NULL;
        struct str name = STR("");
        for (const struct shell_part *part = first ? first->parts : NULL; part && name.len <= 4;
             part = part->next)
            name = region_join(&screener->region, name,
                               part->kind == SHELL_TEXT ? str_first(part->text, 5) : STR(UNKNOWN));
        if (first && is_sure && command->joint == SHELL_THEN && command->next &&
            str_in(name, first->next ? "exec exit" : "exit")) {
            command->next = NULL;
            return true;
        }
        is_sure = command->joint == SHELL_THEN;
    }
    return false;
}

struct value screener_shell(struct screener *screener, struct str text, struct value input) {
    struct shell_command *commands;
    /* Reading costs time even where it needs no memory, as in a comment. */
    screener->region.spent += text.len;
    if (!screener_descend(screener)) return VALUE_UNKNOWN;
    bool is_whole = shell_parse(text, &screener->region, &commands);
    is_whole |= cut_at_exit(screener, commands);
    struct value output = walk_list(screener, commands, input);
    if (!is_whole) screener_give_up(screener);
    screener->depth--;
    return output;
}

/* NOLINTEND(misc-no-recursion) */
