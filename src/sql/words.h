/* The bare words of SQL, for a text that the parser has not read. */
#pragma once

#include "base/str.h"

struct sql_words {
    struct str rest;
    /* Strings and comments are read too. It is set from where a string may hold code, or where its
     * end depends on the session's settings. */
    bool reads_all;
};

/* The next keyword, name or number. It is empty at the end. */
struct str sql_take_word(struct sql_words *words);
/* Whether they have a keyword with which a statement can destroy data or change a role. */
bool sql_words_may_destroy(struct sql_words words);
