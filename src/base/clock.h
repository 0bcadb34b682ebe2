/* The two clocks: one for waits, which never jumps, and one for people. */
#pragma once

#include "base/macros.h"

#define SECOND_MS ((uint64_t)1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define CLOCK_TEXT_SIZE 40

uint64_t clock_steady_ns(void);
static inline uint64_t clock_steady_ms(void) { return clock_steady_ns() / 1000000; }
/* Milliseconds since 1970. */
uint64_t clock_wall_ms(void);
/* Like the steady clock, but it runs on while the machine sleeps. */
uint64_t clock_uptime_ms(void);
/* RFC 3339 in UTC, with milliseconds. Returns out. */
const char *clock_format(uint64_t wall_ms, char out[CLOCK_TEXT_SIZE]);
void clock_sleep_ms(uint64_t duration_ms);
