/* The credentials that go with one request. */
#pragma once

#include "base/buf.h"
#include "policy/profile.h"
#include "proto/http.h"

#define LOAN_MAX 4

/* Each is for another header. */
struct loan {
    const struct credential *items[LOAN_MAX];
    size_t count;
};

/* Chooses, in the profile's order, those whose header is absent or holds their placeholder. */
void loan_choose(struct loan *loan, const struct profile *profile, const struct request *request,
                 const struct http_head *head);
/* A copy of head that has the secrets, or NULL. It borrows from head and from *text, which it
 * fills. */
MUST_USE struct http_head *loan_apply(const struct loan *loan, const struct http_head *head,
                                      struct buf *text);
