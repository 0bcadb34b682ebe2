/* What SQL statements do, as far as their text tells. No literal is kept. */
#pragma once

#include "base/str.h"

#define SQL_TEXT_MAX MIB /* A longer text is not parsed, and only its words are read. */
#define SQL_READ_MAX (8 * MIB)
/* Past either number, the further operations of one text count as one. */
#define SQL_OPERATIONS_MAX 512
#define SQL_DESTRUCTIVE_MAX 16

struct sql_operation {
    char verb[24];    /* In capitals. */
    char object[200]; /* The tables, or what else it names, with commas between them. */
    /* Static phrases. NULL: it does not. */
    const char *writes;   /* Or it could lead to a write in a read-only session. */
    const char *destroys; /* Or it changes who can log in. */
    bool is_unparsed;
    char digest[17]; /* Of its statement, if it destroys. */
};

/* It starts zeroed. A write inside another statement is an operation of its own, and one that is
 * repeated is listed once. */
struct sql_operations {
    struct sql_operation *items;
    size_t count, destructive_count;
    unsigned odd_lexing; /* What they set, as sql_setting_changes_lexing gives it. */
    bool failed;         /* For lack of memory. */
};

enum sql_form {
    SQL_WHOLE,
    SQL_AMBIGUOUS, /* The server may split it into other tokens than our parser would. */
    SQL_CUT,       /* It is the first SQL_READ_MAX bytes of a longer one. */
};

/* A text that is not parsed is one operation, which destroys unless its words show that it cannot.
 * See sql_parse for the stack that this needs. */
void sql_read(struct str text, enum sql_form form, struct sql_operations *operations);
void sql_add(struct sql_operations *operations, const struct sql_operation *operation);
void sql_operations_free(struct sql_operations *operations);
