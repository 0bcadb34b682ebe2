/* Prints audit events, as JSON or as a table. They gather in memory while a transaction is open and
 * are written after it, so a reader stuck in a pager holds no pages of the store. */
#pragma once

#include "base/buf.h"
#include "store/record.h"

struct printer {
    bool json, has_header, colours;
    size_t width; /* 0: no limit. */
    struct buf text;
};

struct printer printer_make(bool json);
void printer_add(struct printer *printer, const struct record *event);
/* False: the output is closed or full. */
bool printer_flush(struct printer *printer);
void printer_free(struct printer *printer);
