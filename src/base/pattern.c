#include "base/pattern.h"

bool pattern_matches(struct str pattern, struct str text) {
    size_t at = 0, after_star = 0, star_ends = 0;
    for (size_t i = 0; i < text.len;) {
        if (at < pattern.len && pattern.ptr[at] == '*') {
            after_star = ++at;
            star_ends = i;
            if (at == pattern.len) return true;
        } else if (at < pattern.len && pattern.ptr[at] == text.ptr[i]) {
            at++;
            i++;
        } else if (after_star) {
            at = after_star;
            i = ++star_ends;
        } else {
            return false;
        }
    }
    while (at < pattern.len && pattern.ptr[at] == '*') at++;
    return at == pattern.len;
}

bool patterns_match(struct str patterns, char separator, struct str text) {
    for (size_t start = 0, end; start < patterns.len; start = end + 1) {
        for (end = start; end < patterns.len && patterns.ptr[end] != separator;) end++;
        char first = patterns.ptr[start];
        if ((first == '*' || (text.len && first == text.ptr[0])) &&
            pattern_matches((struct str){patterns.ptr + start, end - start}, text))
            return true;
    }
    return false;
}
