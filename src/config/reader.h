/* Reads a YAML document into structures, by tables of keys. Every error names file and line. */
#pragma once

#include <yaml.h>

#include "base/arena.h"
#include "base/error.h"

struct reader {
    const char *path; /* As the user wrote it. */
    const char *base; /* The folder at which relative paths start. */
    struct arena *arena;
    struct error *err;
    void *root;      /* The structure that the whole document fills. */
    const char *key; /* The one being read. */
    yaml_document_t document;
};

typedef bool read_fn(struct reader *reader, const yaml_node_t *node, void *field);

/* A table of keys ends in a zeroed row. */
struct key {
    const char *name;
    read_fn *read;
    size_t offset;
};
#define KEY(name, read, type, member) \
    { name, read, offsetof(type, member) }

/* Parses UTF-8 text and gives its root, unless it is empty, to read(reader, node, reader->root). */
MUST_USE bool reader_parse(struct reader *reader, struct str text, read_fn *read);

/* "FILE:LINE" */
const char *reader_place(struct reader *reader, const yaml_node_t *node);
/* Puts the node's place before the error that is already set. */
void reader_locate(struct reader *reader, const yaml_node_t *node);
#define reader_blame(reader, node) (reader_locate(reader, node), error_false())
#define reader_fail(reader, node, ...) \
    (error_format((reader)->err, __VA_ARGS__), reader_blame(reader, node))

/* Reads the keys in the table's order. Letter case is ignored, and so is a key with no value. */
MUST_USE bool read_mapping(struct reader *reader, const yaml_node_t *node, const struct key *keys,
                           void *object);
/* Reads a mapping whose keys the user chooses. */
typedef bool read_entry_fn(struct reader *reader, const char *name, const yaml_node_t *node,
                           void *field);
MUST_USE bool read_entries(struct reader *reader, const yaml_node_t *node, read_entry_fn *read,
                           void *field);
/* Reads each item into the same field. One item needs no brackets. */
MUST_USE bool read_list(struct reader *reader, const yaml_node_t *node, read_fn *read, void *field);
/* The index of the value among words that single spaces divide. */
MUST_USE bool read_choice(struct reader *reader, const yaml_node_t *node, const char *words,
                          unsigned *index);
MUST_USE bool read_number(struct reader *reader, const yaml_node_t *node, uint64_t min,
                          uint64_t max, uint64_t *number);
/* A scalar's text. For any other node, the empty string. */
struct str node_text(const yaml_node_t *node);
/* The node that a pair or a list refers to. */
const yaml_node_t *node_at(struct reader *reader, int index);
static inline unsigned node_line(const yaml_node_t *node) {
    return (unsigned)node->start_mark.line + 1;
}
bool node_is_null(const yaml_node_t *node);

read_fn read_text;     /* const char * */
read_fn read_name;     /* const char *: letters, digits and a little punctuation */
read_fn read_path;     /* const char *, made absolute */
read_fn read_bool;     /* bool */
read_fn read_strings;  /* struct strings */
read_fn read_command;  /* struct strings, with the program's absolute path first */
read_fn read_duration; /* uint64_t, in milliseconds */
read_fn read_size;     /* uint64_t, in bytes */
