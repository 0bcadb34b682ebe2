#include "broker/loan.h"

#include "base/encoding.h"
#include "config/secret.h"
#include "policy/policy.h"

#define PAIR_MAX (SECRET_MAX + 4 * KIB)

/* Where a header's value has the placeholder. */
struct slot {
    enum { SLOT_NONE, SLOT_PLAIN, SLOT_USER, SLOT_PASSWORD } kind;
    struct str other; /* The scheme and its space, or the other half of a Basic pair. */
};

/* The slot may point into *pair. */
static struct slot find_slot(struct str value, const struct credential *credential,
                             struct buf *pair) {
    struct str placeholder = str_of(credential->placeholder), word = str_after_last(value, ' ');
    struct str scheme = str_first(value, value.len - word.len);
    if (scheme.len && !http_is_token(str_trim(scheme))) return (struct slot){SLOT_NONE};
    if (str_eq(word, placeholder)) return (struct slot){SLOT_PLAIN, scheme};
    if (!str_ieq(str_trim(scheme), STR("Basic")) || !base64_decode(pair, word))
        return (struct slot){SLOT_NONE};
    struct str password = buf_view(pair), user = str_take(&password, ':');
    if (str_eq(password, placeholder)) return (struct slot){SLOT_PASSWORD, user};
    return (struct slot){str_eq(user, placeholder) ? SLOT_USER : SLOT_NONE, password};
}

static bool holds_placeholder(const struct http_field *field, const struct credential *credential) {
    AUTO(buf_free) struct buf pair = buf_with_limit(KIB);
    return field && find_slot(field->value, credential, &pair).kind != SLOT_NONE;
}

static bool fills_header(const struct loan *loan, struct str name) {
    for (size_t i = 0; i < loan->count; i++)
        if (str_ieq(str_of(loan->items[i]->header), name)) return true;
    return false;
}

void loan_choose(struct loan *loan, const struct profile *profile, const struct request *request,
                 const struct http_head *head) {
    loan->count = 0;
    for (size_t i = 0; i < profile->credentials.count && loan->count < LOAN_MAX; i++) {
        const struct credential *credential = profile->credentials.items[i];
        struct str name = str_of(credential->header);
        if (!policy_lends(credential, request) || fills_header(loan, name)) continue;
        const struct http_field *field = http_find(head, name);
        if (!field || holds_placeholder(field, credential)) loan->items[loan->count++] = credential;
    }
}

static void add_basic(struct buf *text, struct str user, struct str password) {
    AUTO(buf_free) struct buf pair = buf_with_limit(PAIR_MAX);
    buf_add(&pair, user);
    buf_add_char(&pair, ':');
    buf_add(&pair, password);
    buf_add(text, STR("Basic "));
    base64_encode(text, buf_view(&pair));
    text->failed |= pair.failed;
}

static void add_value(struct buf *text, const struct credential *credential,
                      struct str clients_value) {
    AUTO(buf_free) struct buf pair = buf_with_limit(KIB);
    struct slot slot = find_slot(clients_value, credential, &pair);
    struct str secret = credential->secret->value;
    if (credential->basic_user) {
        add_basic(text, str_of(credential->basic_user), secret);
    } else if (slot.kind == SLOT_PASSWORD) {
        add_basic(text, slot.other, secret);
    } else if (slot.kind == SLOT_USER) {
        add_basic(text, secret, slot.other);
    } else {
        buf_add(text, credential->prefix ? str_of(credential->prefix) : slot.other);
        buf_add(text, secret);
    }
}

struct http_head *loan_apply(const struct loan *loan, const struct http_head *head,
                             struct buf *text) {
    size_t starts[LOAN_MAX + 1] = {0};
    *text = buf_with_limit(LOAN_MAX * 2 * PAIR_MAX);
    for (size_t i = 0; i < loan->count; i++) {
        add_value(text, loan->items[i], http_value(head, str_of(loan->items[i]->header)));
        starts[i + 1] = text->len;
    }
    char *no_text;
    struct http_head *copy =
        text->failed ? NULL : http_head_new(head->count + loan->count, 0, &no_text);
    if (!copy) return NULL;
    *copy = *head;
    copy->count = 0;
    for (size_t i = 0; i < head->count; i++)
        if (!fills_header(loan, head->fields[i].name))
            copy->fields[copy->count++] = head->fields[i];
    for (size_t i = 0; i < loan->count; i++)
        copy->fields[copy->count++] = (struct http_field){
            str_of(loan->items[i]->header), {text->data + starts[i], starts[i + 1] - starts[i]}};
    return copy;
}
