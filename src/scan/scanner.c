/* A layer searches one decoding of the stream, and feeds the base64 and the compressed data that it
 * meets to a layer each. */
/* NOLINTBEGIN(misc-no-recursion): DEPTH_MAX and CODINGS_MAX bound it. */
#include "scan/scanner.h"

#include <stdlib.h>

#include "base/budget.h"
#include "base/encoding.h"
#include "base/sha256.h"
#include "proto/websocket.h"
#include "scan/base64_runs.h"
#include "scan/magic.h"
#include "scan/needle.h"
#include "scan/simd.h"
#include "scan/unescape.h"

#define DEPTH_MAX 3
#define CODINGS_MAX 3 /* Those that a sender declares. They do not count as depth. */
#define SLICE (16 * KIB)
#define COMPRESSED_SLICE (4 * KIB) /* It keeps a turn short. */
#define NEEDLE_MAX 255             /* A longer secret is known by its start. */
#define UNSURE_MIN 4               /* Fewer bytes of a secret tell nothing. */
#define TURN_BYTES (256 * KIB)
/* One deflate gains 1032 times at most. What gains more runs out of credit. */
#define CREDIT_A_BYTE 1100
#define CREDIT_MAX (SLICE * CREDIT_A_BYTE)
#define SEPARATOR STR("\"\n")

struct layer {
    struct scanner *scanner;
    unsigned depth;
    size_t held; /* Of the budget, for the layers right below. */
    struct unescaper unescaper;
    size_t len, next, used; /* Of the window: its text, the search's place, the most it held. */

    struct layer *decoded, *inflated;
    struct base64_runs runs;
    struct magic_search magic;
    struct decoder *decoder;
    bool is_declared; /* The sender has named the decoder's codec. */

    char window[TOKEN_CONTEXT + TOKEN_MAX + SLICE + UNESCAPE_HELD_MAX];
};

struct messages {
    struct websocket reader;
    struct decoder *decoder; /* Each message may refer back to those before it. */
    enum decoding decoding;
};

struct scanner {
    struct findings findings;
    bool has_more[2];   /* Than FINDINGS_MAX: of others, and of held secrets. */
    struct buf needles; /* Each after its length. */
    bool ignores_case;
    size_t work, credit;
    struct messages *messages; /* If the stream is a WebSocket's. */
    struct layer *content;     /* The one below all declared codings. */
    size_t coding_count;
    scanner_tap_fn *tap;
    void *tap_context;
    struct layer top;
};

static void note(struct scanner *scanner, struct finding finding, struct str identity) {
    struct findings *findings = &scanner->findings;
    unsigned char hash[SHA256_SIZE] = {0};
    if (scanner->has_more[finding.is_held]) return;
    sha256(identity, hash);
    hex_encode(finding.id, (struct str){(const char *)hash, FINDING_ID_SIZE / 2});
    for (size_t i = 0; i < findings->count; i++)
        if (strcmp(findings->items[i].id, finding.id) == 0 &&
            findings->items[i].is_held >= finding.is_held)
            return;
    if (findings->count >= FINDINGS_MAX) {
        scanner->has_more[finding.is_held] = true;
        finding.name = "many more secrets";
        finding.format = NULL;
    }
    findings->items[findings->count++] = finding;
}

static void note_unsearched(struct scanner *scanner) {
    static const char name[] = "data that is too large to search";
    note(scanner, (struct finding){.name = name, .is_too_large = true}, str_of(name));
}

static void note_no_memory(struct scanner *scanner) {
    static const char name[] = "data that there is no memory to search at the moment";
    note(scanner, (struct finding){.name = name, .is_too_large = true}, str_of(name));
}

/* After DECODING_NO_MEMORY. */
static void note_undecoded(struct scanner *scanner) {
    (scanner->credit < SLICE ? note_unsearched : note_no_memory)(scanner);
}

static void note_unreadable(struct scanner *scanner) {
    static const char name[] = "data in an encoding that is not searched";
    if (scanner->findings.count < FINDINGS_MAX)
        note(scanner, (struct finding){.name = name, .is_unreadable = true}, str_of(name));
}

static void note_token(struct scanner *scanner, const struct token *token) {
    const struct token_format *format = token->format;
    char identity[TOKEN_MAX];
    size_t len = 0;
    for (size_t i = 0; i < token->secret.len; i++)
        if (!char_in(token->secret.ptr[i], " +\t\r\n")) identity[len++] = token->secret.ptr[i];
    note(scanner, (struct finding){format->name, format},
         format->kind == TOKEN_ACCOUNTS ? str_of(format->name) : (struct str){identity, len});
    explicit_bzero(identity, len);
}

/* Returns where the search must go on. */
static size_t find_tokens(struct layer *layer, size_t len, bool is_whole) {
    struct token token;
    for (size_t at = layer->next;; at = token.end) {
        enum token_search result =
            token_find((struct str){layer->window, len}, at, is_whole, &token);
        if (result == TOKEN_FAILED) note_unsearched(layer->scanner);
        if (result != TOKEN_FOUND) return result == TOKEN_MAYBE ? token.start : len;
        note_token(layer->scanner, &token);
    }
}

static struct str take_needle(struct str *rest) {
    struct str needle = {rest->ptr + 1, (unsigned char)rest->ptr[0]};
    *rest = str_skip(*rest, 1 + needle.len);
    return needle;
}

static void find_needles(struct layer *layer, size_t old_len, size_t len) {
    struct scanner *scanner = layer->scanner;
    for (struct str rest = buf_view(&scanner->needles); rest.len;) {
        struct str needle = take_needle(&rest), text = {layer->window, len};
        text = str_skip(text, old_len - MIN(old_len, needle.len - 1));
        if ((scanner->ignores_case ? str_ifind : needle_find)(text, needle) != SIZE_MAX)
            note(scanner, (struct finding){.name = "a secret that postern holds", .is_held = true},
                 needle);
    }
}

static void layer_init(struct layer *layer, struct scanner *scanner, unsigned depth) {
    memset(layer, 0, offsetof(struct layer, window));
    layer->scanner = scanner;
    layer->depth = depth;
}

/* Makes *slot if there is none yet. NULL: no memory. Any long word may be base64, so the first
 * layers need no room in the budget. */
static struct layer *layer_below(struct layer *layer, struct layer **slot) {
    if (*slot) return *slot;
    if (!layer->depth || budget_hold(BUDGET_STATE, &layer->held, layer->held + sizeof **slot))
        *slot = malloc(sizeof **slot);
    if (*slot) layer_init(*slot, layer->scanner, layer->depth + 1);
    else note_no_memory(layer->scanner);
    return *slot;
}

static void layer_clear(struct layer *layer) {
    if (!layer) return;
    layer_clear(layer->decoded);
    layer_clear(layer->inflated);
    free(layer->decoded);
    free(layer->inflated);
    budget_hold(BUDGET_STATE, &layer->held, 0);
    decoder_free(layer->decoder);
    explicit_bzero(layer->window, MIN(layer->used, sizeof layer->window));
}

static void feed(struct layer *layer, struct str text);

static void find_base64(struct layer *layer, struct str text) {
    char bytes[SLICE + UNESCAPE_HELD_MAX + BASE64_RUN_MIN];
    size_t len = base64_runs_feed(&layer->runs, text, bytes);
    if (len) feed(layer_below(layer, &layer->decoded), (struct str){bytes, len});
    explicit_bzero(bytes, MIN(len + SIMD_SPILL, sizeof bytes));
}

/* The slice has at most SLICE bytes. */
static void search(struct layer *layer, struct str slice) {
    if (layer->len + slice.len + 2 * (size_t)UNESCAPE_HELD_MAX > sizeof layer->window) {
        size_t kept = TOKEN_CONTEXT + TOKEN_MAX - UNESCAPE_HELD_MAX, dropped = layer->len - kept;
        memmove(layer->window, layer->window + dropped, kept);
        layer->len = kept;
        layer->next -= MIN(layer->next, dropped);
    }
    size_t old_len = layer->len;
    layer->len += unescape(&layer->unescaper, slice, layer->window + old_len);
    layer->used = MAX(layer->used, old_len + slice.len + 2 * (size_t)UNESCAPE_HELD_MAX);
    layer->scanner->work += slice.len;
    find_needles(layer, old_len, layer->len);
    layer->next = find_tokens(layer, layer->len, false);
    if (layer->depth < DEPTH_MAX)
        find_base64(layer, (struct str){layer->window + old_len, layer->len - old_len});
}

/* Takes bytes off *piece until it is empty or the compressed data ends, and feeds them to a layer.
 */
static enum decoding decompress(struct decoder *decoder, struct str *piece, struct layer *to) {
    if (!decoder || !to) return DECODING_NO_MEMORY;
    struct scanner *scanner = to->scanner;
    char bytes[SLICE];
    size_t len, used = 0;
    enum decoding result;
    do {
        len = scanner->credit < sizeof bytes ? 0 : sizeof bytes;
        result = len ? decoder_step(decoder, piece, bytes, &len) : DECODING_NO_MEMORY;
        scanner->credit -= len;
        used = MAX(used, len);
        feed(to, (struct str){bytes, len});
    } while (result == DECODING_GOES_ON && (piece->len || len));
    explicit_bzero(bytes, used);
    return result;
}

/* A declared coding that yields nothing may be a false one, and then the bytes are the content. */
static void end_declared(struct layer *layer, struct str piece) {
    struct scanner *scanner = layer->scanner;
    layer->is_declared = false;
    if (layer->inflated && layer->inflated->used) return;
    scanner->content = layer;
    if (scanner->tap) scanner->tap(scanner->tap_context, piece);
}

/* Returns what follows the compressed data. */
static struct str feed_decoder(struct layer *layer, struct str piece) {
    struct str rest = piece;
    struct layer *below = layer_below(layer, &layer->inflated);
    enum decoding result = decompress(layer->decoder, &rest, below);
    if (result == DECODING_GOES_ON) return rest;
    /* Programs hold zstd's magic number too, so a wide window alone is no cause for a question. */
    if (result == DECODING_NO_MEMORY) note_undecoded(layer->scanner);
    else if (result == DECODING_WIDE_WINDOW && layer->is_declared) note_unsearched(layer->scanner);
    else if (result == DECODING_WIDE_WINDOW || result == DECODING_NO_LIBRARY)
        note_unreadable(layer->scanner);
    decoder_free(layer->decoder);
    layer->decoder = NULL;
    /* The frames or members of a declared coding are one text. */
    bool is_content = below && layer->depth == below->depth;
    if (layer->is_declared && result != DECODING_ENDED) {
        end_declared(layer, piece);
        if (layer->scanner->content == layer) return piece;
    }
    layer->is_declared = false;
    if (below && !is_content) search(below, STR("\""));
    return rest;
}

static void find_compressed(struct layer *layer, struct str piece) {
    while (piece.len) {
        if (layer->decoder) {
            piece = feed_decoder(layer, piece);
            continue;
        }
        struct compressed found;
        enum magic magic = magic_find(&layer->magic, &piece, &found);
        if (magic == MAGIC_UNREADABLE) note_unreadable(layer->scanner);
        if (magic != MAGIC_FOUND) continue;
        layer->scanner->work += SLICE;
        layer->decoder = decoder_new(found.codec);
        feed_decoder(layer, found.start);
    }
}

/* The layer may be NULL. */
static void feed(struct layer *layer, struct str text) {
    if (!layer || !text.len) return;
    struct scanner *scanner = layer->scanner;
    if (layer == scanner->content && scanner->tap) scanner->tap(scanner->tap_context, text);
    for (struct str rest = text; rest.len; rest = str_skip(rest, SLICE))
        search(layer, str_first(rest, SLICE));
    if (layer->depth < DEPTH_MAX) find_compressed(layer, text);
}

static bool is_unsure(const struct layer *layer) {
    if (!layer) return false;
    if (layer->len - layer->next >= UNSURE_MIN) return true;
    for (struct str rest = buf_view(&layer->scanner->needles); rest.len;)
        if (needle_overlap((struct str){layer->window, layer->len}, take_needle(&rest)) >=
            UNSURE_MIN)
            return true;
    return is_unsure(layer->decoded) || is_unsure(layer->inflated);
}

bool scanner_is_unsure(const struct scanner *scanner) {
    const struct websocket *reader = scanner->messages ? &scanner->messages->reader : NULL;
    if (reader && websocket_is_at_rest(reader)) return false;
    return (reader && reader->is_in_payload && reader->control_len) || is_unsure(&scanner->top);
}

static void pause_layer(struct layer *layer) {
    if (!layer) return;
    struct unescaper unescaper = layer->unescaper;
    size_t len = layer->len + unescape_end(&unescaper, layer->window + layer->len);
    if (len > layer->len) find_needles(layer, layer->len, len);
    find_tokens(layer, len, true);
    pause_layer(layer->decoded);
    pause_layer(layer->inflated);
}

void scanner_pause(struct scanner *scanner) { pause_layer(&scanner->top); }

static void end_text(struct layer *layer) {
    search(layer, SEPARATOR);
    if (is_unsure(layer)) pause_layer(layer);
}

/* RFC 7692, 7.2.2. */
static void inflate_message(struct scanner *scanner, struct str piece) {
    struct messages *messages = scanner->messages;
    if (!messages->decoder) messages->decoder = decoder_new(CODEC_DEFLATE);
    while (piece.len && messages->decoding <= DECODING_ENDED)
        messages->decoding = decompress(messages->decoder, &piece, &scanner->top);
    if (messages->decoding == DECODING_NO_MEMORY) note_undecoded(scanner);
    if (messages->decoding != DECODING_DAMAGED) return;
    note_unreadable(scanner);
    feed(&scanner->top, piece);
}

static void feed_data(struct scanner *scanner, const struct websocket_part *part) {
    if (part->is_compressed) inflate_message(scanner, part->bytes);
    else feed(&scanner->top, part->bytes);
    if (!part->ends_message) return;
    if (part->is_compressed && scanner->messages->decoding == DECODING_GOES_ON)
        inflate_message(scanner, STR("\0\0\xff\xff"));
    end_text(&scanner->top);
}

void scanner_feed_whole(struct scanner *scanner, struct str text) {
    struct layer layer;
    layer_init(&layer, scanner, 0);
    feed(&layer, text);
    end_text(&layer);
    layer_clear(&layer);
}

static void feed_frames(struct scanner *scanner, struct str slice) {
    char bytes[SLICE];
    for (struct str rest = slice; rest.len;) {
        struct websocket_part part = websocket_take(&scanner->messages->reader, &rest, bytes);
        if (part.kind == WEBSOCKET_DATA) feed_data(scanner, &part);
        if (part.kind == WEBSOCKET_CONTROL) scanner_feed_whole(scanner, part.bytes);
        if (part.kind != WEBSOCKET_UNKNOWN) continue;
        note_unreadable(scanner);
        feed(&scanner->top, part.bytes);
    }
    scanner->work += slice.len;
    explicit_bzero(bytes, slice.len);
}

size_t scanner_feed(struct scanner *scanner, struct str piece) {
    size_t taken = 0;
    for (scanner->work = 0; taken < piece.len && scanner->work < TURN_BYTES;) {
        bool decodes = scanner->top.decoder || (scanner->messages && scanner->messages->decoder);
        struct str slice = str_first(str_skip(piece, taken), decodes ? COMPRESSED_SLICE : SLICE);
        scanner->credit = MIN(scanner->credit + slice.len * CREDIT_A_BYTE, CREDIT_MAX);
        if (scanner->messages) feed_frames(scanner, slice);
        else feed(&scanner->top, slice);
        taken += slice.len;
    }
    return taken;
}

struct scanner *scanner_new(void) {
    struct scanner *scanner = malloc(sizeof *scanner);
    if (!scanner) return NULL;
    scanner->findings.count = 0;
    size_t start = offsetof(struct scanner, has_more);
    memset((char *)scanner + start, 0, offsetof(struct scanner, top) - start);
    scanner->needles = buf_with_limit(16 * MIB);
    scanner->credit = CREDIT_MAX;
    scanner->content = &scanner->top;
    layer_init(&scanner->top, scanner, 0);
    return scanner;
}

static void add_needle(struct scanner *scanner, struct str needle) {
    buf_add_char(&scanner->needles, (char)needle.len);
    buf_add(&scanner->needles, needle);
    if (!scanner->needles.failed) return;
    buf_truncate(&scanner->needles, 0);
    note_unsearched(scanner);
}

void scanner_hold(struct scanner *scanner, struct str secret) {
    secret = str_first(secret, NEEDLE_MAX);
    if (needle_is_plain(secret)) {
        add_needle(scanner, secret);
        return;
    }
    AUTO(buf_free) struct buf text = buf_with_limit(4 * KIB);
    struct str needles[NEEDLES_A_SECRET];
    size_t count = needles_make(secret, &text, needles);
    for (size_t i = 0; i < count; i++) add_needle(scanner, needles[i]);
    if (text.failed) note_unsearched(scanner);
}

void scanner_ignore_case(struct scanner *scanner) { scanner->ignores_case = true; }

static void expect(struct scanner *scanner, enum codec codec) {
    struct layer *layer = scanner->content;
    if (scanner->coding_count++ >= CODINGS_MAX) {
        note_unsearched(scanner);
        return;
    }
    if (!layer_below(layer, &layer->inflated) || !(layer->decoder = decoder_new(codec))) {
        note_no_memory(scanner);
        return;
    }
    layer->is_declared = true;
    scanner->content = layer->inflated;
    scanner->content->depth = layer->depth;
}

void scanner_expect_codings(struct scanner *scanner, struct str codings) {
    while (codings.len) {
        struct str last = str_after_last(codings, ','), name = str_trim(last);
        codings.len -= MIN(last.len + 1, codings.len);
        enum codec codec;
        if (codec_of(name, &codec)) expect(scanner, codec);
        else if (name.len && !str_iin(name, "identity aws-chunked")) note_unreadable(scanner);
    }
}

void scanner_expect_websocket(struct scanner *scanner) {
    if (!(scanner->messages = calloc(1, sizeof *scanner->messages))) note_unsearched(scanner);
}

void scanner_tap(struct scanner *scanner, scanner_tap_fn *tap, void *context) {
    scanner->tap = tap;
    scanner->tap_context = context;
}

const struct findings *scanner_findings(const struct scanner *scanner) {
    return &scanner->findings;
}

void scanner_free(struct scanner *scanner) {
    if (!scanner) return;
    layer_clear(&scanner->top);
    if (scanner->messages) decoder_free(scanner->messages->decoder);
    free(scanner->messages);
    buf_free(&scanner->needles);
    free(scanner);
}
/* NOLINTEND(misc-no-recursion) */
