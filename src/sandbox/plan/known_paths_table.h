/* The facts about other programs on which the file guards rest. Lists are of words that single
 * spaces divide. */
#pragma once

#include <stdbool.h>

enum known_role {
    KNOWN_SYSTEM = 1, /* A system folder. */
    KNOWN_PROTECTED,  /* It runs later, outside the sandbox, and no daily work rewrites it. */
    KNOWN_WATCHED,    /* It runs later too, but programs or people rewrite it. */
    KNOWN_KEY_STORE,
    KNOWN_KEYED_SETTINGS, /* Some of its lines hold a key. */
    KNOWN_SHARED,         /* Many programs keep their own folders in it. */
};

/* Each name in each folder. A folder starts with "/", "~" or "$VARIABLE", whose value may be a list
 * with colons, or it is "." for the workspace and the top of its repository. */
struct known_place {
    enum known_role role;
    const char *folders, *names;
};

enum settings_format { SETTINGS_GIT, SETTINGS_TOML, SETTINGS_JSON };

/* A change to a setting is reported unless its key is known to start nothing. In each list of
 * patterns, "*" stands for any text. */
struct known_settings {
    const char *paths;
    enum settings_format format;
    const char *harmless_keys;
    /* Patterns for "KEY=VALUE" that are never harmless. */
    const char *exceptions;
    /* The file is mostly counters, dates and ids under keys that change with each release. */
    bool has_harmless_numbers;
};

/* Each ends with a zeroed row. Of the settings, the first row that fits a path counts. */
extern const struct known_place known_places[];
extern const struct known_settings known_settings[];
/* Patterns for the start of a file that holds an SSH private key. */
extern const char known_key_labels[];
/* Paths that programs write as they start or end, and do as well without. */
extern const char known_incidental_paths[];
/* Patterns from the home folder: the settings and programs in its dot folders that a person keeps,
 * and what among those is a program's own state. */
extern const char known_personal_paths[], known_state_paths[];
