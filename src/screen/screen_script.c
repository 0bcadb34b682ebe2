/* Finds the code that an interpreter would run: in a string, in a file, or on its input. */
#include "base/pattern.h"
#include "base/text.h"
#include "screen/screener.h"

#define FIRST_LINE_MAX 256
/* The system's own scripts are many, and the run cannot have written them. The rest of /usr may
 * hold a workspace, as /usr/src/app often does, and anyone can write to /dev/shm. */
#define SYSTEM_FILES                                                                           \
    "/bin/* /sbin/* /lib/* /usr/bin/* /usr/sbin/* /usr/lib* /usr/share/* /usr/local/bin/* "    \
    "/usr/local/sbin/* /usr/local/lib* /usr/local/share/* /etc/* /nix/store/* /proc/* /dev/* " \
    "/sys/*"

static const struct interpreter {
    const char *programs;
    enum language language;
    const char *extensions;
    const char *valued; /* Its options that take a value. */
    const char *code;   /* These give the code itself. */
    const char *inert;  /* With one of these, no file of its operands runs. */
} interpreters[] = {
    {"sh bash dash zsh ksh ash mksh", LANGUAGE_SHELL, "sh bash zsh", "-o -O --init-file --rcfile",
     "-c", "-n"},
    {"python python2* python3* pypy*", LANGUAGE_PYTHON, "py", "-c -m -W -X", "-c", "-m"},
    {"node nodejs bun deno tsx ts-node", LANGUAGE_JAVASCRIPT, "js mjs cjs ts mts cts",
     "-e -p -r --eval --import --loader --print --require", "-e -p --eval --print", "-c --check"},
};

static const struct interpreter *interpreter_named(struct str program) {
    for (size_t i = 0; i < COUNT(interpreters); i++)
        if (pattern_in(program, interpreters[i].programs)) return &interpreters[i];
    return NULL;
}

enum language screen_language(struct str path, struct str start) {
    str_take_prefix(&start, STR("\xef\xbb\xbf"));
    if (str_take_prefix(&start, STR("#!"))) {
        for (struct str line = str_until(str_first(start, FIRST_LINE_MAX), "\r\n"); line.len;) {
            const struct interpreter *named =
                interpreter_named(str_after_last(str_take(&line, ' '), '/'));
            if (named) return named->language;
        }
        return LANGUAGE_NONE;
    }
    struct str name = str_after_last(path, '/');
    for (size_t i = 0; i < COUNT(interpreters) && str_has(name, '.'); i++)
        if (str_iin(str_after_last(name, '.'), interpreters[i].extensions))
            return interpreters[i].language;
    return LANGUAGE_NONE;
}

static struct value screen_text(struct screener *screener, enum language language, struct str text,
                                struct value input) {
    if (language == LANGUAGE_SHELL) return screener_shell(screener, text, input);
    screener_code(screener, language, text);
    return VALUE_UNKNOWN;
}

struct value screener_string(struct screener *screener, enum language language, struct str text,
                             struct value input) {
    struct scope outer = screener_enter(screener);
    screener->scope.keeps_line = true;
    struct value output = screen_text(screener, language, text, input);
    screener_leave(screener, outer);
    return output;
}

void screener_file(struct screener *screener, struct str name, enum language language,
                   struct str text) {
    if (text.len > SCREEN_SCRIPT_MAX) {
        /* Half a line may say something else: "rm -rf /" for "rm -rf /tmp/x". */
        text = str_first(text, SCREEN_SCRIPT_MAX);
        text.len -= str_after_last(text, '\n').len;
    }
    AUTO(buf_free) struct buf decoded = buf_with_limit(2 * SCREEN_SCRIPT_MAX);
    if (!text_decode_file(&decoded, text) || str_starts(text, STR("\177ELF"))) return;
    struct scope outer = screener_enter(screener);
    screener->scope.file = name;
    screener->scope.keeps_line = false;
    /* Names of variables and functions point into the text, and outlive this file. */
    screen_text(screener, language, region_join(&screener->region, buf_view(&decoded), STR("")),
                VALUE_UNKNOWN);
    if (outer.is_sourced && !str_eq(outer.cwd, screener->scope.cwd)) outer.cwd = STR("");
    screener_leave(screener, outer);
}

void screener_read(struct screener *screener, const struct invocation *invocation, struct str path,
                   enum language language) {
    const struct screen_query *query = screener->query;
    struct str full = invocation_resolve(invocation, path);
    if (!query->read || !full.len || screener->scripts_read >= SCREEN_SCRIPTS_MAX ||
        (pattern_in(full, SYSTEM_FILES) && !str_starts(full, STR("/dev/shm/"))))
        return;
    AUTO(buf_free) struct buf text = buf_with_limit(2 * SCREEN_SCRIPT_MAX);
    if (language == LANGUAGE_NONE) {
        if (!query->read(query->arg, full.ptr, FIRST_LINE_MAX, &text)) return;
        language = screen_language(full, buf_view(&text));
        if (language == LANGUAGE_NONE) return;
        buf_truncate(&text, 0);
    }
    screener->scripts_read++;
    if (query->read(query->arg, full.ptr, SCREEN_SCRIPT_MAX + 1, &text))
        screener_file(screener, path, language, buf_view(&text));
}

/* su and its like take a shell's -c after their operands. */
static bool interpret_as_user(struct screener *screener, struct invocation *invocation) {
    if (!str_in(invocation->program, "su runuser script")) return false;
    invocation_parse(invocation, "-c --command");
    const struct argument *line = invocation_flag(invocation, "-c --command");
    if (line) screener_string(screener, LANGUAGE_SHELL, line->value.text, invocation->input);
    return true;
}

bool screener_interpret(struct screener *screener, struct invocation *invocation) {
    const struct interpreter *interpreter = interpreter_named(invocation->program);
    if (!interpreter) return interpret_as_user(screener, invocation);
    struct invocation own = *invocation;
    if (own.words.count && str_in(own.program, "bun deno") &&
        str_eq(own.words.items[0].text, STR("run")))
        own.words = values_skip(own.words, 1);
    struct values rest = invocation_parse_options(&own, interpreter->valued);
    struct str first = rest.count ? rest.items[0].text : STR("-");
    const struct argument *code = invocation_flag(&own, interpreter->code);
    if (invocation_flag(&own, interpreter->inert)) return true;
    if (code)
        screener_string(screener, interpreter->language, code->has_value ? code->value.text : first,
                        own.input);
    else if (str_eq(first, STR("-")) || invocation_flag(&own, "-s"))
        screener_string(screener, interpreter->language, own.input.text, VALUE_UNKNOWN);
    if (!code && !str_eq(first, STR("-")))
        screener_read(screener, &own, first, interpreter->language);
    else if (!code && own.input.file.len)
        screener_read(screener, &own, own.input.file, interpreter->language);
    return true;
}
