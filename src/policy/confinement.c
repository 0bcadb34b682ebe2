#include "policy/confinement.h"

const char *mode_name(enum mode mode) {
    static const char *const names[] = {"controlled", "local-audit", "offline"};
    return names[mode];
}

const char *file_mode_name(enum file_mode mode) {
    static const char *const names[] = {"open", "workspace-write", "workspace-only", ""};
    return names[mode];
}

enum file_mode confinement_file_mode(const struct confinement *confinement) {
    if (confinement->files.mode != FILES_BY_MODE) return confinement->files.mode;
    return confinement->mode == MODE_OFFLINE ? FILES_WORKSPACE_ONLY : FILES_OPEN;
}
