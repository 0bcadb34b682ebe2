#include "broker/filter/sigv4.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>

#include "base/budget.h"
#include "base/encoding.h"
#include "base/sha256.h"

#define CONTENT_HASH "x-amz-content-sha256"
#define BODY_MAX (64 * MIB)
#define TEXT_MAX (4 * MIB)

const char *sigv4_fault(const struct http_head *head) {
    if (!http_find(head, STR("x-amz-date"))) return "a signed request needs X-Amz-Date";
    if (str_starts(http_value(head, STR(CONTENT_HASH)), STR("STREAMING-AWS4-")))
        return "a body whose chunks are each signed cannot be signed again; turn payload signing "
               "off in the client";
    return NULL;
}

bool sigv4_needs_body(const struct http_head *head) {
    return head->framing != FRAMING_NONE && !http_find(head, STR(CONTENT_HASH));
}

static void hash_text(struct str text, char out[SIGV4_HASH_SIZE]) {
    unsigned char digest[SHA256_SIZE];
    sha256(text, digest);
    hex_encode(out, (struct str){(const char *)digest, sizeof digest});
}

struct hasher {
    struct filter filter;
    struct gate_txn *txn;
    struct buf body;
    size_t passed; /* Of the body. */
    EVP_MD_CTX *digest;
    char *hash;
};

static enum filter_state fail(struct hasher *hasher, enum reason reason, uint16_t status,
                              const char *detail) {
    gate_fail(hasher->txn, reason, status, detail);
    return FILTER_FAILED;
}

static enum filter_state hash_body(struct filter *filter, struct message *in) {
    struct hasher *hasher = CONTAINER_OF(filter, struct hasher, filter);
    struct str piece = queue_view(&in->body);
    if (piece.len > BODY_MAX - hasher->body.len)
        return fail(hasher, REASON_LIMIT_EXCEEDED, 413,
                    "a body over 64 MiB can be signed only if X-Amz-Content-Sha256 comes with it");
    if (!filter_hold(filter, hasher->body.len + piece.len))
        return fail(hasher, REASON_LIMIT_EXCEEDED, 0, budget_spent);
    bool is_hashed = !piece.len || EVP_DigestUpdate(hasher->digest, piece.ptr, piece.len);
    buf_add(&hasher->body, piece);
    if (piece.len) queue_drop(&in->body, piece.len);
    if (in->ended && !*hasher->hash) {
        unsigned char digest[SHA256_SIZE] = {0};
        is_hashed &= EVP_DigestFinal_ex(hasher->digest, digest, NULL) == 1;
        hex_encode(hasher->hash, (struct str){(const char *)digest, sizeof digest});
    }
    if (!is_hashed || hasher->body.failed) return fail(hasher, REASON_OUT_OF_MEMORY, 0, NULL);
    if (!*hasher->hash) return FILTER_WANTS_BODY;
    if (filter_pass_kept(filter, buf_view(&hasher->body), &hasher->passed))
        filter_pass_end(filter, in);
    return filter->out.body.failed ? fail(hasher, REASON_OUT_OF_MEMORY, 0, NULL) : FILTER_PASSES;
}

static void hasher_free(struct filter *filter) {
    struct hasher *hasher = CONTAINER_OF(filter, struct hasher, filter);
    EVP_MD_CTX_free(hasher->digest);
    buf_free(&hasher->body);
    free(hasher);
}

struct filter *sigv4_hasher_new(struct gate_txn *txn, char hash[SIGV4_HASH_SIZE]) {
    struct hasher *hasher = malloc(sizeof *hasher);
    if (!hasher) return NULL;
    *hash = '\0';
    *hasher = (struct hasher){.filter = {.pump = hash_body, .free = hasher_free},
                              .txn = txn,
                              .body = buf_with_limit(BODY_MAX),
                              .digest = EVP_MD_CTX_new(),
                              .hash = hash};
    if (hasher->digest && EVP_DigestInit_ex(hasher->digest, EVP_sha256(), NULL))
        return &hasher->filter;
    hasher_free(&hasher->filter);
    return NULL;
}

/* S3 signs the path as it is. Every other service, S3 Tables and S3 Vectors too, resolves it and
 * escapes it once more. */
static void add_path(struct buf *out, struct str path, struct str service) {
    if (str_in(str_until(service, "/"), "s3 s3express s3-outposts s3-object-lambda")) {
        buf_add(out, path.len ? path : STR("/"));
        return;
    }
    size_t start = out->len;
    for (struct str rest = path; rest.len && !out->failed;) {
        struct str segment = str_take(&rest, '/');
        if (str_eq(segment, STR("..")) && out->len > start)
            buf_truncate(out, out->len - str_after_last(buf_view(out), '/').len - 1);
        if (!segment.len || str_in(segment, ". ..")) continue;
        buf_add_char(out, '/');
        percent_encode(out, segment);
    }
    if (out->len == start || str_ends(path, STR("/"))) buf_add_char(out, '/');
}

static void add_escaped_afresh(struct buf *out, struct str text) {
    while (text.len) {
        bool is_space = text.ptr[0] == '+';
        char c = percent_take(&text);
        percent_encode(out, is_space ? STR(" ") : (struct str){&c, 1});
    }
}

static int compare_texts(const void *a, const void *b) {
    const struct str *left = a, *right = b;
    int order = memcmp(left->ptr, right->ptr, MIN(left->len, right->len));
    return order ? order : (left->len > right->len) - (left->len < right->len);
}

/* Cuts text at each separator and sorts the pieces, which the caller frees. NULL: no memory. */
static struct str *sort_pieces(struct str text, char separator, size_t *count) {
    *count = 0;
    for (struct str rest = text; rest.len; ++*count) str_take(&rest, separator);
    struct str *pieces = calloc(*count + 1, sizeof *pieces);
    if (!pieces) return NULL;
    for (size_t i = 0; i < *count; i++) pieces[i] = str_take(&text, separator);
    qsort(pieces, *count, sizeof *pieces, compare_texts);
    return pieces;
}

static void add_query(struct buf *out, struct str query) {
    AUTO(buf_free) struct buf pairs = buf_with_limit(TEXT_MAX);
    while (query.len) {
        struct str value = str_take(&query, '&');
        if (!value.len) continue;
        add_escaped_afresh(&pairs, str_take(&value, '='));
        buf_add_char(&pairs, ' '); /* It sorts before all that a name can hold. */
        add_escaped_afresh(&pairs, value);
        buf_add_char(&pairs, '&');
    }
    size_t count;
    struct str *sorted = sort_pieces(buf_view(&pairs), '&', &count);
    out->failed |= !sorted || pairs.failed;
    for (size_t i = 0; sorted && i < count; i++) {
        struct str value = sorted[i], name = str_take(&value, ' ');
        buf_printf(out, "%s%.*s=%.*s", i ? "&" : "", STR_ARG(name), STR_ARG(value));
    }
    free(sorted);
}

/* False: the head has no such field. */
static bool add_field(struct buf *out, const struct http_head *head, struct str name) {
    if (str_eq(name, STR("host"))) {
        buf_printf(out, "host:%.*s\n", STR_ARG(head->authority));
        return true;
    }
    if (str_eq(name, STR("content-length")) && head->content_length != HTTP_NO_LENGTH) {
        buf_printf(out, "content-length:%ju\n", (uintmax_t)head->content_length);
        return true;
    }
    bool found = false;
    for (size_t i = 0; i < head->count; i++) {
        struct str value = head->fields[i].value;
        if (!str_ieq(head->fields[i].name, name)) continue;
        if (!found) buf_add(out, name);
        buf_add_char(out, found ? ',' : ':');
        found = true;
        for (size_t j = 0; j < value.len; j++)
            if (value.ptr[j] != ' ' || !j || value.ptr[j - 1] != ' ')
                buf_add_char(out, value.ptr[j]);
    }
    if (found) buf_add_char(out, '\n');
    return found;
}

/* It signs what the client signed, as far as that still travels, and the session token. */
static void add_fields(struct buf *out, struct buf *names, const struct http_head *head,
                       struct str clients_names) {
    AUTO(buf_free) struct buf wanted = buf_with_limit(TEXT_MAX);
    buf_printf(&wanted, "%.*s;host;x-amz-security-token", STR_ARG(clients_names));
    size_t count;
    struct str *sorted = sort_pieces(buf_view(&wanted), ';', &count);
    out->failed |= !sorted || wanted.failed || count > HTTP_FIELDS_MAX;
    for (size_t i = 0; sorted && !out->failed && i < count; i++)
        if ((!i || !str_eq(sorted[i], sorted[i - 1])) && add_field(out, head, sorted[i]))
            buf_printf(names, "%s%.*s", names->len ? ";" : "", STR_ARG(sorted[i]));
    free(sorted);
}

/* Replaces the key with its HMAC of the text. */
static void derive(struct buf *key, struct str text) {
    unsigned char mac[SHA256_SIZE] = {0};
    bool is_made = !key->failed && HMAC(EVP_sha256(), key->data, (int)key->len,
                                        (const unsigned char *)text.ptr, text.len, mac, NULL);
    buf_free(key);
    buf_add(key, (struct str){(const char *)mac, sizeof mac});
    key->failed |= !is_made;
    explicit_bzero(mac, sizeof mac);
}

void sigv4_sign(struct buf *out, const struct http_head *head, const struct sigv4_claim *claim,
                struct str secret_key, const char *hash) {
    AUTO(buf_free) struct buf request = buf_with_limit(TEXT_MAX);
    AUTO(buf_free) struct buf names = buf_with_limit(TEXT_MAX);
    AUTO(buf_free) struct buf text = buf_with_limit(TEXT_MAX);
    AUTO(buf_free) struct buf key = buf_with_limit(TEXT_MAX);
    char digits[SIGV4_HASH_SIZE];
    struct str service = claim->scope; /* DATE/REGION/SERVICE/aws4_request */
    str_take(&service, '/');
    str_take(&service, '/');
    struct str payload = *hash ? str_of(hash) : http_value(head, STR(CONTENT_HASH));
    if (!payload.len) hash_text(STR(""), digits);

    buf_printf(&request, "%.*s\n", STR_ARG(head->method));
    add_path(&request, url_path(head->target), service);
    buf_add_char(&request, '\n');
    add_query(&request, url_query(head->target));
    buf_add_char(&request, '\n');
    add_fields(&request, &names, head, claim->signed_headers);
    buf_printf(&request, "\n%s\n", buf_text(&names));
    buf_add(&request, payload.len ? payload : str_of(digits));
    hash_text(buf_view(&request), digits);
    struct str date = http_value(head, STR("x-amz-date"));
    buf_printf(&text, SIGV4_ALGORITHM "\n%.*s\n%.*s\n%s", STR_ARG(date), STR_ARG(claim->scope),
               digits);

    buf_printf(&key, "AWS4%.*s", STR_ARG(secret_key));
    for (struct str rest = claim->scope; rest.len;) derive(&key, str_take(&rest, '/'));
    derive(&key, buf_view(&text));
    hex_encode(digits, buf_view(&key));
    buf_printf(out, SIGV4_ALGORITHM " Credential=%.*s/%.*s, SignedHeaders=%s, Signature=%s",
               STR_ARG(claim->key_id), STR_ARG(claim->scope), buf_text(&names), digits);
    out->failed |= request.failed || names.failed || text.failed || key.failed;
}
