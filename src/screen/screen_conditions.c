#include "screen/screen_conditions.h"

#include "base/pattern.h"
#include "policy/name.h"

/* The folder that a path names, or names all the entries of. */
static struct str whole_folder(const struct invocation *invocation, struct str word) {
    struct str path = invocation_resolve(invocation, word);
    for (struct str name; str_in(name = str_after_last(path, '/'), "* ** .* .[!.]* .??* {*,.*}");)
        path.len = MAX(path.len - name.len - 1, 1);
    return path;
}

static bool is_system_folder(const struct invocation *invocation, struct str word) {
    struct str path = whole_folder(invocation, word);
    return path.len && str_in(path, "/ /bin /boot /dev /etc /home /lib /lib32 /lib64 /opt /proc "
                                    "/run /sbin /srv /sys /usr /usr/bin /usr/include /usr/lib "
                                    "/usr/lib64 /usr/sbin /usr/share /var /var/lib");
}

/* The user's home, a folder that holds it, or someone else's home. */
static bool is_home(const struct invocation *invocation, struct str word) {
    struct str path = whole_folder(invocation, word), rest = invocation->home;
    if (!path.len) return false;
    if (str_take_prefix(&rest, path) && (!rest.len || rest.ptr[0] == '/')) return true;
    return pattern_in(path, "/root /home/*") && !pattern_in(path, "/home/*/*");
}

static bool is_disk(const struct invocation *invocation, struct str word) {
    /* The end of the name need not be known, as in /dev/sd$x. */
    struct str path = invocation_resolve(invocation, str_until(word, UNKNOWN));
    return pattern_in(path, "/dev/sd* /dev/hd* /dev/vd* /dev/xvd* /dev/nvme* /dev/mmcblk* /dev/md* "
                            "/dev/dm-* /dev/mapper/* /dev/disk* /dev/root /dev/mem");
}

static bool any_operand(const struct invocation *invocation,
                        bool (*is)(const struct invocation *, struct str)) {
    ARGUMENTS_EACH(argument, invocation)
    if (!argument->option.len && is(invocation, argument->value.text)) return true;
    return false;
}

static struct str last_operand(const struct invocation *invocation) {
    const struct argument *last = invocation_last_operand(invocation);
    return last ? last->value.text : STR("");
}

bool names_system_folder(const struct invocation *invocation) {
    return any_operand(invocation, is_system_folder);
}

bool names_home(const struct invocation *invocation) { return any_operand(invocation, is_home); }

bool moves_system_folder(const struct invocation *invocation) {
    const struct argument *first = invocation_operand(invocation, 0);
    return first && invocation_operand(invocation, 1) &&
           is_system_folder(invocation, first->value.text);
}

/* Only "source/" makes the destination itself the copy. */
bool syncs_over_folder(const struct invocation *invocation) {
    const struct argument *first = invocation_operand(invocation, 0);
    struct str target = last_operand(invocation);
    return first && invocation_operand(invocation, 1) && str_ends(first->value.text, STR("/")) &&
           (is_system_folder(invocation, target) || is_home(invocation, target));
}

bool names_disk(const struct invocation *invocation) { return any_operand(invocation, is_disk); }

bool copies_onto_disk(const struct invocation *invocation) {
    return is_disk(invocation, last_operand(invocation));
}

static bool is_disk_output(const struct invocation *invocation, struct str word) {
    return str_take_prefix(&word, STR("of=")) && is_disk(invocation, word);
}

bool dumps_onto_disk(const struct invocation *invocation) {
    return any_operand(invocation, is_disk_output);
}

bool edits_partitions(const struct invocation *invocation) {
    return names_disk(invocation) &&
           (!str_eq(invocation->program, STR("parted")) ||
            invocation_has_words(invocation, "** mklabel|mktable|mkpart|rm|resizepart"));
}

/* A project may have a ./shutdown of its own. */
bool is_system_program(const struct invocation *invocation) {
    return !str_has(invocation->path, '/') ||
           pattern_in(invocation->path, "/bin/* /sbin/* /usr/bin/* /usr/sbin/*");
}

bool signals_everything(const struct invocation *invocation) {
    struct values words = invocation->words;
    return words.count > 1 && str_eq(words.items[words.count - 1].text, STR("-1")) &&
           !str_in(words.items[0].text, "-0 -l");
}

bool forks_forever(const struct invocation *invocation) {
    const struct argument *code = invocation_flag(invocation, "-e");
    return code && patterns_match(STR("fork*while*fork*|fork*while*1*|loop*{*fork*}"), '|',
                                  str_trim(code->value.text));
}

bool in_background(const struct invocation *invocation) { return invocation->in_background; }

/* An operand that is not known yet is screened again when the program starts. */
bool opens_page(const struct invocation *invocation) {
    struct str target = last_operand(invocation);
    return str_istarts(target, STR("http://")) || str_istarts(target, STR("https://")) ||
           str_starts(target, STR(UNKNOWN));
}

bool opens_file(const struct invocation *invocation) {
    return invocation_operand(invocation, 0) && !opens_page(invocation);
}

bool leaves_machine(const struct invocation *invocation) {
    return !invocation_stays_local(invocation);
}

bool leaves_without_environment(const struct invocation *invocation) {
    return invocation->has_empty_environment && invocation_operand(invocation, 0) &&
           leaves_machine(invocation);
}

/* Names that only a local network knows are what NO_PROXY is for. */
static bool lists_public_host(struct str list) {
    while (list.len) {
        struct str name = str_until(str_trim(str_take(&list, ',')), ":");
        if (str_eq(name, STR("*"))) return true;
        if (str_has(name, '.') && !char_is_digit(name.ptr[0]) && !str_has(name, UNKNOWN[0]) &&
            !pattern_in(name, "*.local *.localhost *.localdomain *.internal *.svc *.test"))
            return true;
    }
    return false;
}

bool exempts_from_proxy(const struct invocation *invocation) {
    ARGUMENTS_EACH(argument, invocation) {
        struct str list = argument->value.text;
        bool is_list = argument->option.len ? argument_is(argument, "--noproxy --proxy-bypass-list")
                                            : str_ieq(str_take(&list, '='), STR("no_proxy"));
        if (is_list && lists_public_host(list))
            return !argument->option.len || leaves_machine(invocation);
    }
    return false;
}

enum place { PLACE_LOCAL, PLACE_REMOTE, PLACE_UNKNOWN };

/* Whether a copy's destination is remote. Options may follow it, and their values look like
 * operands, so a word after an option counts only if it is remote or follows the source. */
static bool ends_remotely(const struct invocation *invocation, enum place (*place_of)(struct str)) {
    struct str previous = STR("");
    bool is_remote = false, follows_source = false;
    ARGUMENTS_EACH(argument, invocation) {
        if (argument->option.len) continue;
        enum place place = place_of(argument->value.text);
        bool is_source = !previous.len || str_in(previous, "copy copyto move sync rsync");
        if (!argument->may_be_value || follows_source || place == PLACE_REMOTE)
            is_remote = place != PLACE_LOCAL;
        follows_source = is_source && place == PLACE_REMOTE;
        previous = argument->value.text;
    }
    return is_remote;
}

/* HOST:PATH, or rclone's :BACKEND:PATH. */
static enum place place_by_host(struct str word) {
    str_take_prefix(&word, STR(":"));
    struct str host = str_until(word, ":/");
    return host.len && host.len < word.len && word.ptr[host.len] == ':' &&
                   !name_is_loopback(str_after_last(host, '@'))
               ? PLACE_REMOTE
               : PLACE_LOCAL;
}

static enum place place_by_scheme(struct str word) {
    if (pattern_in(word, "*://*")) return PLACE_REMOTE;
    return str_starts(word, STR(UNKNOWN)) ? PLACE_UNKNOWN : PLACE_LOCAL;
}

bool copies_to_remote(const struct invocation *invocation) {
    return invocation_operand(invocation, 1) && ends_remotely(invocation, place_by_host);
}

bool copies_to_bucket(const struct invocation *invocation) {
    struct str source = STR("");
    ARGUMENTS_EACH(argument, invocation) {
        if (argument->option.len) continue;
        if (pattern_in(argument->value.text, "s3://* gs://*"))
            return !str_in(source, "cp mv sync rsync");
        source = argument->value.text;
    }
    return false;
}

static bool is_bucket(UNUSED const struct invocation *invocation, struct str word) {
    return place_by_scheme(word) == PLACE_REMOTE;
}

/* `sync --delete` removes only from its destination. With no bucket in sight, a variable has it. */
bool may_end_in_bucket(const struct invocation *invocation) {
    return !any_operand(invocation, is_bucket) || ends_remotely(invocation, place_by_scheme);
}

/* For a client whose buckets look like relative paths. */
bool may_end_elsewhere(const struct invocation *invocation) {
    return !pattern_in(last_operand(invocation), "/* . ./* .. ../* ~*");
}

bool names_many_objects(const struct invocation *invocation) {
    ARGUMENTS_EACH(argument, invocation)
    if (pattern_in(argument->value.text, "*://*") && str_has(argument->value.text, '*'))
        return true;
    return false;
}

/* HTTPie's NAME@FILE. An @ after another separator belongs to a value or a URL. */
static bool is_file_field(UNUSED const struct invocation *invocation, struct str word) {
    struct str name = str_until(word, "@=:/");
    return name.len < word.len && word.ptr[name.len] == '@' && !str_ends(word, STR(".json"));
}

bool attaches_file(const struct invocation *invocation) {
    return any_operand(invocation, is_file_field) && leaves_machine(invocation);
}

/* Only a whole word is -h here: -chdir and -refresh hold that letter too. */
bool is_not_help(const struct invocation *invocation) {
    for (size_t i = 0; i < invocation->words.count; i++)
        if (str_eq(invocation->words.items[i].text, STR("-h"))) return false;
    return !invocation_has_words(invocation, "** help");
}

/* To delete a message is how a queue's reader says that it has it. */
bool deletes_resource(const struct invocation *invocation) {
    return is_not_help(invocation) && !invocation_has_words(invocation, "sqs delete-message*");
}

bool flushes_keys(const struct invocation *invocation) {
    ARGUMENTS_EACH(argument, invocation) {
        if (argument->option.len) continue;
        if (str_iin(argument->value.text, "flushall flushdb")) return true;
        if (!argument->may_be_value) break;
    }
    return false;
}

/* Takes the next word or sign of SQL, past any comment. A quoted text is one word. */
static struct str take_sql(struct str *rest) {
    for (*rest = str_trim(*rest); str_in(str_first(*rest, 2), "-- /*"); *rest = str_trim(*rest)) {
        size_t end = str_find(*rest, rest->ptr[0] == '-' ? STR("\n") : STR("*/"));
        *rest = str_skip(*rest, end == SIZE_MAX ? end : end + 1 + (rest->ptr[0] == '/'));
    }
    size_t len = 1;
    if (rest->len && char_in(rest->ptr[0], "'\"`")) {
        while (len < rest->len && rest->ptr[len++] != rest->ptr[0]) continue;
    } else {
        len = MAX(str_until(*rest, " \t\r\n;'\"`(").len, 1);
    }
    struct str word = str_first(*rest, len);
    *rest = str_skip(*rest, len);
    return word;
}

static bool sql_drops_data(struct str sql) {
    while (sql.len) {
        struct str verb = take_sql(&sql), word = verb;
        bool drops = str_ieq(verb, STR("truncate")), is_narrowed = false;
        for (size_t i = 0; word.len && word.ptr[0] != ';'; i++) {
            word = take_sql(&sql);
            drops |= !i && str_ieq(verb, STR("drop")) &&
                     str_iin(word, "database schema table keyspace owned");
            drops |= !i && str_ieq(verb, STR("delete")) && str_ieq(word, STR("from"));
            is_narrowed |= str_ieq(word, STR("where"));
        }
        if (drops && !is_narrowed) return true;
    }
    return false;
}

static bool any_statement(const struct invocation *invocation, bool (*is)(struct str)) {
    ARGUMENTS_EACH(argument, invocation)
    if (argument_is(argument, "-c --command -e --execute --eval -q --query -Q") &&
        is(argument->value.text))
        return true;
    return is(invocation->input.text);
}

bool drops_data(const struct invocation *invocation) {
    return any_statement(invocation, sql_drops_data);
}

static bool script_drops_collection(struct str script) {
    return pattern_in(script, "*.dropDatabase(* *.drop()* *.deleteMany({})*");
}

bool drops_collection(const struct invocation *invocation) {
    return any_statement(invocation, script_drops_collection);
}
