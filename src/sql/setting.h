/* The settings of a PostgreSQL session that bear on statement rules. */
#pragma once

#include "base/str.h"

/* The settings under which the server may split a text into other tokens than our parser does. */
enum { SQL_ODD_STRINGS = 1, SQL_ODD_ENCODING = 2 };

/* The one of those that has this name, or 0. */
unsigned sql_setting_of_lexing(struct str name);
/* The same, but 0 if our parser can follow this value. */
unsigned sql_setting_changes_lexing(struct str name, struct str value);
/* Why a read-only session may not make this setting, as a static phrase, or NULL. */
const char *sql_setting_fault(struct str name, struct str value);
/* The same for a parameter of the startup message, which may hold further settings. */
const char *sql_startup_fault(struct str name, struct str value);
