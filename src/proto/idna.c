#include "proto/idna.h"

#include <dlfcn.h>
#include <idn2.h>
#include <pthread.h>

#include "base/log.h"

#define LIBRARY "libidn2.so.0"

static __typeof__(idn2_lookup_u8) *lookup;

static void load(void) {
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    lookup = handle ? dlsym(handle, "idn2_lookup_u8") : NULL;
    if (!lookup) log_line("cannot load " LIBRARY ", so host names must be in ASCII; install it");
}

char *idna_to_ascii(const char *utf8) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint8_t *ascii = NULL;
    pthread_once(&once, load);
    return lookup && lookup((const uint8_t *)utf8, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) ==
                         IDN2_OK
               ? (char *)ascii
               : NULL;
}
