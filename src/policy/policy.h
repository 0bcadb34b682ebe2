/* From a request and a profile to a verdict. No socket, clock or global is used, so the gate,
 * `explain` and the tests all run this same code. */
#pragma once

#include "policy/address.h"
#include "policy/profile.h"
#include "policy/reason.h"

/* Where the broker runs. */
struct machine {
    struct ranges own;          /* Its addresses. */
    struct endpoints listeners; /* The broker's. */
};

/* What a connection is, as far as rules must be told apart later. These numbers are stored. */
enum traffic {
    TRAFFIC_WEB,       /* Or not known. */
    TRAFFIC_NOT_WEB,   /* By its first bytes, or by the grant that let it in. */
    TRAFFIC_HOST_PORT, /* From a run to this machine's loopback. */
};

struct policy_result {
    struct verdict verdict;
    bool needs_answer;       /* The name passed. Resolve it and judge again. */
    bool is_raw;             /* A tunnel may carry any protocol, and is not looked into. */
    struct addresses vetted; /* What may be dialed. After a refusal: the address refused, if any. */
    enum protocol direct;    /* What a direct grant lets it speak, or PROTOCOL_OTHER. */
    enum traffic traffic;
    bool stays_inside; /* It bypasses the broker and does not leave the run: record nothing. */

    /* After a refusal. */
    enum needed_grant needed_grant; /* What a grant could lift. Put that in the request's `granted`
                                       and judge again. */
    bool may_ask;                   /* Without a grant, a person is asked. */
    bool may_resolve; /* The name may go to DNS first, so that the question can be about an address.
                       */
};

/* answer is what DNS said, or NULL before it is asked. A name that is refused needs no answer. */
void policy_judge(const struct profile *profile, const struct machine *machine,
                  const struct request *request, const struct addresses *answer,
                  struct policy_result *result);

/* Whether the refusal of a lookup waits for the connection, where a question can be asked and the
 * client can be told why. Meanwhile the name has a fake address, as has an allowed one for which
 * nothing is vetted. */
bool policy_defers_lookup(const struct profile *profile, const struct request *lookup);

/* Whether TLS and HTTP may go to this host's port without a grant. */
bool policy_is_web_port(const struct profile *profile, const struct request *request);
/* Whether the broker must end a tunnel's TLS itself to see the requests inside. */
bool policy_inspects(const struct profile *profile, const struct request *tunnel);
/* Whether that holds for every tunnel that needs no person's grant, and none of those is raw. The
 * client then meets no certificate but the broker's. */
bool policy_inspects_all(const struct profile *profile);
/* Whether a rule limits the methods or paths of the requests inside a tunnel. */
bool policy_limits_requests(const struct profile *profile, const struct request *tunnel);
/* Whether the credential may go with this request. */
bool policy_injects(const struct credential *credential, const struct request *request);
