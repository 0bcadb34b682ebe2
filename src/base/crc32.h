#pragma once

#include "base/str.h"

/* The same as zlib's crc32, which is slow on a few hundred bytes. */
uint32_t crc32_of(uint32_t start, struct str bytes);
