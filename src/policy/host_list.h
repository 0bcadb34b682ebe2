/* A set of host patterns, held compactly enough for millions. Any number of rules may refer to one,
 * and a lookup costs the same however long it is. */
#pragma once

#include "base/buf.h"
#include "policy/rules.h"

#define HOST_LIST_MAX_BYTES (256 * MIB)

/* A zeroed list is empty, and may be filled. Once it is sealed, any thread may search it. */
struct host_list {
    size_t count;
    size_t address_count;   /* Entries that are IP addresses. */
    size_t first_bare_line; /* Of the first name in the text that has no dot, or 0. */

    /* The rest is private. */
    struct buf entries;
    uint32_t *slots; /* Each holds an entry's offset plus one. NULL until the list is sealed. */
    size_t slot_count;
    size_t port_count; /* Patterns that name a port. */
    bool has_subdomains;
};

/* Adds a host pattern other than "*", or ".example.org", which is that name and all below it. */
MUST_USE bool host_list_add(struct host_list *list, struct str text, struct error *err);
/* Adds a file's entries: one on each line, or the names of a hosts file's line. "#" starts a
 * comment. After a failure, *line is the one at fault. */
MUST_USE bool host_list_add_lines(struct host_list *list, struct str text, size_t *line,
                                  struct error *err);
void host_list_seal(struct host_list *list);
static inline bool host_list_is_sealed(const struct host_list *list) { return list->slots; }
/* Whether a sealed list has this very pattern. Port 0 finds the entries that name no port. */
bool host_list_has(const struct host_list *list, enum pattern_reach reach, struct str name,
                   uint16_t port);
/* Whether it has this pattern with a port, whichever that is. */
bool host_list_has_on_some_port(const struct host_list *list, enum pattern_reach reach,
                                struct str name);
void host_list_free(struct host_list *list);
