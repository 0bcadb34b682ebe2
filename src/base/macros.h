/* Attributes and small macros that every folder uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
/* Calls release(&variable) when the scope ends. Initialize the variable where it is declared. */
#define AUTO(release) __attribute__((cleanup(release), unused))

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB ((uint64_t)1024 * MIB)
