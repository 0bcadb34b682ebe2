/* Base64, hexadecimal and percent encoding. */
#pragma once

#include "base/buf.h"

void base64_encode(struct buf *out, struct str bytes);
/* The value of a digit of either alphabet of RFC 4648, or -1. */
int base64_digit(char c);
/* Padding is optional. */
MUST_USE bool base64_decode(struct buf *out, struct str text);
/* Writes 2 * bytes.len digits and a NUL. */
void hex_encode(char *out, struct str bytes);
/* Fills out with size - 1 random digits and a NUL. */
void hex_random(char *out, size_t size);
/* Takes one byte off text that is not empty, decoding %NN. A stray "%" stands for itself. */
char percent_take(struct str *text);
/* Appends text with all but the unreserved characters (RFC 3986, 2.3) as %NN. */
void percent_encode(struct buf *out, struct str text);
