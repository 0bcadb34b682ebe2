#include "base/clock.h"

#include <stdio.h>
#include <time.h>

static uint64_t read_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t clock_steady_ns(void) { return read_ns(CLOCK_MONOTONIC); }

uint64_t clock_wall_ms(void) { return read_ns(CLOCK_REALTIME) / 1000000; }

uint64_t clock_uptime_ms(void) { return read_ns(CLOCK_BOOTTIME) / 1000000; }

const char *clock_format(uint64_t wall_ms, char out[CLOCK_TEXT_SIZE]) {
    time_t seconds = (time_t)(wall_ms / 1000);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t len = strftime(out, CLOCK_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out + len, CLOCK_TEXT_SIZE - len, ".%03uZ", (unsigned)(wall_ms % 1000));
    return out;
}

void clock_sleep_ms(uint64_t duration_ms) {
    struct timespec wait = {(time_t)(duration_ms / 1000), (long)(duration_ms % 1000) * 1000000};
    nanosleep(&wait, NULL);
}
