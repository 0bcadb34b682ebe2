/* The files of page/, which embed.sh turns into C at build time. */
#pragma once

#include "base/macros.h"

struct asset {
    const char *name;
    const unsigned char *bytes;
    size_t len;
};

/* It ends in a zeroed row. */
extern const struct asset console_assets[];
