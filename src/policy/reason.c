#include "policy/reason.h"

#define AS_INFO(name, ...) [REASON_##name] = {__VA_ARGS__},
const struct reason_info reason_info[REASON_COUNT] = {REASONS(AS_INFO)};

const char *decision_name(enum decision decision) {
    static const char *const names[] = {"block", "allow", "audit", "diagnostic"};
    return names[decision];
}
