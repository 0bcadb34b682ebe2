#include "policy/host_list.h"

#undef NDEBUG /* The assertion keeps a deny list from failing open. */
#include <assert.h>
#include <stdlib.h>

/* A pattern with a port also has an entry without it, whose bits are shifted by so many. */
#define ON_SOME_PORT 4

/* In `entries`, each of these is followed by its name. */
struct list_entry {
    uint8_t len;
    uint8_t reaches; /* A bit for each pattern_reach. */
    uint8_t port[2];
    char name[];
};

static struct list_entry *entry_at(const struct host_list *list, size_t offset) {
    return (struct list_entry *)(list->entries.data + offset);
}

static struct str entry_name(const struct list_entry *entry) {
    return (struct str){entry->name, entry->len};
}

static uint16_t entry_port(const struct list_entry *entry) {
    return (uint16_t)(entry->port[0] << 8 | entry->port[1]);
}

static void add_entry(struct host_list *list, struct str name, unsigned reaches, uint16_t port) {
    char head[] = {(char)name.len, (char)reaches, (char)(port >> 8), (char)port};
    buf_add(&list->entries, (struct str){head, sizeof head});
    buf_add(&list->entries, name);
}

static bool add(struct host_list *list, struct str text, size_t line, struct error *err) {
    struct host_pattern pattern;
    bool is_domain = str_take_prefix(&text, STR("."));
    if (!host_pattern_parse(text, &pattern, err)) return false;
    if (pattern.reach == PATTERN_ANY)
        return error_set(err, "a list cannot hold \"*\"; use network.default");
    if (is_domain && pattern.host.is_ip)
        return error_set(err, "an address has no subdomains; remove the dot before it");
    unsigned reaches = 1U << pattern.reach | (is_domain ? 1U << PATTERN_BELOW : 0);
    list->entries.limit = 2 * HOST_LIST_MAX_BYTES;
    add_entry(list, host_view(&pattern.host), reaches, pattern.port);
    if (pattern.port) add_entry(list, host_view(&pattern.host), reaches << ON_SOME_PORT, 0);
    list->count++;
    list->address_count += pattern.host.is_ip;
    list->port_count += pattern.port != 0;
    list->has_subdomains |= reaches != 1U << PATTERN_EXACT;
    if (!list->first_bare_line && reaches == 1U << PATTERN_EXACT && !pattern.host.is_ip &&
        !str_has(host_view(&pattern.host), '.'))
        list->first_bare_line = line;
    return !list->entries.failed || error_set(err, "the list is too long; split it");
}

bool host_list_add(struct host_list *list, struct str text, struct error *err) {
    return add(list, text, 0, err);
}

static bool is_blank(char c) { return c == ' ' || c == '\t'; }

/* A "#" in a word starts a comment too, as it does in a hosts file. */
static struct str take_word(struct str *line) {
    size_t start = 0;
    while (start < line->len && is_blank(line->ptr[start])) start++;
    size_t end = start;
    while (end < line->len && !is_blank(line->ptr[end]) && line->ptr[end] != '#') end++;
    struct str word = {line->ptr + start, end - start};
    *line = str_skip(*line, end);
    return word;
}

static struct str take_line(struct str *text) {
    size_t len = 0;
    while (len < text->len && text->ptr[len] != '\n' && text->ptr[len] != '\r') len++;
    struct str line = str_first(*text, len);
    *text = str_skip(*text, len);
    str_take_prefix(text, STR("\r"));
    str_take_prefix(text, STR("\n"));
    return line;
}

/* What a hosts file says about the machine itself is no entry of the list. */
static bool is_own_name(struct str name) {
    return !str_has(name, '.') || str_ieq(name, STR("localhost.localdomain")) ||
           str_eq(name, STR("0.0.0.0"));
}

static bool add_line(struct host_list *list, struct str rest, size_t line, struct error *err) {
    struct str first = take_word(&rest), word = take_word(&rest);
    struct ip ip;
    if (!first.len) return true;
    if (!word.len) return add(list, first, line, err);
    if (!ip_parse(str_until(first, "%"), &ip))
        return error_set(err, "this line has several words; write one name on each line, and "
                              "start a comment with #");
    for (; word.len; word = take_word(&rest))
        if (!is_own_name(word) && !add(list, word, line, err)) return false;
    return true;
}

bool host_list_add_lines(struct host_list *list, struct str text, size_t *line, struct error *err) {
    list->entries.limit = 2 * HOST_LIST_MAX_BYTES;
    buf_expect(&list->entries, text.len + text.len / 4);
    for (*line = 1; text.len; ++*line)
        if (!add_line(list, take_line(&text), *line, err)) return false;
    return true;
}

static size_t first_slot(const struct host_list *list, struct str name, uint16_t port) {
    return (table_hash(name) + (size_t)port * 0x9e3779b1) & (list->slot_count - 1);
}

/* The pattern's slot, or the free one where it would go. */
static uint32_t *probe(const struct host_list *list, size_t first, struct str name, uint16_t port) {
    for (size_t i = first;; i++) {
        uint32_t *slot = &list->slots[i & (list->slot_count - 1)];
        if (!*slot) return slot;
        const struct list_entry *entry = entry_at(list, *slot - 1);
        if (entry_port(entry) == port && str_eq(entry_name(entry), name)) return slot;
    }
}

/* Indexes some entries from this offset on, and returns the next one. Slots are fetched for all of
 * them first, since the waits for memory are most of the time that a long list takes. */
static size_t index_batch(struct host_list *list, size_t offset) {
    size_t firsts[32], offsets[COUNT(firsts)], count = 0;
    for (; count < COUNT(firsts) && offset < list->entries.len; count++) {
        const struct list_entry *entry = entry_at(list, offsets[count] = offset);
        firsts[count] = first_slot(list, entry_name(entry), entry_port(entry));
        __builtin_prefetch(&list->slots[firsts[count]]);
        offset += sizeof *entry + entry->len;
    }
    for (size_t i = 0; i < count; i++)
        if (list->slots[firsts[i]]) __builtin_prefetch(entry_at(list, list->slots[firsts[i]] - 1));
    for (size_t i = 0; i < count; i++) {
        const struct list_entry *entry = entry_at(list, offsets[i]);
        uint32_t *slot = probe(list, firsts[i], entry_name(entry), entry_port(entry));
        if (*slot) entry_at(list, *slot - 1)->reaches |= entry->reaches;
        else *slot = (uint32_t)offsets[i] + 1;
    }
    return offset;
}

void host_list_seal(struct host_list *list) {
    size_t entry_count = list->count + list->port_count;
    for (list->slot_count = 1; list->slot_count <= 2 * entry_count;) list->slot_count *= 2;
    list->slots = must_have(calloc(list->slot_count, sizeof *list->slots));
    for (size_t offset = 0; offset < list->entries.len;) offset = index_batch(list, offset);
}

static unsigned reaches_of(const struct host_list *list, struct str name, uint16_t port) {
    uint32_t slot = *probe(list, first_slot(list, name, port), name, port);
    return slot ? entry_at(list, slot - 1)->reaches : 0;
}

static bool may_have(const struct host_list *list, enum pattern_reach reach, bool has_port) {
    assert(host_list_is_sealed(list)); /* One that was never loaded must not pass for empty. */
    return (!has_port || list->port_count) && (reach == PATTERN_EXACT || list->has_subdomains);
}

bool host_list_has(const struct host_list *list, enum pattern_reach reach, struct str name,
                   uint16_t port) {
    return may_have(list, reach, port) && reaches_of(list, name, port) & 1U << reach;
}

bool host_list_has_on_some_port(const struct host_list *list, enum pattern_reach reach,
                                struct str name) {
    return may_have(list, reach, true) && reaches_of(list, name, 0) >> ON_SOME_PORT & 1U << reach;
}

void host_list_free(struct host_list *list) {
    free(list->entries.data); /* It holds no secret, so it needs no wiping. */
    free(list->slots);
    *list = (struct host_list){0};
}
