#include "scan/decoder.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/budget.h"
#include "base/log.h"

#define ZSTD_LIBRARY "libzstd.so.1"
#define BROTLI_LIBRARY "libbrotlidec.so.1"
#define ZSTD_WINDOW_LOG 23 /* Brotli's format has a limit of its own, 16 MiB. */

struct decoder {
    enum codec codec;
    size_t held; /* What it has taken from the budget. */
    z_stream zlib;
    ZSTD_DCtx *zstd;
    BrotliDecoderState *brotli;
};

#define ZSTD_CALLS(X)  \
    X(ZSTD_createDCtx) \
    X(ZSTD_freeDCtx)   \
    X(ZSTD_sizeof_DCtx) X(ZSTD_DCtx_setParameter) X(ZSTD_decompressStream) X(ZSTD_getErrorCode)
#define BROTLI_CALLS(X)            \
    X(BrotliDecoderCreateInstance) \
    X(BrotliDecoderDestroyInstance) X(BrotliDecoderDecompressStream) X(BrotliDecoderGetErrorCode)
#define AS_FIELD(name) __typeof__(name) *(name);
#define AS_LOOKUP(name) &&(library.name = dlsym(handle, #name))

static struct {
    ZSTD_CALLS(AS_FIELD)
    BROTLI_CALLS(AS_FIELD)
    bool has_zstd, has_brotli;
} library;

static void say_missing(const char *name) {
    log_line("cannot load %s, so what it compresses is not searched for secrets; install it", name);
}

static void load_zstd(void) {
    void *handle = dlopen(ZSTD_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    library.has_zstd = handle ZSTD_CALLS(AS_LOOKUP);
    if (!library.has_zstd) say_missing(ZSTD_LIBRARY);
}

static void load_brotli(void) {
    void *handle = dlopen(BROTLI_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    library.has_brotli = handle BROTLI_CALLS(AS_LOOKUP);
    if (!library.has_brotli) say_missing(BROTLI_LIBRARY);
}

static pthread_once_t zstd_once = PTHREAD_ONCE_INIT, brotli_once = PTHREAD_ONCE_INIT;

bool codec_of(struct str name, enum codec *codec) {
    if (str_iin(name, "gzip x-gzip deflate")) *codec = CODEC_GZIP;
    else if (str_ieq(name, STR("zstd"))) *codec = CODEC_ZSTD;
    else if (str_ieq(name, STR("br"))) *codec = CODEC_BROTLI;
    else return false;
    return true;
}

static void release(void *decoder, void *block) {
    size_t *held = &((struct decoder *)decoder)->held;
    budget_hold(BUDGET_STATE, held, *held - malloc_usable_size(block));
    free(block);
}

static void *allocate(void *decoder, size_t size) {
    size_t *held = &((struct decoder *)decoder)->held;
    void *block = malloc(size);
    if (budget_hold(BUDGET_STATE, held, *held + malloc_usable_size(block))) return block;
    free(block);
    return NULL;
}

static void *allocate_items(void *decoder, uInt count, uInt size) {
    return allocate(decoder, (size_t)count * size);
}

struct decoder *decoder_new(enum codec codec) {
    struct decoder *decoder = malloc(sizeof *decoder);
    if (!decoder) return NULL;
    *decoder = (struct decoder){
        codec, .zlib = {.zalloc = allocate_items, .zfree = release, .opaque = decoder}};
    bool is_made;
    if (codec == CODEC_ZSTD) {
        pthread_once(&zstd_once, load_zstd);
        is_made = !library.has_zstd || (decoder->zstd = library.ZSTD_createDCtx());
        if (decoder->zstd)
            library.ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    } else if (codec == CODEC_BROTLI) {
        pthread_once(&brotli_once, load_brotli);
        is_made =
            !library.has_brotli ||
            (decoder->brotli = library.BrotliDecoderCreateInstance(allocate, release, decoder));
    } else {
        is_made =
            inflateInit2(&decoder->zlib, codec == CODEC_GZIP ? MAX_WBITS + 32 : -MAX_WBITS) == Z_OK;
    }
    if (is_made) return decoder;
    decoder_free(decoder);
    return NULL;
}

static enum decoding step_zlib(z_stream *zlib, struct str *in, char *out, size_t *len) {
    zlib->next_in = (const Bytef *)in->ptr;
    zlib->avail_in = (uInt)in->len;
    zlib->next_out = (Bytef *)out;
    zlib->avail_out = (uInt)*len;
    int result = inflate(zlib, Z_SYNC_FLUSH);
    *in = str_skip(*in, in->len - zlib->avail_in);
    *len -= zlib->avail_out;
    if (result == Z_OK || result == Z_BUF_ERROR) return DECODING_GOES_ON;
    if (result == Z_STREAM_END && inflateResetKeep(zlib) == Z_OK) return DECODING_ENDED;
    return result == Z_MEM_ERROR ? DECODING_NO_MEMORY : DECODING_DAMAGED;
}

/* The library forgets what a call has written if it then fails, so each gets one block at most. */
static enum decoding step_zstd(struct decoder *decoder, struct str *in, void *out, size_t *len) {
    ZSTD_inBuffer input = {in->ptr, 0, 0};
    ZSTD_outBuffer output = {out, *len, 0};
    size_t result = library.ZSTD_decompressStream(decoder->zstd, &output, &input);
    if (!output.pos && result && !library.ZSTD_getErrorCode(result)) {
        input.size =
            MIN(in->len, result > 3 ? result - 3 : result); /* Less the next one's header. */
        result = library.ZSTD_decompressStream(decoder->zstd, &output, &input);
    }
    *in = str_skip(*in, input.pos);
    *len = output.pos;
    if (!budget_hold(BUDGET_STATE, &decoder->held, library.ZSTD_sizeof_DCtx(decoder->zstd)))
        return DECODING_NO_MEMORY;
    switch (library.ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error: return result ? DECODING_GOES_ON : DECODING_ENDED;
    case ZSTD_error_frameParameter_windowTooLarge: return DECODING_WIDE_WINDOW;
    case ZSTD_error_memory_allocation: return DECODING_NO_MEMORY;
    default: return DECODING_DAMAGED;
    }
}

static enum decoding step_brotli(BrotliDecoderState *brotli, struct str *in, char *out,
                                 size_t *len) {
    const uint8_t *from = (const uint8_t *)in->ptr;
    uint8_t *to = (uint8_t *)out;
    size_t left = in->len, room = *len;
    BrotliDecoderResult result =
        library.BrotliDecoderDecompressStream(brotli, &left, &from, &room, &to, NULL);
    *in = str_skip(*in, in->len - left);
    *len -= room;
    if (result == BROTLI_DECODER_RESULT_SUCCESS) return DECODING_ENDED;
    if (result != BROTLI_DECODER_RESULT_ERROR) return DECODING_GOES_ON;
    BrotliDecoderErrorCode code = library.BrotliDecoderGetErrorCode(brotli);
    return code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
                   code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES
               ? DECODING_NO_MEMORY
               : DECODING_DAMAGED;
}

enum decoding decoder_step(struct decoder *decoder, struct str *in, char *out, size_t *len) {
    if (decoder->zstd) return step_zstd(decoder, in, out, len);
    if (decoder->brotli) return step_brotli(decoder->brotli, in, out, len);
    if (decoder->zlib.state) return step_zlib(&decoder->zlib, in, out, len);
    *len = 0;
    return DECODING_NO_LIBRARY;
}

void decoder_free(struct decoder *decoder) {
    if (!decoder) return;
    if (decoder->zstd) library.ZSTD_freeDCtx(decoder->zstd);
    if (decoder->brotli) library.BrotliDecoderDestroyInstance(decoder->brotli);
    if (decoder->zlib.state) inflateEnd(&decoder->zlib);
    budget_hold(BUDGET_STATE, &decoder->held, 0);
    free(decoder);
}
