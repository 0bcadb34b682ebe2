#include "store/filter.h"

#include <fnmatch.h>

static bool fits(const struct strings *patterns, struct str value) {
    char text[RECORD_TEXT_MAX + 1];
    if (patterns->count) str_copy(text, sizeof text, value);
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], text, FNM_CASEFOLD) == 0) return true;
    return !patterns->count;
}

bool filter_takes(const struct filter *filter, const struct record *event) {
#define AND_FITS(name) &&fits(&filter->name, event->name)
    return event->time_ms >= filter->since_ms &&
           (!filter->until_ms || event->time_ms < filter->until_ms) FILTER_FIELDS(AND_FITS);
}
