#include "tls/ca.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <time.h>

#include "base/encoding.h"

#define CA_DAYS 3650
#define LEAF_DAYS 30
#define BACKDATED_DAYS 2 /* For clients whose clock is behind. */
#define SERIAL_BITS 127
#define COMMON_NAME_MAX 64

EVP_PKEY *ca_new_key(void) { return EVP_EC_gen("P-256"); }

static bool set_serial(X509 *certificate) {
    BIGNUM *number = BN_new();
    bool set = number && BN_rand(number, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
               BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));
    BN_free(number);
    return set;
}

static bool add_name(X509 *certificate, const char *field, const char *text) {
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool add_extension(X509 *certificate, X509 *issuer, int id, const char *value) {
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, id, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* For a key of ca_new_key's. X509_set_pubkey would first set up OpenSSL's encoders and decoders,
 * which is a quarter of the time that a run's CA takes. Such a certificate can be written and can
 * issue others, but cannot itself be used in a handshake. */
static bool set_public_point(X509 *certificate, EVP_PKEY *key) {
    unsigned char *point = NULL;
    size_t len = EVP_PKEY_get1_encoded_public_key(key, &point);
    if (len && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                                      OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                      OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)len))
        return true;
    OPENSSL_free(point);
    return false;
}

/* What every certificate has besides its key. Strict verifiers want both key identifiers. */
static bool fill(X509 *certificate, X509 *issuer, const char *name, int days) {
    return X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
           add_name(certificate, "O", PACKAGE_NAME) &&
           (strlen(name) > COMMON_NAME_MAX || add_name(certificate, "CN", name)) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           add_extension(certificate, issuer, NID_subject_key_identifier, "hash") &&
           add_extension(certificate, issuer, NID_authority_key_identifier, "keyid,issuer");
}

X509 *ca_mint(const struct ca *ca, const struct host *host, EVP_PKEY *key) {
    char alternative[HOST_MAX + 8];
    snprintf(alternative, sizeof alternative, "%s:%s", host->is_ip ? "IP" : "DNS", host->text);
    X509 *leaf = X509_new(), *issuer = ca->certificate;
    if (leaf && X509_set_pubkey(leaf, key) && fill(leaf, issuer, host->text, LEAF_DAYS) &&
        add_extension(leaf, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
        add_extension(leaf, issuer, NID_key_usage, "critical,digitalSignature") &&
        add_extension(leaf, issuer, NID_ext_key_usage, "serverAuth") &&
        add_extension(leaf, issuer, NID_subject_alt_name, alternative) &&
        X509_sign(leaf, ca->key, EVP_sha256()))
        return leaf;
    X509_free(leaf);
    ERR_clear_error();
    return NULL;
}

bool ca_create(struct ca *ca, const char *name, struct error *err) {
    char id[9], whole[COMMON_NAME_MAX + 1];
    hex_random(id, sizeof id); /* Trust stores tell roots apart by name. */
    snprintf(whole, sizeof whole, "%s %s", name, id);
    bool is_new = !ca->key;
    if (is_new) ca->key = ca_new_key();
    X509 *root = ca->certificate = X509_new();
    return (ca->key && root &&
            (is_new ? set_public_point(root, ca->key) : X509_set_pubkey(root, ca->key)) &&
            fill(root, root, whole, CA_DAYS) &&
            add_extension(root, root, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
            add_extension(root, root, NID_key_usage, "critical,keyCertSign,cRLSign") &&
            X509_sign(root, ca->key, EVP_sha256())) ||
           error_set(err, "cannot make a CA: %s; check OpenSSL's configuration",
                     ERR_reason_error_string(ERR_get_error()));
}

static void take_pem(BIO *bio, bool written, struct buf *out) {
    char *text = NULL;
    long len = written ? BIO_get_mem_data(bio, &text) : 0;
    buf_add(out, (struct str){text, (size_t)len});
    out->failed |= !written;
    BIO_free(bio);
}

void ca_write_certificate(const struct ca *ca, struct buf *out) {
    BIO *bio = BIO_new(BIO_s_mem());
    take_pem(bio, bio && PEM_write_bio_X509(bio, ca->certificate), out);
}

void ca_write_key(const struct ca *ca, struct buf *out) {
    BIO *bio = BIO_new(BIO_s_secmem());
    take_pem(bio, bio && PEM_write_bio_PrivateKey(bio, ca->key, NULL, NULL, 0, NULL, NULL), out);
}

uint64_t ca_expiry_s(const struct ca *ca) {
    struct tm end;
    return ASN1_TIME_to_tm(X509_get0_notAfter(ca->certificate), &end) ? (uint64_t)timegm(&end) : 0;
}

void ca_free(struct ca *ca) {
    X509_free(ca->certificate);
    EVP_PKEY_free(ca->key);
    *ca = (struct ca){0};
}
