/* International host names, by libidn2. It is loaded for the first such name, since loading it is a
 * fifth of a fetch helper's start. */
#pragma once

/* The name in ASCII, by UTS #46, for the caller to free. NULL: it is not valid, or the library is
 * missing, which is said once. */
char *idna_to_ascii(const char *utf8);
