/* What well-known services need, so that a config can name one in a word. */
#pragma once

#include "base/error.h"
#include "base/str.h"

/* In both kinds, single spaces divide the hosts. */
struct credential_preset {
    const char *name, *hosts, *header, *prefix, *env;
    const char *basic_host, *basic_user; /* One of the hosts may want Basic instead. */
};

/* Each ignores letter case. NULL: *err lists the names. */
const struct credential_preset *preset_credential(const char *name, struct error *err);
const char *preset_hosts(const char *name, struct error *err);
