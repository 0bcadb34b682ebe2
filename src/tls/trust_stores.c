#include "tls/trust_stores.h"

#include <openssl/sha.h>
#include <openssl/x509.h>
#include <stdio.h>

#include "base/encoding.h"
#include "tls/pem.h"

#define DER_MAX (64 * KIB)

static void put_number(char *at, uint64_t value, size_t size) {
    for (size_t i = 0; i < size; i++) at[i] = (char)(value >> 8 * (size - 1 - i));
}

static void add_number(struct buf *out, uint64_t value, size_t size) {
    char bytes[sizeof value];
    put_number(bytes, value, size);
    buf_add(out, (struct str){bytes, size});
}

static void add_counted(struct buf *out, struct str text, size_t size) {
    add_number(out, text.len, size);
    buf_add(out, text);
}

static struct str sha1(struct str bytes, unsigned char digest[SHA_DIGEST_LENGTH]) {
    SHA1((const unsigned char *)bytes.ptr, bytes.len, digest);
    return (struct str){(const char *)digest, SHA_DIGEST_LENGTH};
}

/* Java */

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_ENTRY 2
/* What the checksum starts with: the password "changeit" in UTF-16, and a fixed phrase. */
#define JKS_SALT "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

/* False: the text is damaged. */
static bool decode(struct str lines, struct buf *der) {
    AUTO(buf_free) struct buf digits = buf_with_limit(2 * DER_MAX);
    buf_expect(&digits, lines.len);
    while (lines.len) buf_add(&digits, str_trim(str_take(&lines, '\n')));
    buf_truncate(der, 0);
    return !digits.failed && base64_decode(der, buf_view(&digits)) && der->len;
}

void trust_store_java(struct buf *out, struct str pem) {
    AUTO(buf_free) struct buf text = buf_with_limit(out->limit);
    AUTO(buf_free) struct buf der = buf_with_limit(DER_MAX);
    buf_expect(&text, pem.len);
    buf_add(&text, STR(JKS_SALT));
    size_t start = text.len, count = 0;
    add_number(&text, JKS_MAGIC, 4);
    add_number(&text, JKS_VERSION, 4);
    add_number(&text, 0, 4);
    for (struct pem_block block; pem_take_certificate(&pem, &block);) {
        if (!block.is_plain || !decode(block.base64, &der)) continue;
        char alias[32];
        snprintf(alias, sizeof alias, "root-%zu", count++);
        add_number(&text, JKS_TRUSTED_ENTRY, 4);
        add_counted(&text, str_of(alias), 2);
        add_number(&text, 0, 8); /* When it was added. */
        add_counted(&text, STR("X.509"), 2);
        add_counted(&text, buf_view(&der), 4);
    }
    out->failed |= text.failed;
    if (text.failed) return;
    put_number(text.data + start + 8, count, 4);
    unsigned char digest[SHA_DIGEST_LENGTH];
    buf_expect(out, text.len + sizeof digest);
    buf_add(out, str_skip(buf_view(&text), start));
    buf_add(out, sha1(buf_view(&text), digest));
}

/* NSS keeps PKCS #11 objects in an SQLite table, with a column for each attribute. Two objects need
 * only two pages of that file format: the schema and the rows. */

#define PAGE 4096
#define FILE_HEAD 100
#define TABLE_LEAF 13
#define LEAF_HEAD 8

struct cell {
    enum { CELL_NULL, CELL_BYTE = 1, CELL_BLOB = 12, CELL_TEXT = 13 } type;
    struct str bytes;
};
#define BLOB(literal) ((struct cell){CELL_BLOB, STR(literal)})
#define TEXT(literal) ((struct cell){CELL_TEXT, STR(literal)})
#define BYTE(literal) ((struct cell){CELL_BYTE, STR(literal)})
#define NONE ((struct cell){CELL_NULL})

/* For values below 16384. */
static void add_varint(struct buf *out, size_t value) {
    if (value > 127) buf_add_char(out, (char)(0x80 | value >> 7));
    buf_add_char(out, (char)(value & 127));
}

/* Adds a row to the leaf whose head is at that offset in the page. */
static bool add_row(char page[PAGE], size_t head, const struct cell *cells, size_t count) {
    AUTO(buf_free) struct buf types = buf_with_limit(126);
    AUTO(buf_free) struct buf values = buf_with_limit(PAGE / 4);
    AUTO(buf_free) struct buf row = buf_with_limit(PAGE / 3);
    for (size_t i = 0; i < count; i++) {
        add_varint(&types,
                   cells[i].type + (cells[i].type >= CELL_BLOB ? 2 * cells[i].bytes.len : 0));
        buf_add(&values, cells[i].bytes);
    }
    unsigned char *leaf = (unsigned char *)page + head;
    size_t rows = leaf[4], end = rows ? (size_t)leaf[5] << 8 | leaf[6] : PAGE;
    add_varint(&row, 1 + types.len + values.len);
    add_varint(&row, rows + 1);
    add_varint(&row, 1 + types.len);
    buf_add(&row, buf_view(&types));
    buf_add(&row, buf_view(&values));
    if (types.failed || values.failed || row.failed) return false;
    memcpy(page + end - row.len, row.data, row.len);
    leaf[0] = TABLE_LEAF;
    put_number(page + head + 3, rows + 1, 2);
    put_number(page + head + 5, end - row.len, 2);
    put_number(page + head + LEAF_HEAD + 2 * rows, end - row.len, 2);
    return true;
}

static bool write_schema(char page[PAGE]) {
    static const char start[] = "SQLite format 3\0\x10\0\1\1\0\x40\x20\x20";
    static const struct {
        size_t offset, value;
    } numbers[] = {{24, 1} /* changes */, {28, 2} /* pages */, {40, 1} /* schema's changes */,
                   {44, 4} /* format */,  {56, 1} /* UTF-8 */, {92, 1} /* changes, again */};
    memcpy(page, start, sizeof start);
    for (size_t i = 0; i < COUNT(numbers); i++)
        put_number(page + numbers[i].offset, numbers[i].value, 4);
    /* Class, token, private, modifiable, label, issuer, serial; type, value, subject; SHA-1, and
     * the trust for servers, clients, code and mail. */
    struct cell table[] = {
        TEXT("table"), TEXT("nssPublic"), TEXT("nssPublic"), BYTE("\2"),
        TEXT("CREATE TABLE nssPublic (id, a0, a1, a2, a170, a3, a81, a82, a80, "
             "a11, a101, ace5363b4, ace536358, ace536359, ace53635a, ace53635b)")};
    return add_row(page, FILE_HEAD, table, COUNT(table));
}

static bool write_objects(char page[PAGE], struct cell der, struct cell name, struct cell serial) {
    unsigned char digest[SHA_DIGEST_LENGTH];
    struct cell yes = BLOB("\1"), no = BLOB("\0"), label = BLOB(PACKAGE_NAME);
    struct cell hash = {CELL_BLOB, sha1(der.bytes, digest)};
    struct cell certificate_class = BLOB("\0\0\0\1"), x509 = BLOB("\0\0\0\0");
    struct cell trust_class = BLOB("\xce\x53\x43\x53");
    struct cell anchor = BLOB("\xce\x53\x43\x52"), untrusted = BLOB("\xce\x53\x43\x53");
    struct cell certificate[] = {
        BYTE("\1"), certificate_class, yes, no, yes, label, name, serial, x509, der, name};
    struct cell trust[] = {BYTE("\2"), trust_class, yes,       no,       yes,  label,
                           name,       serial,      NONE,      NONE,     NONE, hash,
                           anchor,     untrusted,   untrusted, untrusted};
    return add_row(page, 0, certificate, COUNT(certificate)) &&
           add_row(page, 0, trust, COUNT(trust));
}

static struct cell blob_of(const unsigned char *der, int len) {
    return (struct cell){CELL_BLOB, {(const char *)der, (size_t)MAX(len, 0)}};
}

void trust_store_nss(struct buf *out, const struct ca *ca) {
    char pages[2][PAGE] = {0};
    unsigned char *der = NULL, *name = NULL, *serial = NULL;
    int der_len = i2d_X509(ca->certificate, &der);
    int name_len = i2d_X509_NAME(X509_get_subject_name(ca->certificate), &name);
    int serial_len = i2d_ASN1_INTEGER(X509_get0_serialNumber(ca->certificate), &serial);
    out->failed |= !der || !name || !serial || !write_schema(pages[0]) ||
                   !write_objects(pages[1], blob_of(der, der_len), blob_of(name, name_len),
                                  blob_of(serial, serial_len));
    buf_add(out, (struct str){(const char *)pages, sizeof pages});
    OPENSSL_free(der);
    OPENSSL_free(name);
    OPENSSL_free(serial);
}
