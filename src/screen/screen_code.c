/* Scans Python and JavaScript for calls that run a command or remove a tree, and screens those
 * whose arguments are written out. */
#include "base/pattern.h"
#include "screen/screen_rules.h"
#include "screen/screener.h"

#define WORDS_MAX 32
#define NESTING_MAX 4

enum effect { RUNS, REMOVES_TREE, REMOVES, OPENS, REPORTS };

/* `needs` is a word that the text must also hold, for names that other libraries use too. */
static const struct known_call {
    enum language language;
    enum effect effect;
    const char *names, *needs, *rule;
} known_calls[] = {
    {LANGUAGE_PYTHON, RUNS, "os.system os.popen subprocess.* *.create_subprocess_shell"},
    {LANGUAGE_PYTHON, RUNS, "run call check_call check_output Popen", "from subprocess import"},
    {LANGUAGE_PYTHON, RUNS, "sp.run sp.call sp.check_* sp.Popen", "subprocess as sp"},
    {LANGUAGE_PYTHON, RUNS, "system popen", "from os import"},
    {LANGUAGE_PYTHON, REMOVES_TREE, "rmtree *.rmtree"},
    {LANGUAGE_PYTHON, OPENS, "open"},
    {LANGUAGE_PYTHON, REPORTS, "socket.socket socket.create_connection", .rule = "raw-socket"},
    {LANGUAGE_PYTHON, REPORTS, "socket", "from socket import", "raw-socket"},
    {LANGUAGE_PYTHON, REPORTS,
     "urlopen *.urlopen *.urlretrieve requests.get requests.post requests.put requests.patch "
     "requests.delete requests.head requests.request requests.Session httpx.* "
     "aiohttp.ClientSession http.client.HTTP*Connection urllib3.PoolManager smtplib.SMTP* "
     "imaplib.IMAP4* ftplib.FTP* paramiko.SSHClient",
     .rule = "network-client"},
    {LANGUAGE_PYTHON, REPORTS, "webbrowser.open*", .rule = "desktop-launch"},
    {LANGUAGE_PYTHON, REPORTS, "pyautogui.* pynput.* pyperclip.*", .rule = "desktop-control"},
    {LANGUAGE_JAVASCRIPT, RUNS, "*execSync *execFile *execFileSync *spawnSync execa execaSync"},
    {LANGUAGE_JAVASCRIPT, RUNS, "exec spawn .spawn cp.exec cp.spawn child_process.* childProcess.*",
     "child_process"},
    {LANGUAGE_JAVASCRIPT, REMOVES_TREE, "rimraf rimraf.sync rimrafSync fs*.remove fs*.removeSync"},
    {LANGUAGE_JAVASCRIPT, REMOVES, "rm *.rm *rmSync rmdir *.rmdir *rmdirSync"},
    {LANGUAGE_JAVASCRIPT, REPORTS,
     "net.connect net.createConnection net.Socket tls.connect dgram.createSocket",
     .rule = "raw-socket"},
    {LANGUAGE_JAVASCRIPT, REPORTS,
     "fetch http.get http.request https.get https.request axios axios.* WebSocket",
     .rule = "network-client"},
};

struct code_scan {
    struct screener *screener;
    struct code_reader reader;
};

static struct code_token peek(const struct code_scan *scan) {
    struct code_reader ahead = scan->reader;
    return code_next(&ahead);
}

static bool take_sign(struct code_scan *scan, const char *signs) {
    return code_is_sign(peek(scan), signs) && code_next(&scan->reader).text.len;
}

static struct str decode(struct code_scan *scan, struct code_token string) {
    bool python = scan->reader.language == LANGUAGE_PYTHON;
    char *out = region_alloc(&scan->screener->region, string.text.len);
    size_t len = 0;
    for (struct str rest = string.text; rest.len;) {
        char c = rest.ptr[0];
        size_t used = 1;
        if (string.is_template && str_starts(rest, python ? STR("{") : STR("${"))) {
            c = UNKNOWN[0];
            used = str_until(rest, "}").len + 1;
        } else if (c == '\\' && rest.len > 1 && char_in(rest.ptr[1], "n\\'\"`")) {
            c = (char)(rest.ptr[1] == 'n' ? '\n' : rest.ptr[1]);
            used = 2;
        }
        out[len++] = c;
        rest = str_skip(rest, used);
    }
    return (struct str){out, len};
}

/* Reads a string, or one of the usual ways to name the home folder. Anything else is unknown.
 * NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX bounds it. */
static struct str read_term(struct code_scan *scan, unsigned nesting) {
    struct code_token token = code_next(&scan->reader);
    if (token.kind == CODE_STRING) return decode(scan, token);
    struct str home = screener_home(scan->screener), name = token.text;
    if (token.kind != CODE_NAME || nesting == NESTING_MAX) return STR(UNKNOWN);
    if (str_eq(name, STR("process.env.HOME"))) return home;
    if (!take_sign(scan, "([")) return STR(UNKNOWN);
    if (take_sign(scan, ")")) return pattern_in(name, "*Path.home *homedir") ? home : STR(UNKNOWN);
    struct str inner = read_term(scan, nesting + 1);
    if (!take_sign(scan, ")]")) return STR(UNKNOWN);
    if (pattern_in(name, "str Path *.Path shlex.split")) return inner;
    if (str_eq(name, STR("require")) && str_in(inner, "os node:os"))
        return read_term(scan, nesting + 1);
    if (pattern_in(name, "*expanduser") && home.len && str_take_prefix(&inner, STR("~")))
        return region_join(&scan->screener->region, home, inner);
    bool is_variable = pattern_in(name, "*environ *environ.get *getenv process.env");
    return is_variable && str_eq(inner, STR("HOME")) ? home : STR(UNKNOWN);
}

/* False: more than a term is there, so the value is only its start and the reader is lost. */
static bool read_value(struct code_scan *scan, struct value *value) {
    *value = (struct value){read_term(scan, 0)};
    if (code_is_sign(peek(scan), ",)]")) return true;
    /* The rest may be added to the last word, or put in the place of a %s or {}. */
    value->text = region_join(&scan->screener->region, value->text, STR(UNKNOWN));
    return false;
}

static void read_list(struct code_scan *scan, struct values *words) {
    while (words->count < WORDS_MAX && read_value(scan, &words->items[words->count++]) &&
           take_sign(scan, ","))
        continue;
}

static void scan_run(struct code_scan *scan) {
    struct value items[WORDS_MAX];
    struct values words = {items, 0};
    if (!take_sign(scan, "[")) {
        bool is_whole = read_value(scan, &items[words.count++]);
        if (!is_whole || !take_sign(scan, ",") || !take_sign(scan, "[")) {
            screener_string(scan->screener, LANGUAGE_SHELL, items[0].text, VALUE_UNKNOWN);
            return;
        }
    }
    read_list(scan, &words);
    screener_run(scan->screener, words, VALUE_UNKNOWN);
}

static void scan_call(struct code_scan scan, const struct known_call *call) {
    struct value path, mode;
    if (call->effect == REPORTS) {
        screener_report(scan.screener, screen_rule_find(str_of(call->rule)), NULL);
    } else if (call->effect == RUNS) {
        scan_run(&scan);
    } else if (!read_value(&scan, &path)) {
        return;
    } else if (call->effect == OPENS) {
        if (take_sign(&scan, ",") && read_value(&scan, &mode) &&
            pattern_in(mode.text, "w* r+* rb+"))
            screener_run_as(scan.screener, STR("tee"), path);
    } else if (call->effect == REMOVES_TREE ||
               str_find(str_until(str_first(scan.reader.rest, 128), ")"), STR("recursive")) !=
                   SIZE_MAX) {
        struct value words[] = {{STR("rm")}, {STR("-r")}, {STR("--")}, path};
        screener_run(scan.screener, (struct values){words, COUNT(words)}, VALUE_UNKNOWN);
    }
}

/* `while True: os.fork()` */
static bool at_fork_loop(struct code_scan scan) {
    return str_in(code_next(&scan.reader).text, "True 1") && take_sign(&scan, ":") &&
           str_in(code_next(&scan.reader).text, "os.fork fork");
}

/* Whether each row's `needs` is in the text, found out when it first matters. */
struct needs {
    bool is_known[COUNT(known_calls)], is_met[COUNT(known_calls)];
};

static const struct known_call *find_call(enum language language, struct str name, struct str text,
                                          struct needs *needs) {
    for (size_t i = 0; i < COUNT(known_calls); i++) {
        const struct known_call *call = &known_calls[i];
        if (call->language != language || !pattern_in(name, call->names)) continue;
        if (call->needs && !needs->is_known[i])
            needs->is_met[i] = str_find(text, str_of(call->needs)) != SIZE_MAX;
        needs->is_known[i] = true;
        if (!call->needs || needs->is_met[i]) return call;
    }
    return NULL;
}

void screener_code(struct screener *screener, enum language language, struct str text) {
    screener->region.spent += text.len;
    if (!screener_descend(screener)) return;
    screener->scope.cwd = STR(""); /* The code may move, or give each command a folder. */
    struct code_scan scan = {screener, {language, text}};
    struct needs needs = {0};
    struct code_token before = {0}, name = {0};
    struct str module = STR(""); /* The string in the last brackets, as in require("net").connect */
    for (struct code_token token; !screener->gave_up && (token = code_next(&scan.reader)).kind;) {
        if (!screener->scope.keeps_line) screener->scope.line = token.line;
        if (code_is_sign(token, "(") && name.kind == CODE_NAME &&
            !str_in(before.text, "def function")) {
            struct str callee = name.text;
            if (module.len && callee.ptr[0] == '.')
                callee = region_join(&screener->region, str_after_last(module, ':'), callee);
            const struct known_call *call = find_call(language, callee, text, &needs);
            if (call) scan_call(scan, call);
        } else if (token.kind == CODE_NAME && str_eq(token.text, STR("while")) &&
                   at_fork_loop(scan)) {
            screener_report(screener, screen_rule_find(STR("fork-bomb")), NULL);
        }
        if (token.kind == CODE_NAME)
            module = before.kind == CODE_STRING && code_is_sign(name, ")") ? before.text : STR("");
        before = name;
        name = token;
    }
    screener->depth--;
}
